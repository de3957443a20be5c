"""scikit-learn's checks of data, with the labels kept."""

from __future__ import annotations

from typing import Any

from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from ..data.numbers import is_a


def checked(estimator: Any, X: Any, is_fit: bool, fewest_columns: int = 2) -> Any:
    """Return X as numbers, in a DataFrame if it came in one. Gaps are allowed."""
    if not is_fit:
        check_is_fitted(estimator)
    values = validate_data(
        estimator,
        X,
        reset=is_fit,
        accept_sparse="csr",
        ensure_all_finite="allow-nan",
        ensure_min_samples=2 if is_fit else 1,
        ensure_min_features=fewest_columns if is_fit else 1,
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
