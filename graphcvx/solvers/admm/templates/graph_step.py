"""The graph nearest to some matrices, under all of its edge, degree and total-weight terms."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ....algebra.program import Program
from ....algebra.views import Matrix
from ....arrays import Array
from .iteration_jit import GIVE, LINEAR, LOWER, PRICE, PULL, UPPER, balance, weights_at
from .program import graph_views, split_edge_form

_MOST_SWEEPS = 100
_MOST_TOTALS = 40


class GraphStep:
    """Minimises one graph's entrywise terms plus ``rho / 2 * ||matrix(w) - target||**2``.

    The sum runs over ``matrices``, keyed by their place in the splitting's stack. The dual has one
    price per node and one for the total, and gives weights with exact zeros.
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
        # The last point of the total's function, the slope there, and how the sum responds to it.
        self._total_at, self._total_slope, self._response = 0.0, 0.0, 0.0
        self._rho = 0.0
        self.adjacency = np.zeros((n, n))

    def set_rho(self, rho: float) -> None:
        self._rho, self._response = rho, 0.0
        self._pairs[GIVE] = self._square(0.5 / (self._edge.quadratic + rho * len(self.matrices)))

    def run(self, targets: Array, accuracy: float) -> None:
        """Replace this graph's matrices in the stack ``targets`` by those of the minimiser."""
        pull, self._linear = 0.0, self._degree.linear
        for place, matrix in self.matrices.items():
            pull = pull + (self._rho if matrix.diagonal == "zero" else -self._rho) * targets[place]
            if matrix.diagonal == "degrees":
                self._linear = self._linear - self._rho * targets[place].diagonal()
        np.add(pull, np.transpose(pull), out=self._pairs[PULL])
        self._pairs[PULL] -= self._cost
        self._settle(self._pairs, accuracy)
        weights_at(self._pairs, self._nodes[PRICE], self.adjacency)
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
        kept = self._nodes.copy(), self._total_at, self._total_slope, self._response
        self._settle(pairs, accuracy)
        weights_at(pairs, self._nodes[PRICE], adjacency)
        self._nodes, self._total_at, self._total_slope, self._response = kept
        return adjacency.take(self.support.keys)

    def dual_value(self, price: Array) -> tuple[float, float]:
        """Bound from below the least of this graph's terms plus ``price @ w``.

        Where a weight without limit would pay, its price is raised. The second number is what
        that can cost an optimum with no more total weight than the last step's.
        """
        prices, degrees, linear = self._nodes
        own = linear - self._degree.linear + self._rho * self._n_laplacians * degrees
        slopes, (rows, cols) = -prices - own, self.support.pairs
        value = self._degree.value(degrees) - slopes @ degrees
        value += self._total.value(np.array([self._total_at])) - self._total_slope * self._total_at
        edge = self._edge
        cost = edge.linear + price + slopes[rows] + slopes[cols] + 2 * self._total_slope
        is_open = np.isinf(edge.upper) & (edge.quadratic == 0)
        raised = np.where(is_open, np.maximum(cost, 0.0), cost)
        value += replace(edge, linear=raised).least_value(np.zeros(cost.size))
        return float(value), float((raised - cost).max(initial=0.0) * self.adjacency.sum() / 2)

    def _settle(self, pairs: Array, accuracy: float) -> None:
        """Find the prices. The total's is a root of a monotone function, found by secant steps."""
        quadratic = self._rho * self._n_laplacians / 2
        slope, low, high, last = self._total_slope, -np.inf, np.inf, None
        for _ in range(_MOST_TOTALS):
            self._nodes[LINEAR] = self._linear + slope
            total = balance(pairs, self._nodes, self._table, quadratic, accuracy, _MOST_SWEEPS)
            if not self._has_total:
                return
            if last is not None:
                secant = (last[1] - total) / (slope - last[0])
                self._response = max(secant, self._response / 8)
            response = self._response = self._response or 2 * float(pairs[GIVE].sum()) or 1.0
            wanted = self._total.prox(np.array([total + response * slope]), response)[0]
            self._total_at, self._total_slope = wanted, slope + (total - wanted) / response
            low, high = (slope, high) if total > wanted else (low, slope)
            if abs(total - wanted) <= accuracy * len(pairs[0]) or self._total_slope == slope:
                return
            last = slope, total
            slope = self._total_slope if low < self._total_slope < high else (low + high) / 2
            if slope == last[0]:
                return

    def _square(self, values: Array | float) -> Array:
        matrix, (rows, cols) = np.zeros((self.support.n,) * 2), self.support.pairs
        matrix[rows, cols] = matrix[cols, rows] = values
        return matrix
