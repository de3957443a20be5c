"""The joint prox of entrywise terms and one coupling, where it has a closed form.

With a fused coupling it is the coupling's prox followed by soft thresholding, and with a group
coupling the reverse (Danaher, Wang and Witten, 2014).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...algebra.columns import ColumnNorms, ColumnVariation, only_signs
from ...algebra.program import Program
from ...algebra.separable import Separable
from ...algebra.space import DIAGONAL, Block
from ...algebra.views import Entries, StackedEdges, edges
from ...arrays import Array


def entrywise_prox(
    program: Program, rest: list[Any], matrices: list[Any]
) -> Callable[..., Any] | None:
    """Return the joint prox of ``rest``, the terms besides those on the graphs' ``matrices``."""
    supports = program.space.supports
    has_one_matrix_each = sorted(term.view.graph for term in matrices) == list(range(len(supports)))
    couplings = [
        t
        for t in rest
        if t.view == StackedEdges() and isinstance(t.function, (ColumnNorms, ColumnVariation))
    ]
    entrywise = [
        t for t in rest if isinstance(t.view, Entries) and isinstance(t.function, Separable)
    ]
    has_only_diagonals = all(block.name == DIAGONAL for block in program.space.others)
    has_other_terms = len(couplings) + len(entrywise) < len(rest)
    has_repeated_view = len({t.view for t in entrywise}) < len(entrywise)
    if (
        not (has_one_matrix_each and has_only_diagonals)
        or has_other_terms
        or has_repeated_view
        or len(couplings) > 1
    ):
        return None
    forms: dict[Block, Separable] = {t.view.block: t.function for t in entrywise}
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
