"""A quasi-Newton method on the eigenvalues, for one unweighted term with all the templates.

At a small tolerance only about 2n of the n**2 entries are at a bound, and each has little say in
the eigenvalues, so the splitting crawls. As a function of the eigenvalues alone, the same problem
is smooth and merely has a small scale, which a quasi-Newton method learns at once.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator

import numpy as np

from ....algebra.template_views import quotients
from ....arrays import Array
from .graph_step import GraphStep

# How far the rho may stray from its first guess, before the bound seems idle or too tight.
_RANGE = 1e-2, 1e8
_MOST_STEPS, _MOST_TRIES = 3000, 20


class EigenvalueDescent:
    """Minimises the graph's terms plus ``rho / 2 * ||S - V diag(eigenvalues) V'||**2``.

    With a ``radius``, it also seeks the rho at which the residual has that norm.
    """

    def __init__(
        self, step: GraphStep, V: Array, shift: Array, rho: float, radius: float | None
    ) -> None:
        self._step, self._V, self._radius = step, V, radius
        self.rho, self._shift, self._misfit = rho, shift, 0 * shift
        self._single = V.astype(np.float32)
        self._unit = float(np.linalg.norm(shift)) or 1.0
        self._slopes, self._size = np.full(V.shape[1], self._unit / len(V)), self._unit

    def state(self) -> Array:
        """Return the splitting's state for the last step, if its rho is the rho."""
        return self._shift + self._misfit + (self._V * self._slopes) @ self._V.T

    def steps(self) -> Iterator[float]:
        """Take graph steps, and yield the relative error after each, until it can do no more."""
        x, (least, most) = quotients(self._shift, self._V), np.multiply(_RANGE, self.rho)
        inverse, last = np.eye(x.size), None
        self._step.set_rho(self.rho)
        yield self._evaluate(x)
        for _ in range(_MOST_STEPS):
            slopes, miss = self._slopes, self._miss()
            direction = -inverse @ slopes
            # What further descent could take off the squared residual, by two estimates.
            doubt = max(-slopes @ direction, x.size * slopes @ slopes) / self._size**2
            if miss and doubt <= 0.1 * min(miss**2, 1.0):
                # The secant method on logarithms. The residual falls at most like 1 / rho.
                here = np.log(self.rho)
                rate = 1.0 if last is None else (last[1] - miss) / (here - last[0])
                factor = np.exp(np.clip(miss / np.clip(rate, 0.02, 1.0), -1.1, 1.1))
                if factor == 1 or not least < factor * self.rho < most:
                    return
                last, self.rho = (here, miss), float(factor * self.rho)
                self._step.set_rho(self.rho)
                yield self._evaluate(x)
                continue
            if not (length := (yield from self._search(x, direction))):
                return
            moved, turned = length * direction, self._slopes - slopes
            x, curvature, pulled = x + moved, moved @ turned, inverse @ turned
            half = (1 + turned @ pulled / curvature) * moved / 2 - pulled
            pair = np.array([half, moved / curvature])
            inverse += pair.T @ pair[::-1].copy()  # the BFGS update

    def _search(self, x: Array, direction: Array) -> Generator[float, None, float]:
        """Find a step that flattens the slope, or return 0. Values would drown in round-off."""
        first = float(self._slopes @ direction)
        length, low, high = 1.0, (0.0, first), None
        for _ in range(_MOST_TRIES if first < -((1e-14 * self._unit) ** 2) else 0):
            yield self._evaluate(x + length * direction)
            if 0.9 * first <= (slope := float(self._slopes @ direction)) <= -0.5 * first:
                return length
            low, high = ((length, slope), high) if slope < 0 else (low, (length, slope))
            if high is None:
                length *= 10
            else:
                share = float(np.clip(low[1] / (low[1] - high[1]), 0.1, 0.9))
                length = low[0] + share * (high[0] - low[0])
        return 0.0

    def _evaluate(self, x: Array) -> float:
        fitted = self._with_eigenvalues(x)
        self._shift = fitted.copy()
        accuracy = 1e-4 * np.linalg.norm(self._slopes) / len(fitted) ** 0.5
        self._step.run(self._shift[None], max(float(accuracy), 1e-14 * self._unit))
        self._misfit = self._shift - fitted
        # Until the slopes are tiny beside the misfit, single precision has digits to spare.
        V = self._single if np.linalg.norm(self._slopes) > 1e-5 * self._size else self._V
        products = (self._misfit / self._unit).astype(V.dtype, copy=False) @ V
        self._slopes = slopes = -self._unit * (products * V).sum(axis=0, dtype=float)
        squares = np.vdot(self._misfit, self._misfit) - slopes @ slopes
        self._size = max(float(squares), (1e-15 * self._unit) ** 2) ** 0.5
        return max(float(np.linalg.norm(slopes)) / self._size, abs(self._miss()))

    def _with_eigenvalues(self, x: Array) -> Array:
        V = self._V
        if len(V) > x.size:
            return (V * x) @ V.T
        root = V * np.sqrt(x - x.min())  # a matrix times its own transpose takes half the work
        matrix = root @ root.T
        matrix.flat[:: len(V) + 1] += x.min()
        return matrix

    def _miss(self) -> float:
        return 0.0 if self._radius is None else float(np.log(self._size / self._radius))
