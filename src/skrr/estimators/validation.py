"""Keep the columns that an estimator was fitted on, and hold new rows to them."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from skrr.runtime.inputs import (
    as_table,
    column_names,
    locate_columns,
    take_columns,
    unmasked,
)
from skrr.runtime.model import Model
from skrr.training.large import is_dask


def keep_columns(estimator: Any, X: Any) -> None:
    """Set `n_features_in_` and `feature_names_in_` from a table that has passed its checks."""
    validate_data(estimator, X if sparse.issparse(X) else as_table(X), skip_check_array=True)


def check_rows(estimator: Any, X: Any) -> Any:
    """Check X against the training table, and return it for the estimator's model."""
    if not hasattr(estimator, "model_"):
        check_is_fitted(estimator)
    model: Model = estimator.model_
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub":
        # scikit-learn's checks take many times as long as one row's prediction.
        usual = X.size and X.shape[1] == model.n_columns
        if usual and not hasattr(estimator, "feature_names_in_"):
            return X
    names = column_names(X)
    # The model itself checks each partition of a Dask collection.
    if is_dask(X) or (names is not None and names == model.column_names and len(X)):
        return X
    X = match_labels(estimator, X, model.column_names)
    # X is left as it is, for the model converts one block at a time.
    is_frame = names is not None
    if not is_frame and not sparse.issparse(X):
        X = as_table(X)
    options = {"skip_check_array": is_frame, "ensure_all_finite": False, "dtype": None}
    return validate_data(estimator, X, reset=False, **options)


def match_labels(estimator: Any, X: Any, fitted_names: tuple[str, ...] | None) -> Any:
    """Undo what scikit-learn would ignore: a mask, or the order of labels that are not text."""
    names = column_names(X)
    if names and fitted_names and not hasattr(estimator, "feature_names_in_"):
        return take_columns(X, locate_columns(fitted_names, names))
    return unmasked(X)
