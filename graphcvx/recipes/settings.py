"""Reads and checks the arguments that several recipes share, and keeps the list of recipes."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from inspect import signature
from numbers import Integral
from typing import Any, ParamSpec, TypeVar

import numpy as np

from ..data.signals import read_signals
from ..errors import InputError

P = ParamSpec("P")
T = TypeVar("T")
#: Every recipe, by name.
RECIPES: dict[str, Callable[..., Any]] = {}


def _is_flag(value: Any) -> bool:
    return isinstance(value, (np.bool_, Integral)) and value in (0, 1)


def _is_single(value: Any) -> bool:
    return not isinstance(value, (list, tuple, dict)) and not getattr(value, "ndim", 0)


# Ranges and choices are each recipe's own to check.
_KINDS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "bool": (_is_flag, "True or False"),
    "str": (_is_single, "one word"),
    "int": (_is_single, "one whole number"),
    "float": (_is_single, "one number"),
}


def recipe(function: Callable[P, T]) -> Callable[P, T]:
    """Refuse a setting of the wrong kind, such as ``standardize="no"``, which would mean True."""
    parameters = signature(function).parameters
    kinds = {
        name: _KINDS.get(p.annotation.removesuffix(" | None")) for name, p in parameters.items()
    }

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        for name, value in (*zip(parameters, args, strict=False), *kwargs.items()):
            if value is not None and (kind := kinds.get(name)) and not kind[0](value):
                raise InputError(f"{name} must be {kind[1]}, not {value!r}.")
        return function(*args, **kwargs)

    RECIPES[function.__name__] = checked
    return checked


def prepared(X: Any, nodes: str, standardize: bool) -> Any:
    """Read the signals, standardized if asked. Return None if a statistic replaces X."""
    if X is None and standardize:
        raise InputError("standardize=True needs the data X, not a statistic of it.")
    signals = None if X is None else read_signals(X, nodes)
    return signals.standardized() if signals and standardize else signals


def at_most_one(**ways: Any) -> None:
    """Refuse two settings that each fix the density."""
    if len(given := [name for name, value in ways.items() if value is not None]) > 1:
        raise InputError(f"Pass either {given[0]}, or {given[1]}: each of them sets the density.")


def if_set(**flags: bool) -> dict[str, Any]:
    """Return the flags that are true, for ``Result.params``."""
    return {name: True for name, flag in flags.items() if flag}


def refuse_unused(method: str, **settings: Any) -> None:
    """Refuse any of these settings that was given, as ``method`` would ignore it."""
    for name, value in settings.items():
        if value is not None:
            raise InputError(f"method={method!r} has no use for {name}. Leave it out.")
