"""The graph nearest to some matrices, under all of its edge, degree and total-weight terms."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ....algebra.program import Program
from ....algebra.views import Matrix
from ....arrays import Array
from .iteration_jit import (
    LINEAR,
    LOWER,
    MULTIPLIER,
    OFFSET,
    SCALE,
    UPPER,
    ascend_degrees,
    weights_at,
)
from .program import graph_views, split_edge_form

# Safe caps. Each graph step starts from the last one's multipliers.
_MAX_SWEEPS = 100
_MAX_SECANT_STEPS = 40


class GraphStep:
    """Minimises one graph's entrywise terms plus ``rho / 2 * ||matrix(w) - target||**2``.

    The sum runs over ``matrices``, keyed by their place in ADMM's stack. The dual has one
    multiplier per node and one for the total, and gives weights with exact zeros.
    """

    def __init__(self, program: Program, graph: int, matrices: dict[int, Matrix]) -> None:
        self.matrices, self.support, n = matrices, program.space.supports[graph], program.space.n
        edge, self._degree, self._total = map(program.form, graph_views(graph))
        self._edge = split_edge_form(edge)[0].at(self.support)
        self._table, self._cost = self._degree.table(), self._square(self._edge.linear)
        self._has_total = any(term.view == graph_views(graph)[2] for term in program.merged)
        self._n_laplacians = sum(matrix.diagonal == "degrees" for matrix in matrices.values())
        self._pairs, self._nodes = np.zeros((4, n, n)), np.zeros((3, n))
        self._pairs[LOWER], self._pairs[UPPER] = map(
            self._square, (self._edge.lower, self._edge.upper)
        )
        # The last total weight, the derivative of its term there (the total's multiplier), and
        # how fast the sum of the degrees falls as that multiplier rises.
        self._total_at, self._total_multiplier, self._response = 0.0, 0.0, 0.0
        self._rho = 0.0
        self.adjacency = np.zeros((n, n))

    def set_rho(self, rho: float) -> None:
        self._rho, self._response = rho, 0.0
        self._pairs[SCALE] = self._square(0.5 / (self._edge.quadratic + rho * len(self.matrices)))

    def run(self, targets: Array, accuracy: float) -> None:
        """Replace this graph's matrices in the stack ``targets`` by those of the minimiser."""
        offset, self._linear = 0.0, self._degree.linear
        for place, matrix in self.matrices.items():
            offset = (
                offset + (self._rho if matrix.diagonal == "zero" else -self._rho) * targets[place]
            )
            if matrix.diagonal == "degrees":
                self._linear = self._linear - self._rho * targets[place].diagonal()
        np.add(offset, np.transpose(offset), out=self._pairs[OFFSET])
        self._pairs[OFFSET] -= self._cost
        self._solve_dual(self._pairs, accuracy)
        weights_at(self._pairs, self._nodes[MULTIPLIER], self.adjacency)
        for place, matrix in self.matrices.items():
            targets[place] = self.adjacency if matrix.diagonal == "zero" else -self.adjacency
            if matrix.diagonal != "zero":
                diagonal = 1.0 if matrix.diagonal == "unit" else self.adjacency.sum(axis=1)
                np.fill_diagonal(targets[place], diagonal)

    def weights(self, floor: float, accuracy: float) -> Array:
        """Return the last step's weights, redone without any below ``floor`` times the top."""
        if not floor:
            return self.adjacency.take(self.support.keys)
        pairs, adjacency = self._pairs.copy(), np.empty_like(self.adjacency)
        pairs[UPPER][(self.adjacency < floor * self.adjacency.max()) & (pairs[LOWER] == 0)] = 0.0
        kept = self._nodes.copy(), self._total_at, self._total_multiplier, self._response
        self._solve_dual(pairs, accuracy)
        weights_at(pairs, self._nodes[MULTIPLIER], adjacency)
        self._nodes, self._total_at, self._total_multiplier, self._response = kept
        return adjacency.take(self.support.keys)

    def dual_value(self, costs: Array) -> tuple[float, float]:
        """Bound from below the least of this graph's terms plus ``costs @ w``.

        A negative reduced cost on an unbounded weight would make the bound minus infinity, so it is
        raised to 0. The second number is the most that this can add to the bound, if an optimum
        has no more total weight than the last step's.
        """
        multipliers, degrees, linear = self._nodes
        own = linear - self._degree.linear + self._rho * self._n_laplacians * degrees
        by_node, (rows, cols) = -multipliers - own, self.support.pairs
        value = self._degree.value(degrees) - by_node @ degrees
        value += (
            self._total.value(np.array([self._total_at])) - self._total_multiplier * self._total_at
        )
        edge = self._edge
        reduced_cost = (
            edge.linear + costs + by_node[rows] + by_node[cols] + 2 * self._total_multiplier
        )
        is_unbounded = np.isinf(edge.upper) & (edge.quadratic == 0)
        raised = np.where(is_unbounded, np.maximum(reduced_cost, 0.0), reduced_cost)
        value += replace(edge, linear=raised).least_value(np.zeros(reduced_cost.size))
        return float(value), float(
            (raised - reduced_cost).max(initial=0.0) * self.adjacency.sum() / 2
        )

    def _solve_dual(self, pairs: Array, accuracy: float) -> None:
        """Find the multipliers. The total's is found by the secant method, within a bracket."""
        quadratic = self._rho * self._n_laplacians / 2
        multiplier, low, high, last = self._total_multiplier, -np.inf, np.inf, None
        for _ in range(_MAX_SECANT_STEPS):
            self._nodes[LINEAR] = self._linear + multiplier
            total = ascend_degrees(
                pairs, self._nodes, self._table, quadratic, accuracy, _MAX_SWEEPS
            )
            if not self._has_total:
                return
            if last is not None:
                secant = (last[1] - total) / (multiplier - last[0])
                self._response = max(secant, self._response / 8)
            response = self._response = self._response or 2 * float(pairs[SCALE].sum()) or 1.0
            optimal = self._total.prox(np.array([total + response * multiplier]), response)[0]
            self._total_at, self._total_multiplier = (
                optimal,
                multiplier + (total - optimal) / response,
            )
            low, high = (multiplier, high) if total > optimal else (low, multiplier)
            if (
                abs(total - optimal) <= accuracy * len(pairs[0])
                or self._total_multiplier == multiplier
            ):
                return
            last = multiplier, total
            multiplier = (
                self._total_multiplier if low < self._total_multiplier < high else (low + high) / 2
            )
            if multiplier == last[0]:
                return

    def _square(self, values: Array | float) -> Array:
        matrix, (rows, cols) = np.zeros((self.support.n,) * 2), self.support.pairs
        matrix[rows, cols] = matrix[cols, rows] = values
        return matrix
