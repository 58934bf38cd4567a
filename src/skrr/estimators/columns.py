"""Tell what each column of a training table holds: numbers, dates, categories or identifiers."""

import datetime
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from skrr.model.arrays import Floats
from skrr.model.inputs import column_of, column_values
from skrr.model.schema import MISSING_NUMBERS, Schema, are_numbers, as_number, as_text, is_missing

MOST_CATEGORIES = 100_000
_LEAST_ROWS_FOR_IDENTIFIERS = 10
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:.*)?")
_DESCRIBED_ROWS, _JUDGED_VALUES = 2000, 5000


def is_plain(X: Any) -> bool:
    """Tell whether scikit-learn can take the table as it is, or else should refuse it."""
    if not hasattr(X, "columns"):
        return X.dtype.kind not in "OUSMm" or X.ndim != 2
    dtypes = getattr(X, "dtypes", [None])
    return all(isinstance(dtype, np.dtype) and dtype.kind in "fiubc" for dtype in dtypes)


def read_columns(table: Any, labels: Sequence[object]) -> tuple[Floats, Schema]:
    """Return an array or a frame as numbers, and what they stand for."""
    numbers = np.empty((len(table), len(labels)), order="F")
    kinds: dict[str, list[int]] = {"number": [], "date": [], "identifier": []}
    categories: dict[int, tuple[str, ...]] = {}
    for position, label in enumerate(labels):
        column = column_of(table, position)
        values = column_values(column)
        kind = _kind(values, _is_declared_category(column), label)
        if isinstance(kind, str):
            kinds[kind].append(position)
        else:
            categories[position] = kind
        own = Schema(
            {} if isinstance(kind, str) else {position: kind},
            dates=(position,) * (kind == "date"),
            identifiers=(position,) * (kind == "identifier"),
        )
        numbers[:, position] = own.to_numbers(values, position, label)
    return numbers, Schema(categories, tuple(kinds["date"]), tuple(kinds["identifier"]))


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


def _kind(values: Any, declared: bool, label: object) -> str | tuple[str, ...]:
    """Return "number", "date" or "identifier", or else the categories to list."""
    if values.dtype.kind not in "OUS" and not declared:
        return "date" if values.dtype.kind == "M" else "number"
    try:
        counts = {
            value: n for value, n in Counter(values.tolist()).items() if not is_missing(value)
        }
    except TypeError:
        return "number"  # whose conversion names the fault
    if not declared and (spelled := _spelled_kind(counts)):
        return spelled
    texts: Counter[str] = Counter()
    for value, count in counts.items():
        texts[as_text(value)] += count
    del texts[""]
    # A value that is seen once can teach nothing, and may well be private.
    levels = sorted(text for text, count in texts.items() if count > 1)
    if 2 * (len(texts) - len(levels)) > texts.total() >= _LEAST_ROWS_FOR_IDENTIFIERS:
        return "identifier"
    if len(levels) > MOST_CATEGORIES:
        raise ValueError(
            f"column {label!r} has {len(levels):,} categories, and the limit is "
            f"{MOST_CATEGORIES:,}; leave it out, or give it as the groups"
        )
    return tuple(levels)


def _spelled_kind(counts: dict[Any, int]) -> str | None:
    """Return "date" or "number" if most of the values, which are counted, spell one."""
    # Of very many values, the commonest are all judged, and some of the rest stand for the others.
    ordered = sorted(counts, key=counts.__getitem__, reverse=True)
    stride = max(1, len(ordered) // _JUDGED_VALUES)
    judged = {value: counts[value] for value in ordered[:_JUDGED_VALUES]}
    judged |= {value: stride * counts[value] for value in ordered[_JUDGED_VALUES::stride]}
    present = {
        value: n for value, n in judged.items() if as_text(value).lower() not in MISSING_NUMBERS
    }
    if 2 * sum(n for value, n in present.items() if _is_date(value)) > sum(present.values()):
        return "date"
    numbers = [n for value, n in present.items() if _is_number(value)]
    return "number" if are_numbers(sum(numbers), len(numbers), sum(present.values())) else None


def _is_date(value: Any) -> bool:
    if isinstance(value, str):
        return bool(_ISO_DATE.fullmatch(value.strip()))
    return isinstance(value, datetime.date | np.datetime64)


def _is_number(value: Any) -> bool:
    try:
        as_number(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return True
