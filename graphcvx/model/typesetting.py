"""How a problem shows itself in Jupyter."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from ..atoms.base import Sum
from .explanation import Explanation, formula
from .lowering import Statement


def statement_html(statement: Statement) -> str:
    return Explanation("\n".join(formula(statement)))._repr_html_()


def joint_html(statements: Mapping[Hashable, Statement], coupling: Sum) -> str:
    lines = [f"JointProblem({len(statements)} problems, {coupling!r})"]
    for key, statement in statements.items():
        lines += [f"{key!r}:", *(f"  {line}" for line in formula(statement))]
    return Explanation("\n".join(lines))._repr_html_()
