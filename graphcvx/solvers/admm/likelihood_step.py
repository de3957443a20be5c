"""The step of the splitting that needs no linear system, where all other terms are entrywise."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...algebra.columns import ColumnNorms, ColumnVariation, only_signs
from ...algebra.program import Program, Term
from ...algebra.separable import Separable
from ...algebra.space import DIAGONAL, Block
from ...algebra.views import Entries, edges
from ...arrays import Array


def direct_prox(
    program: Program, rest: list[Term], matrices: list[Term]
) -> Callable[..., Any] | None:
    """Return the joint prox of the terms that are not on the matrices, if it has a closed form."""
    supports = program.space.supports
    is_covered = sorted(term.view.graph for term in matrices) == list(range(len(supports)))  # type: ignore[attr-defined]
    couplings = [t for t in rest if isinstance(t.function, (ColumnNorms, ColumnVariation))]
    entrywise = [
        t for t in rest if isinstance(t.view, Entries) and isinstance(t.function, Separable)
    ]
    is_plain = all(block.name == DIAGONAL for block in program.space.others)
    is_all = len(couplings) + len(entrywise) == len(rest) and len(
        {t.view for t in entrywise}
    ) == len(entrywise)
    if not (is_covered and is_plain and is_all) or len(couplings) > 1:
        return None
    forms: dict[Block, Separable] = {t.view.block: t.function for t in entrywise}  # type: ignore[attr-defined, misc]
    blocks = [edges(graph).block for graph in range(len(supports))]
    is_fused = any(isinstance(term.function, ColumnVariation) for term in couplings)
    first = forms.get(blocks[0], Separable())
    # Two proxes compose only on the same pairs; with fusion, only under the same penalties too.
    for support, block in zip(supports, blocks, strict=True) if couplings else ():
        form = forms.get(block, Separable())
        differs = (not np.array_equal(x, getattr(form, name)) for name, x in vars(first).items())
        if (
            not np.array_equal(support.keys, supports[0].keys)
            or (is_fused and any(differs))
            or any(map(form.has, ("quadratic", "centre", "log", "entropy")))
            or not only_signs(np.r_[form.lower, form.upper])
        ):
            return None

    def prox(centres: dict[Block, Array], steps: dict[Block, Array]) -> dict[Block, Array]:
        def couple(values: dict[Block, Array]) -> dict[Block, Array]:
            (term,) = couplings
            step: Any = term.weight * steps[blocks[0]]  # one per pair
            stacked = term.function.prox(np.array([values[b] for b in blocks]), step)
            return {**values, **dict(zip(blocks, stacked, strict=True))}

        values = couple(centres) if is_fused else centres
        values = {b: forms[b].prox(x, steps[b]) if b in forms else x for b, x in values.items()}
        return couple(values) if couplings and not is_fused else values

    return prox
