"""How a problem shows itself in Jupyter: LaTeX that both MathJax and KaTeX can set."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Hashable, Mapping
from typing import Any

from ..atoms.base import Sum, Summand
from ..atoms.latex import symbol, text
from .lowering import Statement

# The most distinct formulas that a joint problem shows, so that the display stays short.
_MOST_GRAPHS = 3
# A group in braces, brackets or bars, whose signs do not separate terms.
_ENCLOSED = re.compile(r"\{[^{}]*\}|\([^()]*\)|\[[^\[\]]*\]|\\\|.*?\\\||\|[^|]*\|")


def statement_latex(statement: Statement) -> str:
    """Write the objective and the constraints, each beside the name of its atom."""
    return _display(_rows(statement))


def joint_latex(statements: Mapping[Hashable, Statement], coupling: Sum) -> str:
    """Write the graphs that share a formula once, and then the coupling."""
    alike: dict[tuple[str, ...], list[Hashable]] = {}
    for key, statement in statements.items():
        alike.setdefault(tuple(_rows(statement)), []).append(key)
    lines = []
    for rows, keys in list(alike.items())[:_MOST_GRAPHS]:
        shown = keys if len(keys) <= 4 else [keys[0], "...", keys[-1]]
        names = text(textwrap.shorten(", ".join(map(str, shown)), 60, placeholder=" ..."))
        lines += [_row("for graph" + "s" * (len(keys) > 1), names), *rows]
    if len(alike) > _MOST_GRAPHS:
        lines.append(_row("", text(f"and so on, for {len(statements)} graphs in all")))
    return _display(lines + _sum_rows("coupled by", coupling))


def captioned(caption: str, latex: str) -> str:
    """Put wrapped text above a formula."""
    lines = [f"&{text(line)}" for line in textwrap.wrap(caption, 80)]
    return _display([*lines, f"&{latex.strip('$')}"])


def _rows(statement: Statement) -> list[str]:
    return _sum_rows("minimise", statement.objective) + [
        _row("" if k else "subject to", _maths(atom), atom)
        for k, atom in enumerate(statement.restrictions)
    ]


def _sum_rows(lead: str, total: Sum) -> list[str]:
    return [
        _row("", "{}" + _signed(s), s.atom)
        if k
        else _row(lead, _signed(s).removeprefix("+"), s.atom)
        for k, s in enumerate(total.summands)
    ]


def _signed(summand: Summand) -> str:
    maths = _maths(summand.atom)
    factors = [symbol(summand.weight)] * (summand.weight != 1)
    factors += [symbol(summand.deferred)] if summand.deferred else []
    if factors and _has_several_terms(maths):
        maths = rf"\Big({maths}\Big)"
    sign = "-" if maths.startswith("-") else "+"
    return sign + r"\, ".join([*factors, maths.removeprefix("-")])


def _has_several_terms(maths: str) -> bool:
    while maths != (outer := _ENCLOSED.sub("x", maths)):
        maths = outer
    return bool(re.search(r".[+-]", maths))


def _maths(atom: Any) -> str:
    """Return ``latex``, unless it is inherited from a class whose ``formula`` was replaced."""
    for holder in (atom, *type(atom).__mro__):
        if "latex" in vars(holder) and atom.latex:
            return atom.latex
        if "formula" in vars(holder):
            break
    return text(atom.formula or type(atom).__name__)


def _row(lead: str, maths: str, atom: Any = None) -> str:
    name = "" if atom is None else rf" && \color{{gray}}{{{text(type(atom).__name__.lstrip('_'))}}}"
    return f"&{text(lead)} && {maths}{name}"


def _display(rows: list[str]) -> str:
    return "$$\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}$$"
