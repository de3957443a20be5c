"""scikit-learn's checks of data, with the labels kept."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from ..data.numbers import is_a


def checked(estimator: Any, X: Any, is_fit: bool, fewest_columns: int = 2) -> Any:
    """Return X as numbers, in a DataFrame if it came in one. Gaps are allowed."""
    if not is_fit:
        check_is_fitted(estimator)
    fewest = (2, fewest_columns) if is_fit else (1, 1)
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype == float
    if is_plain and X.shape[0] >= fewest[0] and X.shape[1] >= fewest[1]:
        # Our own intake refuses infinity, and the rest of the check outlasts a small fit.
        return validate_data(estimator, X, reset=is_fit, skip_check_array=True)
    values = validate_data(
        estimator,
        X,
        reset=is_fit,
        accept_sparse="csr",
        ensure_all_finite="allow-nan",
        ensure_min_samples=fewest[0],
        ensure_min_features=fewest[1],
    )
    if not is_a(X, "pandas", "DataFrame") or sparse.issparse(values):
        return values
    return type(X)(values, X.index, X.columns)


class TakesAnyTable:
    """Tells scikit-learn that sparse data and gaps are welcome."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
