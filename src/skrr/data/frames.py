"""Tell what each column of a training table holds: numbers, dates, categories or identifiers."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from skrr.data.kinds import kind_of
from skrr.runtime.arrays import Floats
from skrr.runtime.cells import as_text, find_decimal_mark, is_missing
from skrr.runtime.dates import find_date_order
from skrr.runtime.inputs import column_of, column_values
from skrr.runtime.schema import Schema

MOST_CATEGORIES = 100_000
_LEAST_ROWS_FOR_IDENTIFIERS = 10  # in fewer rows, real categories may not repeat either
# Among values that are mostly seen once, one with this share of the rows, and so many, is common.
_COMMON_SHARE, _COMMON_COUNT = 0.02, 5
_DESCRIBED_ROWS = 2000


def is_plain(X: Any) -> bool:
    """Tell whether scikit-learn can take the table as it is, or else should refuse it."""
    if not hasattr(X, "columns"):
        return X.dtype.kind not in "OUSMm" or X.ndim != 2
    dtypes = getattr(X, "dtypes", [None])
    return all(isinstance(dtype, np.dtype) and dtype.kind in "fiubc" for dtype in dtypes)


def read_columns(table: Any, labels: Sequence[object]) -> tuple[Floats, Schema]:
    """Return an array or a frame as numbers, and what they stand for."""
    columns = [column_of(table, position) for position in range(len(labels))]
    values = list(map(column_values, columns))
    categories, dates, identifiers, spelled = {}, {}, [], []
    for position, label in enumerate(labels):
        declared = _is_declared_category(columns[position])
        counts = (
            _count(values[position]) if declared or values[position].dtype.kind in "OUS" else {}
        )
        kind = "text" if declared else kind_of(counts)
        if kind == "dates" or (values[position].dtype.kind == "M" and not declared):
            dates[position] = find_date_order(counts)
        elif kind == "numbers":
            spelled.append(cell for cell in counts if isinstance(cell, str))
        elif kind == "text" and (levels := _levels(counts, label)) is not None:
            categories[position] = levels
        elif kind == "text":
            identifiers.append(position)
    schema = Schema(categories, dates, tuple(identifiers), decimal=find_decimal_mark(spelled))
    numbers = np.empty((len(table), len(labels)), order="F")
    for position, label in enumerate(labels):
        numbers[:, position] = schema.to_numbers(values[position], position, label)
    return numbers, schema


def describe_columns(numbers: Floats, schema: Schema) -> Floats:
    """Return the low, typical and high value of each column, as three rows."""
    ordered = np.sort(numbers[:: max(1, len(numbers) // _DESCRIBED_ROWS)], axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
    places = np.rint(np.outer([0.01, 0.5, 0.99], last)).astype(np.intp)
    marginals = np.take_along_axis(ordered, places, axis=0).astype(np.float64)
    for position in schema.categories:
        codes, counts = np.unique(ordered[:, position], return_counts=True)
        marginals[1, position] = codes[counts.argmax()]
    return marginals


def _is_declared_category(column: Any) -> bool:
    dtype = str(column.dtype if hasattr(column, "dtype") else column.type).lower()
    return dtype.startswith(("categor", "enum", "dictionary"))


def _count(values: Any) -> dict[Any, int]:
    try:
        return {cell: n for cell, n in Counter(values.tolist()).items() if not is_missing(cell)}
    except TypeError:
        return {}  # the conversion to numbers names the fault


def _levels(counts: dict[Any, int], label: object) -> tuple[str, ...] | None:
    """Return the categories to list, or None for an identifier."""
    texts: Counter[str] = Counter()
    for value, count in counts.items():
        texts[as_text(value)] += count
    del texts[""]
    # A value that is seen once can teach nothing, and may well be private.
    levels, rows = sorted(text for text, count in texts.items() if count > 1), texts.total()
    if 2 * (len(texts) - len(levels)) > rows >= _LEAST_ROWS_FOR_IDENTIFIERS:
        least = max(_COMMON_COUNT, _COMMON_SHARE * rows)
        return tuple(text for text in levels if texts[text] >= least) or None
    if len(levels) > MOST_CATEGORIES:
        raise ValueError(
            f"column {label!r} has {len(levels):,} categories, and the limit is "
            f"{MOST_CATEGORIES:,}; leave it out, or give it as the groups"
        )
    return tuple(levels)
