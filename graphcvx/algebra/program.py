"""A problem as the solvers see it: a sum of terms over a space."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .functions import Function
from .separable import Separable
from .space import WEIGHTS, Point, Space
from .spectral import LogDetLoss, Semidefinite
from .views import Entries, View

_ZERO = Separable()


@dataclass(frozen=True)
class Term:
    """``weight * function(view(x))``. ``source`` names the atom, for messages."""

    function: Function
    view: View
    weight: float = 1.0
    source: str = ""

    def at(self, space: Space) -> Term:
        """Read any per-pair coefficients at the pairs of ``space``."""
        on_edges = isinstance(self.view, Entries) and self.view.block.name == WEIGHTS
        if not (on_edges and isinstance(self.function, Separable)):
            return self
        assert isinstance(self.view, Entries)
        function = self.function.at(space.supports[self.view.block.graph])
        return Term(function, self.view, self.weight, self.source)


@dataclass(frozen=True)
class OpaqueTerm:
    """A term known only as CVXPY code.

    ``build(point, extras)`` returns a scalar expression or, if ``is_constraint``, constraints.
    It may add variables of its own to ``extras``, keyed by graph and name.
    """

    build: Callable[[Point, dict[tuple[int, str], Any]], Any]
    weight: float = 1.0
    source: str = ""
    is_constraint: bool = False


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
