"""Numbers, names and plain text as LaTeX, for an atom's ``latex``."""

from __future__ import annotations

import re
from numbers import Real
from typing import Any

_GREEK = {"alpha", "beta", "gamma", "delta", "epsilon", "eta", "theta", "lambda", "mu", "sigma"}
# MathJax and KaTeX disagree on escapes inside \text, so these are set outside it.
_SPECIAL = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    "\\": r"\backslash ",
    "^": r"\hat{\ }",
    "~": r"{\sim}",
    "<": r"{\lt}",
    ">": r"{\gt}",
}
_MARKS = re.compile(f"([{re.escape(''.join(_SPECIAL))}])")


def text(words: str) -> str:
    r"""Typeset any text literally.

    >>> print(text("5% off"))
    \text{5}\%\text{ off}
    """
    pieces = _MARKS.split(re.sub(r"\s", " ", words))
    return "".join(_SPECIAL.get(piece, rf"\text{{{piece}}}") for piece in pieces if piece)


def symbol(value: Any) -> str:
    r"""Typeset a number; or the name of a deferred number, or of an argument with one per node.

    >>> print(symbol(2.5e-7))
    2.5 \cdot 10^{-7}
    """
    if not isinstance(value, Real):
        return f"\\{value.name} " if value.name in _GREEK else text(value.name)
    digits, _, power = f"{float(value):.4g}".replace("inf", r"\infty").partition("e")
    if not power:
        return digits
    return (rf"{digits} \cdot " if digits != "1" else "") + f"10^{{{int(power)}}}"
