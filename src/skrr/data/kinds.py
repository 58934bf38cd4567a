"""Tell whether a column's cells are numbers, dates or text. Files and frames share this."""

import re
from collections.abc import Mapping
from typing import Any

from skrr.runtime.cells import MISSING_NUMBERS, as_text, is_number
from skrr.runtime.dates import is_date

_JUDGED_VALUES = 2000  # each takes a look in Python, and a majority shows in far fewer
# More different numbers than this are measurements, whatever words lie among them.
_MOST_NUMBERED_LEVELS = 8
LEADING_ZERO = r"\s*0\d+\s*$"


def kind_of(counts: Mapping[Any, int]) -> str:
    """Return "numbers", "dates", "text" or "empty", given how often each value occurs."""
    # Of very many values, the commonest are all judged, and some of the rest stand for the others.
    ordered = sorted(counts, key=counts.__getitem__, reverse=True)
    stride = max(1, len(ordered) // _JUDGED_VALUES)
    judged = {value: counts[value] for value in ordered[:_JUDGED_VALUES]}
    judged |= {value: stride * counts[value] for value in ordered[_JUDGED_VALUES::stride]}
    present = {
        cell: n for cell, n in judged.items() if as_text(cell).lower() not in MISSING_NUMBERS
    }
    if not (cells := sum(present.values())):
        return "empty"
    if 2 * sum(n for cell, n in present.items() if is_date(cell)) > cells:
        return "dates"
    numbers = {cell: n for cell, n in present.items() if is_number(cell)}
    count = sum(numbers.values())
    # A few numbers that recur and a common word, such as 2, 4 and "more", are categories.
    levels = len(numbers) <= min(_MOST_NUMBERED_LEVELS, count - 1) and cells - count > 1
    if 2 * count < cells or (levels and count < 0.9 * cells):
        return "text"
    # Whole numbers with leading zeros are codes, such as postcodes.
    whole = all(as_text(cell).isdigit() for cell in numbers)
    padded = whole and any(re.match(LEADING_ZERO, as_text(cell)) for cell in ordered)
    return "text" if padded else "numbers"
