"""Every exception and warning that graphcvx raises."""

from __future__ import annotations

from typing import Any


class GraphCVXError(Exception):
    """Base of all graphcvx errors."""


class InputError(GraphCVXError, ValueError):
    """Data or an argument cannot be used as given."""


class InfeasibleError(GraphCVXError):
    """No graph satisfies the constraints."""


class UnboundedError(GraphCVXError):
    """The objective falls without limit, so no optimum exists."""


class UnsupportedError(GraphCVXError):
    """An atom is undefined or not convex on the set, or a forced solver cannot take it."""


class TooLargeError(GraphCVXError):
    """The problem would not fit in memory."""


class ConvergenceError(GraphCVXError):
    """No solver reached the tolerance. ``result`` is the best answer found, or None."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class ConvergenceWarning(UserWarning):
    """A solve stopped at the caller's ``max_iter`` or ``time_limit``."""
