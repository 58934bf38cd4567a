"""scikit-learn's input checks, with errors that name the column and the row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from skrr.estimators.labels import number_labels
from skrr.model.arrays import Floats, Indices
from skrr.model.inputs import (
    as_floats,
    column_names,
    finite_blocks,
    locate_columns,
    require_finite,
    take_columns,
)
from skrr.model.record import Model
from skrr.solvers.examples import Examples

# float32 is kept as it is, so that the solver can tell what a column's last bits are.
_NUMBERS = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}
_LARGEST_VALUE = 1e300
_LEAST_GROUPS = 3


@dataclass(frozen=True)
class Training:
    """The rows of positive weight, and how the user laid them out."""

    examples: Examples
    rows: Indices  # where they are in the user's table, ...
    n_given: int  # ... which has this many
    flat_output: bool
    column_names: tuple[str, ...] | None
    target_names: tuple[str, ...] | None

    def reweighted(self, factors: Floats) -> "Training":
        """Multiply the rows' weights, and leave out those that become 0."""
        weights = self.examples.weights * factors
        if not weights.any():
            raise ValueError("every sample weight is zero; at least one must be positive")
        examples, rows = replace(self.examples, weights=weights / weights.max()), self.rows
        if len(kept := np.flatnonzero(examples.weights)) < len(rows):
            examples, rows = examples.take(kept), rows[kept]
        if examples.groups is not None:
            examples = replace(examples, groups=_renumber(examples.groups))
        return replace(self, examples=examples, rows=rows)

    def label(self, model: Model) -> Model:
        """Give a model the names and the output shape of this table."""
        return replace(
            model,
            flat_output=self.flat_output,
            column_names=self.column_names,
            target_names=self.target_names,
        )


def check_training(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any = None
) -> Training:
    names, targets = column_names(X), target_names(y)
    if names is not None:
        locate_columns(names, names)  # refuses a repeated name
    require_numeric_columns(X)
    require_numeric_columns(y)
    X, y = validate_data(
        estimator, X, y, validate_separately=(_NUMBERS, {**_NUMBERS, "ensure_2d": False})
    )
    if y.ndim == 0 or len(y) != len(X):
        raise ValueError(f"X has {len(X)} rows but y has shape {y.shape}")
    flat_output, y = y.ndim == 1, y.reshape(len(y), -1)
    for values, labels, what in ((X, names, "column"), (y, targets, "target")):
        labelled = labels or range(values.shape[1])
        require_finite(values, labelled, what)
        largest = np.maximum(values.max(axis=0), -values.min(axis=0)).astype(np.float64)
        if largest.max() > _LARGEST_VALUE:
            label = labelled[int(largest.argmax())]
            raise ValueError(f"{what} {label!r} has a value beyond {_LARGEST_VALUE:g}")

    examples = Examples(X, y, np.ones(len(X)), _check_groups(groups, len(X)))
    table = Training(examples, np.arange(len(X)), len(X), flat_output, names, targets)
    return table.reweighted(_check_weights(sample_weight, len(X)))


def target_names(y: Any) -> tuple[str, ...] | None:
    """Return the names of a frame's columns or of a series."""
    name = getattr(y, "name", None)
    return column_names(y) or (None if name in (None, "") else (str(name),))


def check_rows(estimator: Any, X: Any) -> Any:
    """Check X against the training table, and return it for the estimator's model."""
    check_is_fitted(estimator)
    model: Model = estimator.model_
    X = match_labels(estimator, X, model.column_names)
    # X is left as it is, for the model converts one block at a time.
    is_frame = column_names(X) is not None
    X = validate_data(
        estimator,
        X,
        reset=False,
        skip_check_array=is_frame,
        ensure_all_finite=False,
        dtype="numeric",
    )
    # scikit-learn asks that a bad value be refused even in a column that the model ignores.
    labels = model.column_names or range(model.n_columns)
    if len(ignored := np.delete(np.arange(model.n_columns), model.encoding.source)):
        for _ in finite_blocks(X, ignored, [labels[at] for at in ignored], 4096):
            pass
    return X


def generator(random_state: Any) -> np.random.Generator:
    """Turn scikit-learn's `random_state` into the generator that solvers take."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


def match_labels(estimator: Any, X: Any, fitted_names: tuple[str, ...] | None) -> Any:
    """Order a frame as in the fit, if scikit-learn would ignore its labels for not being text."""
    names = column_names(X)
    if names and fitted_names and not hasattr(estimator, "feature_names_in_"):
        return take_columns(X, locate_columns(fitted_names, names))
    return X


def require_numeric_columns(table: Any) -> None:
    """Name a frame's first column of text or dates, which scikit-learn's error would not."""
    if not (names := column_names(table)) or not hasattr(table, "dtypes"):
        return
    for position, (name, dtype) in enumerate(zip(names, table.dtypes, strict=True)):
        is_numeric = dtype.is_numeric() if hasattr(dtype, "is_numeric") else dtype.kind in "fiub"
        if not is_numeric:
            as_floats(np.asarray(take_columns(table, [position])), [name])


def _check_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows")
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative in row {np.argmax(weights < 0)} (from 0)")
    return weights / (weights.max() or 1)


def _check_groups(groups: Any, n_rows: int) -> Indices | None:
    if groups is None:
        return None
    if np.shape(groups) not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"groups has shape {np.shape(groups)}, but X has {n_rows} rows")
    return number_labels(groups, "groups")[1]


def _renumber(groups: Indices) -> Indices | None:
    """Number the groups from 0. If each is one row, they are no groups."""
    present, numbers = np.unique(groups, return_inverse=True)
    if len(present) == len(groups):
        return None
    if len(present) < _LEAST_GROUPS:
        raise ValueError(
            f"at least {_LEAST_GROUPS} groups are needed to tell how a new one will differ, and "
            f"there are {len(present)}"
        )
    return numbers
