"""Entrywise functions beyond the normal form: chains of CVXPY's scalar atoms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .functions import Function
from .pairdata import on_all_of, read
from .roots import entrywise_prox
from .space import Space
from .support import Support
from .views import View, is_edges, multiply


class Scalar(NamedTuple):
    """A function of a number t and a setting p. Its ``cvxpy`` form also takes that module."""

    value: Callable[[Any, float], Any]
    derivative: Callable[[Any, float], Any]
    cvxpy: Callable[[Any, Any, float], Any]
    #: Whether it is defined only for t >= 0.
    is_one_sided: bool = False


def _huber(t: Any, knee: float) -> Any:
    inner = np.clip(t, -knee, knee)
    return inner * (2 * t - inner)


SCALARS = {
    "abs": Scalar(lambda t, p: np.abs(t), lambda t, p: np.sign(t), lambda cp, t, p: cp.abs(t)),
    "pos": Scalar(
        lambda t, p: np.maximum(t, 0), lambda t, p: 1.0 * (t > 0), lambda cp, t, p: cp.pos(t)
    ),
    "huber": Scalar(_huber, lambda t, p: 2 * np.clip(t, -p, p), lambda cp, t, p: cp.huber(t, p)),
    "even_power": Scalar(
        lambda t, p: np.abs(t) ** p,
        lambda t, p: p * np.sign(t) * np.abs(t) ** (p - 1),
        lambda cp, t, p: cp.power(cp.abs(t), p),
    ),
    "power": Scalar(
        lambda t, p: t**p, lambda t, p: p * t ** (p - 1), lambda cp, t, p: cp.power(t, p), True
    ),
    "exp": Scalar(lambda t, p: np.exp(t), lambda t, p: np.exp(t), lambda cp, t, p: cp.exp(t)),
    "xexp": Scalar(
        lambda t, p: t * np.exp(t),
        lambda t, p: (1 + t) * np.exp(t),
        lambda cp, t, p: cp.xexp(t),
        True,
    ),
    "log": Scalar(lambda t, p: np.log(t), lambda t, p: 1 / t, lambda cp, t, p: cp.log(t), True),
    "entr": Scalar(
        lambda t, p: -t * np.log(np.where(t > 0, t, 1.0)),
        lambda t, p: -1 - np.log(t),
        lambda cp, t, p: cp.entr(t),
        True,
    ),
    "logistic": Scalar(
        lambda t, p: np.logaddexp(0, t),
        lambda t, p: 1 / (1 + np.exp(-t)),
        lambda cp, t, p: cp.logistic(t),
    ),
}


class Link(NamedTuple):
    """One of ``SCALARS``, applied to ``scale * t + offset``."""

    name: str
    setting: float = 0.0
    scale: Any = 1.0
    offset: Any = 0.0


@dataclass(frozen=True, eq=False)
class Entrywise(Function):
    """The sum of ``weight * chain(x) - baseline`` over the entries. The first link acts first.

    Coefficients are as in ``Separable``. The baseline makes an entry at 0 add nothing, if it can.
    The bounds of the first link's domain are left to another term.
    """

    chain: tuple[Link, ...]
    weight: Any = 1.0
    baseline: Any = 0.0

    takes_steps = True

    def entries(self, x: Any) -> Array:
        """Return each entry's ``weight * chain(x)``."""
        with np.errstate(all="ignore"):
            for link in self.chain:
                x = SCALARS[link.name].value(_argument(link, x), link.setting)
            return self.weight * x

    def value(self, x: Array) -> float:
        return float((self.entries(x) - self.baseline).sum())

    def gradient(self, x: Array) -> Array:
        product = self.weight
        with np.errstate(all="ignore"):
            for link in self.chain:
                scalar, t = SCALARS[link.name], _argument(link, x)
                product = product * link.scale * scalar.derivative(t, link.setting)
                x = scalar.value(t, link.setting) if link is not self.chain[-1] else t
        return np.nan_to_num(product, nan=0.0, posinf=np.inf, neginf=-np.inf)

    def prox(self, v: Array, step: Any) -> Array:
        first, *others = self.chain
        if first.name == "huber" and not others:  # its derivative is piecewise linear
            rate, t = 2 * step * self.weight * first.scale, _argument(first, v)
            return v - rate * np.clip(t / (1 + rate * first.scale), -first.setting, first.setting)
        lower: Any = -np.inf
        upper: Any = np.inf
        if SCALARS[first.name].is_one_sided:
            end = -first.offset / np.where(first.scale != 0, first.scale, 1.0)
            lower, upper = (
                np.where(first.scale > 0, end, lower),
                np.where(first.scale < 0, end, upper),
            )

        def derivative(x: Array, which: Any) -> Array:
            return self._mapped(lambda c: c.ravel()[which] if np.ndim(c) else c).gradient(x)

        return entrywise_prox(derivative, *map(np.ravel, (v, step, lower, upper))).reshape(v.shape)

    def to_cvxpy(self, x: Any) -> Any:
        import cvxpy as cp

        constant = np.sum(self.baseline + np.zeros(x.shape))
        for link in self.chain:
            x = SCALARS[link.name].cvxpy(cp, multiply(link.scale, x) + link.offset, link.setting)
        return cp.sum(multiply(self.weight, x)) - constant

    def restricted(self, space: Space, view: View) -> Entrywise:
        return self._at(space.supports[view.block.graph]) if is_edges(view) else self

    def slope_at_zero(self, support: Support, typical: float) -> Any:
        f = self._at(support)
        zeros = np.zeros_like(f.entries(0.0))
        # The derivative is taken just above 0, on the right side of any kink.
        slopes = f.gradient(zeros + 1e-12 * typical)
        if not np.all(np.isfinite(f.gradient(zeros)) & np.isfinite(f.entries(zeros))):
            return None
        return on_all_of(support, slopes) if np.ndim(slopes) else float(slopes)

    def size(self, x: Array) -> float:
        return float(np.abs(self.entries(x) - self.baseline).sum())

    @property
    def is_barrier(self) -> bool:
        return self.chain[-1].name == "log"

    def unit(self, typical: Array) -> Any:
        return float(np.abs(typical).sum() / max(typical.size, 1)) or 1.0

    def _at(self, support: Support) -> Entrywise:
        return self._mapped(lambda c: read(c, support))

    def _mapped(self, change: Callable[[Any], Any]) -> Entrywise:
        chain = tuple(
            k._replace(scale=change(k.scale), offset=change(k.offset)) for k in self.chain
        )
        return replace(
            self, chain=chain, weight=change(self.weight), baseline=change(self.baseline)
        )


def _argument(link: Link, x: Any) -> Any:
    t = link.scale * x + link.offset
    return np.maximum(t, 0.0) if SCALARS[link.name].is_one_sided else t
