"""Checks on a training table, with errors that name the column and the row.

scikit-learn takes longer to import than a small table to fit. So it is asked only about input that
is not plainly sound, which it converts, or refuses in the words that its users know.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from skrr.data.frames import is_plain, read_columns
from skrr.runtime.arrays import Floats
from skrr.runtime.bounds import position_of
from skrr.runtime.cells import as_number
from skrr.runtime.inputs import (
    as_floats,
    as_table,
    column_names,
    locate_columns,
    refuse_infinite,
    require_finite,
    take_columns,
    unmasked,
)
from skrr.runtime.schema import MOST_COLUMNS, Schema

# float32 is kept as it is, so that the solver can tell what a column's last bits are.
NUMBERS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}
_LARGEST_VALUE = 1e300
_MOST_TURNS = 1e12  # which leave a float four digits for the place within one


def float_array(values: Any, name: str, flat: bool = False, least_rows: int = 1) -> Floats:
    """Return a matrix of floats, or if `flat` perhaps a vector. They need not be finite."""
    is_floats = type(values) is np.ndarray and values.dtype in NUMBERS["dtype"]
    if is_floats and values.ndim in (2 - flat, 2) and values.size and len(values) >= least_rows:
        return values
    from sklearn.utils import check_array

    return check_array(
        unmasked(values),
        ensure_2d=not flat,
        ensure_min_samples=least_rows,
        input_name=name,
        **NUMBERS,
    )


def check_targets(y: Any) -> tuple[Floats, bool]:
    """Return finite targets with a column for each, and whether they were one-dimensional."""
    names = target_names(y)
    require_numeric_columns(y)
    y = float_array(y, "y", flat=True)
    columns = y.reshape(len(y), -1)
    require_finite(columns, names or range(columns.shape[1]), "target")
    _refuse_extreme(columns, names, "target")
    return columns, y.ndim == 1


def check_table(X: Any, least_rows: int = 1) -> tuple[Floats, Schema]:
    """Return a training table as numbers, which may be NaN, and what they stand for."""
    names = column_names(X)
    if (width := np.prod(getattr(X, "shape", ())[1:])) > MOST_COLUMNS:
        raise ValueError(f"X has {width:,} columns, and the limit is {MOST_COLUMNS:,}")
    if names is not None:
        locate_columns(names, names)  # refuses a repeated name
    elif not sparse.issparse(X):
        X = as_table(X)
    numbers, schema = (X, Schema()) if is_plain(X) else read_columns(X, names or range(X.shape[1]))
    numbers = float_array(numbers, "X", least_rows=least_rows)
    _refuse_extreme(numbers, names, "column")
    gaps = np.flatnonzero(np.isnan(numbers.min(axis=0)))
    return numbers, replace(schema, gaps=tuple(gaps.tolist()))


def _refuse_extreme(values: Floats, names: tuple[str, ...] | None, what: str) -> None:
    """Refuse infinite and huge values. The slow search for the column waits until one shows."""
    ends = np.array([np.fmin.reduce(values, None), np.fmax.reduce(values, None)], np.float64)
    if (np.abs(ends) > _LARGEST_VALUE).any():
        labels = names or range(values.shape[1])
        refuse_infinite(values, labels)
        label = labels[int((np.abs(values) > _LARGEST_VALUE).any(axis=0).argmax())]
        raise ValueError(f"{what} {label!r} has a value beyond {_LARGEST_VALUE:g}")


def check_periods(periodic: Any, names: Any, X: Floats, schema: Schema) -> dict[int, float]:
    """Return the period of each column that wraps, by its position."""
    if not (periodic is None or isinstance(periodic, Mapping)):
        raise ValueError(f"periodic must be a dict such as {{'angle': 360}}, not {periodic!r}")
    periods = {}
    for column, given in (periodic or {}).items():
        at = position_of(column, names, X.shape[1])
        if at in schema.categories or at in schema.identifiers:
            raise ValueError(f"column {column!r} holds text, so it cannot be periodic")
        periods[at] = period = as_number(given) if isinstance(given, Real | timedelta) else np.nan
        if not 0 < period < np.inf:
            raise ValueError(f"the period of {column!r} must be a positive number, not {given!r}")
        if np.fmax.reduce(np.abs(X[:, at])) / _MOST_TURNS > period:
            raise ValueError(f"the period of {column!r} is lost in the rounding of its values")
    return periods


def target_names(y: Any) -> tuple[str, ...] | None:
    """Return the names of a frame's columns or of a series."""
    name = getattr(y, "name", None)
    return column_names(y) or (None if name in (None, "") else (str(name),))


def generator(random_state: Any) -> np.random.Generator:
    """Turn scikit-learn's `random_state` into the generator that solvers take."""
    if isinstance(random_state, Integral):
        state = np.random.RandomState(int(random_state))
    else:
        from sklearn.utils import check_random_state

        state = check_random_state(random_state)
    return np.random.default_rng(state.randint(2**31 - 1))


def require_numeric_columns(table: Any) -> None:
    """Name a frame's first column of text or dates, which scikit-learn's error would not."""
    if not (names := column_names(table)) or not hasattr(table, "dtypes"):
        return
    for position, (name, dtype) in enumerate(zip(names, table.dtypes, strict=True)):
        is_numeric = dtype.is_numeric() if hasattr(dtype, "is_numeric") else dtype.kind in "fiub"
        if not is_numeric:
            as_floats(np.asarray(take_columns(table, [position])), [name])


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = float_array(sample_weight, "sample_weight", flat=True).astype(np.float64, copy=False)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows")
    require_finite(weights[:, None], ["sample_weight"], "the argument")
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative in row {np.argmax(weights < 0)} (from 0)")
    return weights
