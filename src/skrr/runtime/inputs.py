"""Checks on the arrays and frames that users pass in. Errors name the column and the row."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.numpy_ops import columns_of
from skrr.runtime.schema import Schema

_CHUNK_CELLS = 2**18


def column_names(table: Any) -> tuple[str, ...] | None:
    """Return the names of a data frame's columns, or None for anything else."""
    if not hasattr(type(table), "columns"):
        return None
    names = table.column_names if hasattr(type(table), "column_names") else table.columns
    return tuple(map(str, names.tolist() if hasattr(names, "tolist") else names))


def locate_columns(wanted: Sequence[str], present: Sequence[str]) -> list[int]:
    """Return the position in `present` of each wanted name."""
    counts = Counter(present)
    if missing := [name for name in wanted if not counts[name]]:
        names, hint = listed(list(map(repr, missing))), suggestion(missing[0], present)
        raise ValueError(f"the table lacks columns that the model needs: {names}{hint}")
    if repeated := [name for name in wanted if counts[name] > 1]:
        raise ValueError(f"the table has more than one column named {repeated[0]!r}")
    positions = {name: position for position, name in enumerate(present)}
    return [positions[name] for name in wanted]


def suggestion(name: str, present: Sequence[str]) -> str:
    """Return the end of a message that offers the nearest name, if any is near."""
    import difflib

    close = difflib.get_close_matches(name, present, n=1)
    close = close or [own for own in present if name.casefold() in own.casefold()]
    return f"; did you mean {close[0]!r}?" if close else ""


def take_columns(frame: Any, positions: Sequence[int]) -> Any:
    """Return some columns of a pandas, polars or Arrow frame."""
    if hasattr(frame, "iloc"):
        return frame.iloc[:, list(positions)]
    names = column_names(frame) or ()
    return frame.select([names[position] for position in positions])


def take_rows(table: Any, rows: Any) -> Any:
    """Return some rows of an array, a series or a frame, in its own library."""
    is_arrow = hasattr(type(table), "column_names")
    return table.take(rows) if is_arrow else getattr(table, "iloc", table)[rows]


def unmasked(values: Any) -> Any:
    """Make a masked array's masked cells missing values. Return anything else as it is."""
    if not (isinstance(values, np.ndarray) and hasattr(values, "mask")):
        return values
    data, kind = np.asarray(values), values.dtype.kind
    if not np.any(values.mask):
        return data
    gap = data.dtype.type("NaT") if kind in "mM" else np.nan if kind in "fiubc" else None
    return np.where(values.mask, gap, data)  # type: ignore[arg-type]


def to_numpy(table: Any) -> Any:
    """Return an array or a frame as an array, in which pandas' own missing value is NaN."""
    values = np.asarray(unmasked(table))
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
    row, column = np.argwhere(~finite)[0].tolist()
    fault = "a missing value (NaN)" if np.isnan(values[row, column]) else "an infinite value"
    raise ValueError(f"{what} {labels[column]!r} has {fault} in row {first_row + row} (from 0)")


def refuse_infinite(values: Floats, labels: Sequence[object], first_row: int = 0) -> None:
    """Raise an error that names the first infinite value, if there is one."""
    if (infinite := np.isinf(values)).any():
        require_finite(np.where(infinite, values, 0), labels, "column", first_row)


def column_of(table: Any, position: int) -> Any:
    """Return one column of an array or a frame, in its own library."""
    if isinstance(table, np.ndarray):
        return table[:, position]
    if hasattr(table, "iloc"):
        return table.iloc[:, position]
    return table.to_series(position) if hasattr(table, "to_series") else table.column(position)


def column_values(column: Any, rows: slice | None = None) -> Any:
    """Return some rows of a column as a NumPy array."""
    part = column if rows is None else getattr(column, "iloc", column)[rows]
    if hasattr(getattr(part, "type", None), "index_type"):  # Arrow's categories
        part = part.cast(part.type.value_type)
    return np.asarray(part)


def as_table(X: Any) -> Any:
    """Return a frame as it is, and anything else as an array whose numbers stay numbers."""
    if type(X) is np.ndarray or hasattr(type(X), "columns"):
        return X
    table = np.asarray(X := unmasked(X))
    return table if table.dtype.kind not in "US" or table is X else np.array(X, dtype=object)


def number_reader(
    table: Any,
    positions: Indices,
    source: Indices,
    labels: Callable[[Indices], Sequence[object]],
    schema: Schema,
    step: int,
) -> Callable[[int], Floats]:
    """Return a function that gives `step` rows of some columns as float64, from a row on.

    The columns are at `positions` in this table, and were at `source` in the training table.
    """
    is_array = isinstance(table, np.ndarray)
    if is_array and table.dtype.kind in "fiub" and schema.is_numeric:
        return lambda start: columns_of(table[start : start + step], positions)
    owns, names = source.tolist(), labels(source)
    columns = _distinct_columns(table, positions.tolist())
    # Each slice of a frame has a fixed cost, so several steps' rows are converted at once.
    stride = step * max(1, _CHUNK_CELLS // step // max(len(columns), 1))

    @lru_cache(maxsize=1)
    def chunk(first: int) -> list[Floats]:
        rows = slice(first, first + stride) if len(table) > stride else None
        found: dict[int, Floats] = {}
        for at, own, name in zip(positions.tolist(), owns, names, strict=True):
            if at not in found:
                found[at] = schema.to_numbers(column_values(columns[at], rows), own, name, first)
        return [found[at] for at in positions.tolist()]

    def read(start: int) -> Floats:
        offset = start % stride
        values = np.empty((len(owns), min(step, len(table) - start)))
        for row, column in zip(values, chunk(start - offset), strict=True):
            row[:] = column[offset : offset + step]
        return values.T

    return read


def _distinct_columns(table: Any, positions: list[int]) -> dict[int, Any]:
    # One array of all its numbers is much quicker to get from a small frame than each column.
    if hasattr(type(table), "dtypes") and len(table) * table.shape[1] <= _CHUNK_CELLS:
        dtypes = table.dtypes.tolist() if hasattr(type(table), "iloc") else table.dtypes
        if all(_is_float(own) for own in set(dtypes)):
            table = table.to_numpy()
    return {at: column_of(table, at) for at in set(positions)}


def _is_float(dtype: Any) -> bool:
    """Of NumPy or of polars. pandas' own floats may hold a missing value that is not NaN."""
    return dtype.kind == "f" if isinstance(dtype, np.dtype) else getattr(dtype, "is_float", bool)()


def listed(items: Sequence[str], most: int = 8) -> str:
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest} more" if rest > 0 else "")


def printable(name: object) -> str:
    """Return a name as it is, unless it holds characters that a terminal would act on."""
    return str(name) if str(name).isprintable() else ascii(str(name))
