"""A problem as the solvers see it: a sum of terms over a space."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from .functions import Function
from .separable import Separable
from .space import Space
from .spectral import LogDetLoss, Semidefinite
from .views import View

_ZERO = Separable()


@dataclass(frozen=True)
class Term:
    """``weight * function(view(x))``. ``source`` names the atom, for messages."""

    function: Function
    view: View
    weight: float = 1.0
    source: str = ""
    #: The CVXPY code that this term was read from, if any.
    origin: OpaqueTerm | None = None

    def at(self, space: Space) -> Term:
        """Read any per-pair coefficients at the pairs of ``space``."""
        function = self.function.restricted(space, self.view)
        return (
            self
            if function is self.function
            else Term(function, self.view, self.weight, self.source)
        )


#: The variables that CVXPY code has added, by graph and name. Those of a coupling have no graph.
Extras = dict[tuple[int | None, str], Any]


@dataclass(frozen=True, eq=False)
class OpaqueTerm:
    """A term as CVXPY code.

    ``build(expression_of, extras)`` returns scalar expressions or constraints, as its ``place``
    allows. It gets each view's CVXPY expression from ``expression_of``, and may add to ``extras``.
    """

    build: Callable[[Callable[[View], Any], Extras], Any]
    weight: float = 1.0
    source: str = ""
    place: Literal["objective", "constraints", "coupling"] = "objective"
    #: Says which part could not be read into terms.
    unread: str = ""


@dataclass(frozen=True)
class Program:
    """Minimise the sum of ``terms`` and ``opaque`` over ``space``."""

    space: Space
    terms: tuple[Term, ...]
    opaque: tuple[OpaqueTerm, ...] = ()

    @cached_property
    def merged(self) -> tuple[Term, ...]:
        """The same sum in the fewest terms: one normal form per view, where centres allow."""
        definite = [term.view for term in self.terms if isinstance(term.function, LogDetLoss)]
        merged: list[Term] = []
        for term in self.terms:
            if isinstance(term.function, Separable):
                _absorb(merged, term.function.times(term.weight), term)
            elif not (isinstance(term.function, Semidefinite) and term.view in definite):
                merged.append(term)
        return tuple(merged)

    @cached_property
    def keys(self) -> tuple[Any, ...]:
        """Names the multipliers of each merged term: by its view alone if it is the normal form."""
        return tuple(
            term.view if term.function is self.form(term.view) else (term.view, rank)
            for k, term in enumerate(self.merged)
            for rank in [sum(other.view == term.view for other in self.merged[:k])]
        )

    def as_written(self) -> Program:
        """Return the same program, with the user's code in place of the terms read from it."""
        if not (code := dict.fromkeys(term.origin for term in self.terms if term.origin)):
            return self
        blocks = {b: size for b, size in self.space.others.items() if not b.is_extra}
        terms = tuple(term for term in self.terms if not term.origin)
        return Program(replace(self.space, others=blocks), terms, (*self.opaque, *code))

    def as_read(self) -> Program:
        """Return the same program, without the way back to the user's code."""
        return replace(self, terms=tuple(replace(term, origin=None) for term in self.terms))

    def form(self, view: View) -> Separable:
        """Return the merged normal form on ``view``; it is zero if there is none."""
        return self._forms.get(view, _ZERO)

    @cached_property
    def _forms(self) -> dict[View, Separable]:
        return {t.view: t.function for t in self.merged[::-1] if isinstance(t.function, Separable)}


def _absorb(merged: list[Term], form: Separable, term: Term) -> None:
    for k, other in enumerate(merged):
        if other.view != term.view or not isinstance(other.function, Separable):
            continue
        if (total := other.function.plus(form)) is not None:
            merged[k] = Term(total, other.view, 1.0, other.source)
            return
    merged.append(Term(form, term.view, 1.0, term.source))
