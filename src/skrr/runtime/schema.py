"""How each of a table's columns becomes numbers. Errors name the column and the row.

A category becomes its place in a list, or -1 if it is not listed. A date becomes the seconds since
1970 began, in UTC. A missing value becomes NaN.
"""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.cells import MISSING_WORDS, AmbiguousError, as_number, as_text, is_missing
from skrr.runtime.dates import as_seconds

UNLISTED = -1.0
MOST_COLUMNS = 200_000
MOST_CELLS = 500_000_000  # of a table that must be held whole, zeros included


@dataclass(frozen=True, eq=False)
class Schema:
    """Columns by position. Those that are not named here hold numbers."""

    categories: dict[int, tuple[str, ...]] = field(default_factory=dict)
    dates: dict[int, str | None] = field(default_factory=dict)  # with their order, if it showed
    identifiers: tuple[int, ...] = ()  # text that hardly repeats, which no model uses
    gaps: tuple[int, ...] = ()  # columns that had missing values in training
    decimal: str | None = None  # the decimal mark in text, if it showed
    whole: tuple[int, ...] = ()  # columns of many different whole numbers, such as counts
    periods: dict[int, float] = field(default_factory=dict)  # of columns that a fit is to wrap

    @property
    def is_numeric(self) -> bool:
        return not (self.categories or self.dates)

    def only(self, used: Collection[int]) -> "Schema":
        """Forget the categories of columns that a model does not use."""
        categories = {at: each if at in used else () for at, each in self.categories.items()}
        gaps, whole = (tuple(at for at in own if at in used) for own in (self.gaps, self.whole))
        return replace(self, categories=categories, gaps=gaps, whole=whole)

    def to_numbers(self, column: Any, position: int, label: object, first_row: int = 0) -> Floats:
        """Convert a one-dimensional NumPy array."""
        kind = column.dtype.kind
        if position in self.identifiers or self.categories.get(position) == ():
            return np.full(len(column), UNLISTED)
        if position in self.categories:
            return _each_distinct(column, self._coders[position], label, first_row)
        is_date = position in self.dates
        if kind == ("M" if is_date else "m"):
            start = column.dtype.type(0, "us")
            return (column.astype(start.dtype) - start) / np.timedelta64(1, "s")
        if kind in "fiub" and not is_date:
            return np.asarray(column, dtype=np.float64)
        if kind in "cmMV":
            wanted = "dates" if is_date else "real numbers"
            raise ValueError(f"column {label!r} holds {column.dtype} values, not {wanted}")
        if is_date:
            convert = partial(as_seconds, order=self.dates[position])
            return _each_distinct(column, convert, label, first_row, "a date, such as 2024-01-31")
        return _each_distinct(column, partial(as_number, decimal=self.decimal), label, first_row)

    @cached_property
    def _coders(self) -> dict[int, "_Coder"]:
        return {position: _Coder(levels) for position, levels in self.categories.items()}


def number_among(classes: Any, labels: Any) -> Indices:
    """Return each label's place among the classes, matched as categories are; -1 if it has none."""
    numbers = _each_distinct(labels, _Coder(tuple(map(as_text, classes.tolist()))), "target", 0)
    return np.nan_to_num(numbers, nan=UNLISTED).astype(np.intp)


class _Coder:
    """Finds a category exactly, or else in another letter case or spelling of the same number."""

    def __init__(self, levels: tuple[str, ...]) -> None:
        self._exact = {level: float(code) for code, level in enumerate(levels)}
        self._loose = {_loosened(as_text(own)): code for own, code in reversed(self._exact.items())}

    def __call__(self, value: Any) -> float:
        if is_missing(value):
            return np.nan
        if (text := value if value in self._exact else as_text(value)) in self._exact:
            return self._exact[text]
        return (
            np.nan if text.lower() in MISSING_WORDS else self._loose.get(_loosened(text), UNLISTED)
        )


def _loosened(text: str) -> Hashable:
    try:
        return float(text.replace(",", ".")) if len(text) < 15 else text.casefold()
    except ValueError:
        return text.casefold()


def _each_distinct(
    column: Any,
    convert: Callable[[Any], float],
    label: object,
    first_row: int,
    wanted: str = "a number",
) -> Floats:
    values = column.tolist()
    try:
        numbers: dict[Any, float] = dict.fromkeys(values, np.nan)
    except TypeError as error:
        raise TypeError(
            f"column {label!r}: each argument must be a string, a date or a number ({error})"
        ) from error
    for value in numbers:
        try:
            numbers[value] = convert(value)
        except AmbiguousError as error:
            raise ValueError(f"column {label!r}: {error}; convert the column first") from error
        except (TypeError, ValueError, OverflowError) as error:
            row = first_row + next(at for at, each in enumerate(values) if each is value)
            raise ValueError(
                f"column {label!r} holds {str(value)[:40]!r} in row {row} (from 0), not {wanted}"
            ) from error
    return np.fromiter(map(numbers.__getitem__, values), np.float64, len(values))
