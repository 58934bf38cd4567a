"""Checks on the arrays and frames that users pass in. Errors name the column and the row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from skrr.model.arrays import Floats

_CHUNK_CELLS = 2**17


def column_names(table: Any) -> tuple[str, ...] | None:
    """Return the names of a data frame's columns, or None for anything else."""
    if not hasattr(table, "columns"):
        return None
    return tuple(str(name) for name in getattr(table, "column_names", table.columns))


def locate_columns(wanted: Sequence[str], present: Sequence[str]) -> list[int]:
    """Return the position in `present` of each wanted name."""
    counts = Counter(present)
    if missing := [name for name in wanted if not counts[name]]:
        listed = ", ".join(map(repr, missing[:5])) + (", ..." if len(missing) > 5 else "")
        raise ValueError(f"the table lacks columns that the model needs: {listed}")
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise ValueError(f"the table has more than one column named {repeated[0]!r}")
    positions = {name: position for position, name in enumerate(present)}
    return [positions[name] for name in wanted]


def take_columns(frame: Any, positions: Sequence[int]) -> Any:
    """Return some columns of a pandas, polars or Arrow frame."""
    if hasattr(frame, "iloc"):
        return frame.iloc[:, list(positions)]
    names = column_names(frame) or ()
    return frame.select([names[position] for position in positions])


def to_numpy(table: Any) -> Any:
    """Return an array or a frame as an array, in which pandas' own missing value is NaN."""
    values = np.asarray(table)
    if values.dtype == object and hasattr(table, "isna"):
        return np.where(table.isna(), np.nan, values)
    return values


def as_floats(values: Any, labels: Sequence[object]) -> Floats:
    """Convert a two-dimensional array to float64, naming the first column that is not numeric."""
    if values.dtype.kind in "fiub":
        return np.asarray(values, dtype=np.float64)
    floats = np.empty(values.shape)
    for position, label in enumerate(labels):
        column = values[:, position]
        if column.dtype.kind in "cmM":
            raise ValueError(f"column {label!r} holds {column.dtype} values, not real numbers")
        try:
            floats[:, position] = column
        except (TypeError, ValueError) as error:
            raise ValueError(f"column {label!r} holds values that are not numbers") from error
    return floats


def require_finite(values: Floats, labels: Sequence[object], what: str, first_row: int = 0) -> None:
    """Raise an error that names the first missing or infinite value, if there is one."""
    finite = np.isfinite(values)
    if finite.all():
        return
    row, column = np.argwhere(~finite)[0]
    fault = "a missing value (NaN)" if np.isnan(values[row, column]) else "an infinite value"
    raise ValueError(f"{what} {labels[column]!r} has {fault} in row {first_row + row} (from 0)")


def finite_blocks(
    table: Any, positions: Any, labels: Sequence[object], step: int
) -> Iterator[tuple[slice, Floats]]:
    """Yield some columns of an array or a frame as float64, `step` rows at a time."""
    # Each slice of a frame has a fixed cost, so several steps' rows are taken at once.
    stride = step * max(1, _CHUNK_CELLS // step // max(len(positions), 1))
    for first in range(0, len(table), stride):
        if isinstance(table, np.ndarray):
            chunk = table[first : first + stride, positions]
        elif len(positions):
            distinct, repeats = np.unique(positions, return_inverse=True)
            chunk = to_numpy(take_columns(table[first : first + stride], distinct))[:, repeats]
        else:
            chunk = np.empty((min(stride, len(table) - first), 0))
        values = np.ascontiguousarray(as_floats(chunk, labels))
        require_finite(values, labels, "column", first)
        for start in range(0, len(values), step):
            yield slice(first + start, first + start + step), values[start : start + step]
