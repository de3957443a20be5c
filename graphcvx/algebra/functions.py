"""The interface of convex functions, and the norms."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..arrays import Array
from .space import Space
from .support import Support
from .views import View, multiply


class ProxFailed(Exception):
    """Raised by a proximal step that could not be computed. The next solver then takes over."""


class Function(ABC):
    """A closed convex function of one array.

    Write ``value``, and ``gradient`` or ``prox``. With ``to_cvxpy``, the conic route can take it
    too. The other methods have defaults that suit a finite function; they refine scaling, the
    certificate and the diagnosis of failures.
    """

    is_convex = True
    #: Whether ``prox`` also takes one step for each entry.
    takes_steps = False

    @abstractmethod
    def value(self, x: Array) -> float:
        """Return f(x). Constraints count as 0 here, and are measured by ``violation``."""

    def gradient(self, x: Array) -> Array:
        """Return the gradient of f at x, in the shape of x."""
        raise NotImplementedError

    def prox(self, v: Array, step: float) -> Array:
        """Return the x that minimises ``step * f(x) + ||x - v||**2 / 2``."""
        raise NotImplementedError

    def to_cvxpy(self, x: Any) -> Any:
        """Return a CVXPY expression, a constraint, or a list of both kinds."""
        raise NotImplementedError

    def defines(self, method: str) -> bool:
        """Tell whether this function has its own ``"gradient"``, ``"prox"`` or other method."""
        return getattr(type(self), method) is not getattr(Function, method)

    @property
    def has_prox(self) -> bool:
        return self.defines("prox")

    def restricted(self, space: Space, view: View) -> Function:
        """Return this function with any per-pair coefficients read at the pairs of ``space``."""
        return self

    def slope_at_zero(self, support: Support, typical: float) -> Any:
        """Return the least that each weight costs per unit as it leaves 0: a number or a table.

        Column generation needs it. The default, None, says that weights at 0 cannot be left out of
        the argument. ``typical`` is the size of the weights that are not 0.
        """
        return None

    def multiplier(self, x: Array, subgradient: Array) -> Any:
        """Return a constraint's Lagrange multiplier, from its subgradient at x; None if unknown."""
        return None

    def violation(self, x: Array, typical: Array) -> float:
        """Return how far ``x`` breaks the constraints, relative to them or to ``typical``."""
        return 0.0

    def size(self, x: Array) -> float:
        """Return the magnitude that an error in ``value(x)`` is compared with."""
        return abs(self.value(x))

    @property
    def is_barrier(self) -> bool:
        """Whether f holds a logarithm, whose size does not vanish at any optimum."""
        return False

    def unit(self, typical: Array) -> Any:
        """Return the unit, one or per entry, in which to state the argument to a solver."""
        return float(np.linalg.norm(typical)) or 1.0

    def to_scaled_cvxpy(self, x: Any, unit: Any) -> Any:
        """Return the CVXPY form of f(unit * x), with its cones on the well-scaled ``x``."""
        return self.to_cvxpy(multiply(unit, x))

    def scaled_prox(self, v: Array, step: float, unit: Any) -> Array:
        """Return the prox in which distances are measured in ``unit``."""
        return self.prox(v, step * unit**2)

    def scale_range(self, x: Array) -> tuple[float, float]:
        """Return roughly the factors t for which ``t * x`` meets the constraints."""
        return 0.0, np.inf

    def growth(self, direction: Array) -> float:
        """Return a number with the sign of f's behaviour far along ``direction``.

        It is negative if f falls forever, 0 if f cannot rise, and positive if it may. The test for
        an unbounded problem uses it.
        """
        return float(np.any(direction))

    def cone_order(self, n: int) -> int:
        """Return the order of the semidefinite cone in the CVXPY form, for ``n`` nodes."""
        return 0


@dataclass(frozen=True)
class SumSquares(Function):
    """The sum of the squared entries."""

    def value(self, x: Array) -> float:
        return float(np.vdot(x, x))

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        return cp.sum_squares(x)

    def prox(self, v: Array, step: float) -> Array:
        return v / (1 + 2 * step)

    def gradient(self, x: Array) -> Array:
        return 2 * x

    def to_scaled_cvxpy(self, x: Any, unit: Any) -> Any:
        return unit**2 * self.to_cvxpy(x)


@dataclass(frozen=True)
class Shortfall(Function):
    """The constraint that the entries fall short of 1 by at most ``radius``, in Euclidean norm."""

    radius: float

    def value(self, x: Array) -> float:
        return 0.0

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        return cp.norm(cp.pos(1 - x)) <= self.radius

    def prox(self, v: Array, step: float) -> Array:
        lack = np.maximum(1 - v, 0)
        return v + lack - Ball(self.radius).prox(lack, step)

    def violation(self, x: Array, typical: Array) -> float:
        return max(0.0, float(np.linalg.norm(np.maximum(1 - x, 0)) - self.radius) / x.size**0.5)

    def unit(self, typical: Array) -> Any:
        return 1.0

    def scale_range(self, x: Array) -> tuple[float, float]:
        return (1 - self.radius / x.size**0.5) / (x.mean() or 1.0), np.inf

    def growth(self, direction: Array) -> float:
        return float(np.any(direction < 0))


@dataclass(frozen=True)
class Ball(Function):
    """The constraint that a norm is at most ``radius``."""

    radius: float
    norm: Literal["fro", "max", "spectral"] = "fro"

    def value(self, x: Array) -> float:
        return 0.0

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        if self.radius == 0:  # a cone without interior would stall the solvers
            return x == 0
        if self.norm == "max":
            return [x <= self.radius, x >= -self.radius]
        length = cp.norm(cp.vec(x, order="F")) if self.norm == "fro" else cp.sigma_max(x)
        return length <= self.radius

    def prox(self, v: Array, step: float) -> Array:
        if self.norm == "max":
            return np.clip(v, -self.radius, self.radius)
        if self.norm == "spectral":
            left, values, right = np.linalg.svd(v, full_matrices=False)
            return (left * np.minimum(values, self.radius)) @ right
        length = self._length(v)
        return v if length <= self.radius else v * (self.radius / length)

    def violation(self, x: Array, typical: Array) -> float:
        excess = self._length(x) - self.radius
        return excess / max(self.radius, self._length(typical)) if excess > 0 else 0.0

    def unit(self, typical: Array) -> Any:
        return self._length(typical) or 1.0

    def to_scaled_cvxpy(self, x: Any, unit: Any) -> Any:
        return Ball(self.radius / unit, self.norm).to_cvxpy(x)

    def slope_at_zero(self, support: Support, typical: float) -> Any:
        return 0.0

    def multiplier(self, x: Array, subgradient: Array) -> Any:
        return float(np.vdot(x, subgradient)) / self.radius if self.radius else None

    def cone_order(self, n: int) -> int:
        return 2 * n if self.norm == "spectral" and self.radius > 0 else 0

    def _length(self, x: Array) -> float:
        if self.norm == "max":
            return float(np.abs(x).max())
        return float(np.linalg.norm(x, 2 if self.norm == "spectral" else None))
