"""The reconstruction program in standard form: bounded unknowns, and linear equations."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ....algebra.functions import Shortfall
from ....algebra.program import Program
from ....algebra.separable import Separable
from ....algebra.support import Support
from ....arrays import Array
from ...separable.program import SeparableProgram
from .column_generation import above_kink, held_pairs
from .products_jit import gather, scatter
from .unknowns import X, table_of


class Formulation:
    """The unknowns are vectors over the nodes, then sums, then weights.

    The matrix K takes them to a row per node: its residual, then its degree less each unknown that
    stands for that degree. A weight with a lower bound or a kink has a second unknown for its part
    below that, which is "held". Under a ``Shortfall`` bound, each node has an unknown for how far
    its degree falls short of 1, and the vector of those lies in a ball.
    """

    def __init__(self, program: Program, points: Array, near: Support) -> None:
        self.points, (self.n, self.m) = points, points.shape
        problem, n = SeparableProgram.of(program), self.n
        self.edge, degree, total = problem.edge, problem.degree, problem.total
        self.constant = self.edge.constant + degree.constant + total.constant
        self.held, below = held_pairs(self.edge, problem.support)
        self._measure(problem, near | self.held, below)
        radii = [t.function.radius for t in program.terms if isinstance(t.function, Shortfall)]
        self.radius = min(radii, default=0.0)
        weights = np.hstack(
            [self.weights_table(self.held, 1.0, below), self.weights_table(near, 1.0)]
        )
        degrees = sum(np.bincount(ends, weights[X], n) for ends in self.ends(near))
        degrees, shares, curvature = (
            np.maximum(degrees, 2 * self.degrees),
            self._shares,
            self._mean_lengths,
        )
        #: For each vector over the nodes, its column in K's rows and its sign there.
        self._places: list[tuple[int, float]] = []
        tables, sums = [], []
        if problem.has_total or not radii or any(map(degree.has, vars(degree))):
            form = replace(degree, lower=np.where(degree.lower > 0, degree.lower, -self.degrees))
            tables += [table_of(form, degrees, shares, curvature)]
            self._places += [(self.m, -1.0)]
        if problem.has_total:
            ones = np.ones(1)
            sums += [table_of(total, degrees.sum() * ones, shares.mean(), 0.0)]
        if radii:  # degree + shortfall >= 1, and the shortfalls leave a slack in the ball
            column, shortfall = self.m + len(tables), np.full(n, 0.7 * self.radius / n**0.5)
            tables += [table_of(Separable(lower=1.0), degrees, shares, curvature)]
            tables += [table_of(Separable(), shortfall, 0.0, 0.0)]
            self._places += [(column, -1.0), (column, 1.0)]
            room = np.full(1, self.radius**2 / 4)
            sums += [table_of(Separable(lower=0.0), room, (shares / degrees) @ shortfall, 0.0)]
        self._has_total, self.n_sums = problem.has_total, len(sums)
        self.size, self.first_sum = self._places[-1][0] + 1, n * len(tables)
        self.shortfalls = slice(self.first_sum - n * bool(radii), self.first_sum)
        self.first_weight = self.first_sum + self.n_sums
        self.first_pair = self.first_weight + len(self.held)
        self.table = np.hstack([*tables, *sums, weights])
        #: Squared residuals with these weights are in the objective's unit.
        self.norm = np.column_stack([np.ones(points.shape), *[curvature] * (self.size - self.m)])

    def _measure(self, problem: SeparableProgram, pairs: Support, below: Separable) -> None:
        """Guess each node's degree, and its share of the barrier parameter."""
        edge, degree, total = above_kink(self.edge.at(pairs)), problem.degree, problem.total
        lengths, counts = self._lengths(pairs), np.maximum(pairs.node_sums(1.0), 1)
        mean_lengths = pairs.node_sums(lengths) / counts
        usual = np.median(mean_lengths[mean_lengths > 0]) if mean_lengths.any() else 1.0
        self._mean_lengths = np.where(mean_lengths > 1e-12 * usual, mean_lengths, usual)
        linear = pairs.node_sums(abs(edge.linear)) / counts + abs(degree.linear + total.linear)
        curvature = self._mean_lengths + 2 * (
            pairs.node_sums(edge.quadratic) / counts + degree.quadratic
        )
        wanted = np.maximum(-edge.linear, 0) / (
            2 * edge.quadratic + lengths + self._mean_lengths.min()
        )
        degrees = pairs.node_sums(wanted) + self.held.node_sums(below.upper)
        degrees += degree.log / (linear + np.sqrt(degree.log * curvature) + 1e-300)
        degrees += any(isinstance(term.function, Shortfall) for term in problem.program.terms)
        degrees = np.maximum(degrees, np.maximum(degree.lower, total.lower / self.n))
        degrees = np.where(degrees > 0, degrees, degrees.mean() or 1.0)
        most = np.minimum(degree.upper, total.upper / self.n)
        self.degrees = np.minimum(degrees, np.where(most > 0, most, np.inf))
        #: Repeated points can bring the loss to 0, and then their neighbours give the scale.
        self.least_size = 1e-6 * usual * (self.degrees @ self.degrees)
        shares = self.degrees * (curvature * self.degrees + linear)
        # Far nodes add to the residuals of all others, whose weights may then have to be large.
        floor = shares.mean() * min(max(shares.mean() / np.median(shares) / 300, 0.1), 10.0)
        self._shares = 0.1 * np.maximum(shares, floor)

    def ends(self, pairs: Support) -> tuple[Array, ...]:
        """Return the nodes of the held pairs, followed by those of ``pairs``."""
        return tuple(map(np.concatenate, zip(self.held.pairs, pairs.pairs, strict=True)))

    def _lengths(self, pairs: Support) -> Array:
        """Return the squared distances between the pairs' points."""
        return gather(self.points, *pairs.pairs, self.points)

    def weights_table(
        self,
        pairs: Support,
        level: float,
        form: Separable | None = None,
        gradient: Array | float = 0,
    ) -> Array:
        """Start the weights of ``pairs`` where they suit a barrier at ``level``."""
        form, (rows, cols) = form or above_kink(self.edge.at(pairs)), pairs.pairs
        curvature = self._lengths(pairs) + np.minimum(
            self._mean_lengths[rows], self._mean_lengths[cols]
        )
        curvature += 2 * form.quadratic
        shares = np.minimum(self._shares[rows], self._shares[cols])
        duals = np.sqrt(level * shares * curvature * (5.0 if level == 1 else 0.3))
        duals = np.maximum(duals, np.abs(gradient + form.linear))
        return table_of(form, level * shares / duals, shares, curvature, level)

    def forward(self, x: Array, ends: tuple[Array, ...]) -> Array:
        """Return K x."""
        out = np.zeros((self.n, self.size))
        scatter(self.points, *ends, x[self.first_weight :], out)
        for k, (column, sign) in enumerate(self._places):
            out[:, column] += sign * x[k * self.n : (k + 1) * self.n]
        return out

    def backward(self, y: Array, ends: tuple[Array, ...]) -> Array:
        """Return K'y."""
        of_nodes = [sign * y[:, column] for column, sign in self._places]
        return np.concatenate([*of_nodes, np.zeros(self.n_sums), gather(self.points, *ends, y)])

    def diagonal(self, inverse_hessian: Array) -> Array:
        """Return the diagonal of the Newton system, without the weights' part."""
        own = np.ones((self.n, self.size))
        own[:, self.m :] = 1e-12 / self.norm[:, self.m :]  # for degrees that are fixed
        for k, (column, _) in enumerate(self._places):
            own[:, column] += inverse_hessian[k * self.n : (k + 1) * self.n]
        return own

    def sums(self, table: Array) -> tuple[Array, Array]:
        """Return the errors in the equations for the total and the ball, and their gradients."""
        gradients = np.zeros((self.n_sums, table.shape[1]))
        if self._has_total:
            gradients[0, : self.n], gradients[0, self.first_sum] = 1.0, -1.0
        errors = gradients @ table[X]
        if self.radius:
            shortfall, room = table[X, self.shortfalls], self.first_weight - 1
            gradients[-1, self.shortfalls], gradients[-1, room] = shortfall, 1.0
            errors[-1] = (shortfall @ shortfall - self.radius**2) / 2 + table[X, room]
        return errors, gradients
