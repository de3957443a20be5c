"""Reads a program as one penalised regression per node."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from ...algebra.directed_views import COEFFICIENTS, Coefficients, placed
from ...algebra.losses import GroupNorms, LogisticLoss, SquaredLoss
from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.support import Array
from .fits import Spins, Squares


def losses(program: Program) -> list[Term]:
    return [term for term in program.terms if isinstance(term.view, Coefficients)]


def obstacles(program: Program) -> list[str]:
    """Say what keeps ``program`` from being read so."""
    found = losses(program)
    if len(found) != 1 or not isinstance(found[0].function, (SquaredLoss, LogisticLoss)):
        return ["it needs exactly one loss of regressions on the nodes"]
    is_squared = isinstance(found[0].function, SquaredLoss)
    known = "a sparsity penalty" + ", a ridge or a bound at 0" * is_squared
    others = [t for t in program.terms if t is not found[0] and not _is_known(t, is_squared)]
    sources = [term.source for term in others] + [term.source for term in program.opaque]
    return [f"{source} is not {known}" for source in dict.fromkeys(sources)]


@dataclass(frozen=True)
class Regressions:
    """``up`` and ``down`` price each group's positive and negative values, one row per node."""

    view: Coefficients
    #: The weight of the loss, by which everything here is divided.
    weight: float
    data: Squares | Spins
    up: Array
    down: Array

    @classmethod
    def of(cls, program: Program) -> Regressions:
        (term,) = losses(program)
        loss, view, form = term.function, term.view, program.form(COEFFICIENTS)
        assert isinstance(view, Coefficients)
        groups = (t.weight * f.weights for t in program.terms if _is_grouped(f := t.function))
        prices = sum(groups, form.absolute) / term.weight
        up = down = placed(view.used, prices, np.inf)
        if form.has("lower") or form.has("upper"):
            up, down = (
                placed(view.used, np.where(side == 0, np.inf, prices), np.inf)
                for side in (form.upper, form.lower)
            )
        if isinstance(loss, LogisticLoss):
            return cls(view, term.weight, _distinct(loss.spins), up, down)
        assert isinstance(loss, SquaredLoss)
        gram = loss.gram
        if form.has("quadratic"):  # a ridge is the same for all nodes that use a feature
            gram = gram + np.diag(2 * placed(view.free, form.quadratic, 0.0).max(0) / term.weight)
        data = Squares(gram, loss.cross, loss.variances, view.widths)
        return cls(view, term.weight, data, up, down)


def degrees_of_freedom(program: Program, lengths: Array) -> Array:
    """Count each node's grouped coefficients, each by the share that shrinkage leaves it."""
    problem = Regressions.of(program)
    assert isinstance(problem.data, Squares)
    lengths, widths = lengths.reshape(-1, len(problem.up)).T, problem.view.widths
    assert widths is not None
    held = np.repeat(lengths, widths, axis=1) * np.diag(problem.data.gram)
    return np.sum(held / (held + np.repeat(problem.up, widths, axis=1) + 1e-300), axis=1)


def _is_grouped(function: object) -> TypeGuard[GroupNorms]:
    return isinstance(function, GroupNorms)


def _is_known(term: Term, is_squared: bool) -> bool:
    f = term.function
    if term.view != COEFFICIENTS or not isinstance(f, Separable):
        return term.view == COEFFICIENTS and _is_grouped(f) and is_squared
    unknown = ["linear", "centre", "log", "entropy"]
    unknown += [] if is_squared else ["quadratic", "lower", "upper"]
    are_signs = all(np.all((side == 0) | np.isinf(side)) for side in (f.lower, f.upper))
    return are_signs and not any(map(f.has, unknown))


def _distinct(spins: Array) -> Spins:
    packed = np.ascontiguousarray(np.packbits(spins > 0, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    return Spins(np.ascontiguousarray(spins[first].T), counts / len(spins))
