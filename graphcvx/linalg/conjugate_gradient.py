"""Preconditioned conjugate gradients (Hestenes and Stiefel 1952).

``conjugate_gradient`` takes any operator. ``GraphSystem`` is compiled, for a diagonally dominant
matrix with one entry per pair.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array
from ..runtime.threads import stop_if_abandoned


def conjugate_gradient(
    times: Callable[[Array], Array],
    right: Array,
    precondition: Callable[[Array], Array] | None = None,
    *,
    max_steps: int,
    rtol: float = 0.0,
    atol: float = 0.0,
    is_out_of_time: Callable[[], bool] | None = None,
) -> Array:
    """Solve ``times(x) = right`` for a positive semidefinite operator, starting from zero.

    The size of a residual r is sqrt(r' precondition(r)). The iteration ends once that is at most
    ``atol``, or ``rtol`` times its first value. The unknowns may have any shape, and those at which
    ``precondition`` returns 0 stay 0.

    Unlike SciPy's ``cg``, it also ends at a direction without positive curvature, and when time is
    up. Every iterate lowers the quadratic, so a truncated Newton method can use any of them.
    """
    x, direction, residual = np.zeros(right.shape), np.zeros(right.shape), right.astype(float)
    square = np.inf
    for step in range(max_steps):
        stop_if_abandoned()
        preconditioned = precondition(residual) if precondition else residual
        previous, square = square, np.vdot(residual, preconditioned)
        if step == 0:
            goal = max(atol**2, rtol**2 * square)
        if square <= goal or (is_out_of_time and is_out_of_time()):
            break
        direction *= square / previous
        direction += preconditioned
        image = times(direction)
        curvature = np.vdot(direction, image)
        if not curvature > 0:
            break
        x += square / curvature * direction
        residual -= square / curvature * image
    return x


class GraphSystem:
    """The matrix has ``diagonal``, ``values`` at the pairs, and perhaps a dense last row.

    The preconditioner is the incomplete Cholesky factorisation that changes only the diagonal.
    Scaled, it is (I - L)(I - L'), where -L is the matrix's own lower part, so that a step costs
    just one pass each way (Eisenstat 1981). Heavy pairs among light ones are what make such a
    system ill-conditioned. Taking the light nodes first solves most of those exactly. With
    ``forest``, which takes a sort, that holds for a whole spanning forest of the heaviest.
    """

    def __init__(
        self,
        rows: Array,
        cols: Array,
        values: Array,
        diagonal: Array,
        border: Array | None = None,
        forest: bool = True,
    ) -> None:
        from .systems_jit import factor, leaves_first

        n, least = diagonal.size, 1e-15 * diagonal
        ranks, self._scales = np.empty(n, np.uint32), diagonal.copy()
        # The first bits of a number sort it roughly, and in linear time.
        keys = (diagonal.view(np.uint64) >> 48).astype(np.uint16)
        ranks[keys.argsort(kind="stable")] = np.arange(n)
        if forest:
            # A pair is heavy if it exceeds the margin of diagonal dominance at one of its ends.
            sizes = np.abs(values)
            spare = diagonal - np.bincount(rows, sizes, n) - np.bincount(cols, sizes, n)
            heavy = np.flatnonzero(sizes > np.minimum(spare[rows], spare[cols]))
            heavy = heavy[np.argsort(-sizes[heavy])]
            leaves_first(rows[heavy], cols[heavy], ranks)
        if border is not None:
            rows, cols = np.r_[rows, : n - 1], np.r_[cols, np.full(n - 1, n - 1)]
            values, ranks[-1], least[-1] = np.r_[values, border], 2 * n, diagonal[-1]
        self._pairs = (*np.empty((2, values.size), np.uint32), np.empty(values.size))
        factor((rows, cols, values), ranks, self._pairs, self._scales, least)
        self._diagonal = diagonal * self._scales * self._scales
        self._coarse: tuple[Any, Array] | None = None

    def coarsen(self, groups: Array, inverse: Array) -> None:
        """Add a coarse level to the preconditioner, given the inverse of the ``groups``' system."""
        from .systems_jit import add_triangular

        flat, shape = -1 / self._scales, 1 / self._scales
        add_triangular(self._pairs, flat, shape, False, (0,))
        members = np.arange(groups.size, dtype=np.uint32), groups.astype(np.uint32), shape
        self._coarse = members, inverse

    def solve(
        self,
        right: Array,
        allowed: Array,
        most_steps: int,
        guess: Array | None = None,
        is_hopeless: Callable[[float], bool] | None = None,
    ) -> Array:
        """Iterate until no residual exceeds its node's entry of ``allowed``.

        A few columns of like size are solved as one system. After each step, ``is_hopeless`` is
        told the sum of the residuals that are still too large, in units of what is allowed.
        """
        from .systems_jit import add_product, add_triangular, take_step, update_direction

        pairs, lanes = self._pairs, (0,) * (right.size // allowed.size)
        scales, diagonal_less_two, limits = (
            part.repeat(len(lanes))
            for part in (self._scales, self._diagonal - 2, allowed * self._scales)
        )
        x, residual, direction, move, image = state = np.zeros((5, right.size))
        if guess is not None:
            x[:], right = guess.ravel() / scales, right - self.times(guess)
        residual[:] = right.ravel() * scales
        add_triangular(pairs, residual, residual, True, lanes)
        square, product = np.einsum("i,i", residual, residual), 0.0
        for _ in range(most_steps if square else 0):
            stop_if_abandoned()
            before, product = product, square
            if self._coarse:
                members, inverse = self._coarse
                sums = np.zeros((len(inverse), len(lanes)))
                add_triangular(members, residual, sums.ravel(), True, lanes)
                product += np.vdot(sums, shifts := inverse @ sums)
            beta = product / before if before else 1.0
            if self._coarse:
                add_triangular(members, shifts.ravel() / beta, direction, False, lanes)
            update_direction(residual, beta, direction, move)
            add_triangular(pairs, move, move, False, lanes)
            add_product(image, direction, diagonal_less_two, move)
            add_triangular(pairs, image, image, True, lanes)
            square, excess = take_step(state, limits, product)
            if not excess:  # so far in the preconditioned residual, which is inv(I - L) r
                np.negative(residual, image)
                add_triangular(pairs, residual, image, True, lanes)
                if not square or not (np.abs(image) > limits).any():
                    break
            elif is_hopeless and is_hopeless(excess):
                break
        return (x * scales).reshape(right.shape)

    def times(self, x: Array) -> Array:
        from .systems_jit import add_triangular

        lanes = (0,) * (x.size // self._scales.size)
        scales = self._scales.repeat(len(lanes))
        scaled = x.ravel() / -scales
        out = -self._diagonal.repeat(len(lanes)) * scaled
        for is_forward in (True, False):
            add_triangular(self._pairs, scaled, out, is_forward, lanes)
        return (out / scales).reshape(x.shape)
