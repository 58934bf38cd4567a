"""How each of a table's columns becomes numbers. Errors name the column and the row.

A category becomes its place in a list, or -1 if it is not listed. A date becomes the seconds since
1970 began, in UTC. A missing value becomes NaN.
"""

import datetime
import unicodedata
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from skrr.model.arrays import Floats, Indices

UNLISTED = -1.0
MOST_COLUMNS = 200_000
MOST_CELLS = 500_000_000  # of a table that must be held whole, zeros included
# Text that stands for a missing value, in any letter case. The second set does only among numbers.
MISSING_WORDS = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"])
MISSING_NUMBERS = MISSING_WORDS | {"-", "--", ".", "none"}
_MOST_NUMBERED_LEVELS = 8
TRUTHS = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True, eq=False)
class Schema:
    """Columns by position. Those that are not named here hold numbers."""

    categories: dict[int, tuple[str, ...]] = field(default_factory=dict)
    dates: tuple[int, ...] = ()
    identifiers: tuple[int, ...] = ()  # text that hardly repeats, which no model uses

    def only(self, used: Collection[int]) -> "Schema":
        """Forget the categories of columns that a model does not use."""
        categories = {at: each if at in used else () for at, each in self.categories.items()}
        return Schema(categories, self.dates, self.identifiers)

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
        return _each_distinct(column, as_seconds if is_date else as_number, label, first_row)

    @cached_property
    def _coders(self) -> dict[int, "_Coder"]:
        return {position: _Coder(levels) for position, levels in self.categories.items()}


def number_among(classes: Any, labels: Any) -> Indices:
    """Return each label's place among the classes, matched as categories are; -1 if it has none."""
    numbers = _each_distinct(labels, _Coder(tuple(map(as_text, classes.tolist()))), "target", 0)
    return np.nan_to_num(numbers, nan=UNLISTED).astype(np.intp)


def are_numbers(numbers: int, distinct: int, cells: int) -> bool:
    """Tell from how many cells are numbers whether any words among them are strays.

    A few numbers and a common word, such as 2, 4 and "more", are categories.
    """
    return 2 * numbers >= cells and (distinct > _MOST_NUMBERED_LEVELS or numbers >= 0.9 * cells)


def is_missing(value: Any) -> bool:
    # pandas' own missing value is neither equal nor unequal to itself.
    return value is None or not isinstance(same := value == value, bool | np.bool_) or not same


def as_text(value: Any) -> str:
    """Return the text by which a category is known, the same for 2 and 2.0."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    # An accent may be part of its letter or follow it, and the two look the same.
    return unicodedata.normalize("NFC", str(value).strip())


def as_number(value: Any) -> float:
    if isinstance(value, str | bytes):
        word = as_text(value).lower()
        if "_" in word:  # Python would read the code 1_2 as 12
            raise ValueError(word)
        return np.nan if word in MISSING_NUMBERS else float(TRUTHS.get(word, word))
    if is_missing(value):
        return np.nan
    if isinstance(value, datetime.time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    return value.total_seconds() if isinstance(value, datetime.timedelta) else float(value)


def as_seconds(value: Any) -> float:
    if is_missing(value) or (isinstance(value, str) and value.strip().lower() in MISSING_NUMBERS):
        return np.nan
    if isinstance(value, Real):
        raise ValueError(value)
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.fromisoformat(as_text(value))
    return float(value.replace(tzinfo=value.tzinfo or datetime.UTC).timestamp())


class _Coder:
    """Finds a category exactly, or else in another letter case or spelling of the same number."""

    def __init__(self, levels: tuple[str, ...]) -> None:
        self._exact = {level: float(code) for code, level in enumerate(levels)}
        self._loose = {_loosened(level): code for level, code in reversed(self._exact.items())}

    def __call__(self, value: Any) -> float:
        if is_missing(value):
            return np.nan
        if (text := as_text(value)) in self._exact:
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
    column: Any, convert: Callable[[Any], float], label: object, first_row: int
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
        except (TypeError, ValueError, OverflowError) as error:
            row = first_row + next(at for at, each in enumerate(values) if each is value)
            wanted = "a date, such as 2024-01-31" if convert is as_seconds else "a number"
            raise ValueError(
                f"column {label!r} holds {str(value)[:40]!r} in row {row} (from 0), not {wanted}"
            ) from error
    return np.fromiter(map(numbers.__getitem__, values), np.float64, len(values))
