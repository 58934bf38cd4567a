"""Read the box that a user gives for some or all of a table's columns."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats
from skrr.runtime.inputs import suggestion
from skrr.runtime.schema import Schema


def position_of(column: Any, names: Sequence[str] | None, count: int) -> int:
    """Return the position of a column that is given by its name or its position."""
    names = names or list(map(str, range(count)))
    if str(column) in names:
        return names.index(str(column))
    if isinstance(column, Integral) and 0 <= int(column) < count:
        return int(column)
    raise ValueError(f"there is no column {column!r}{suggestion(str(column), names)}")


def read_bounds(bounds: Any, names: Sequence[str] | None, count: int, schema: Schema) -> Floats:
    """Return each column's low and high end as numbers, and NaN for those that are not given.

    `bounds` is None, a pair or None for each column, or a mapping from some columns to pairs.
    """
    if isinstance(bounds, Mapping):
        given = {position_of(column, names, count): pair for column, pair in bounds.items()}
    elif bounds is None or (hasattr(bounds, "__len__") and len(bounds) == count):
        given = dict(enumerate([] if bounds is None else bounds))
    else:
        raise ValueError(f"bounds must be a pair for each of the {count} columns, or a dict")
    box = np.full((count, 2), np.nan)
    for at, pair in ((at, pair) for at, pair in given.items() if pair is not None):
        label = names[at] if names else at
        if at in schema.categories or at in schema.identifiers:
            raise ValueError(f"column {label!r} holds text, so it takes no bounds")
        if np.shape(pair) == (2,):
            box[at] = schema.to_numbers(np.array(list(pair), dtype=object), at, label)
        if not (np.isfinite(box[at]).all() and box[at, 0] <= box[at, 1]):
            raise ValueError(
                f"the bounds of column {label!r} must be a finite low and high end, not {pair!r}"
            )
    return box
