"""One cell as text, as a number or as a gap, however it is written. Files and frames share this."""

import datetime
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

# Text that stands for a missing value, in any letter case. The second set does only among numbers.
MISSING_WORDS = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"])
MISSING_NUMBERS = MISSING_WORDS | {"-", "--", ".", "none"}
# What a spreadsheet shows where a formula has failed. #N/A is its way to mark a gap.
FORMULA_ERROR = r"^(#[^\sa-z!?#]+[!?]|Err:\d{3})$"
TRUTHS = {"true": 1.0, "false": 0.0}

_OTHER_MARK = {".": ",", ",": "."}
_SPACES = " '\u2019\xa0\u202f"  # which may group thousands too
_SIGN = "[ \xa0]?[$€£¥%][ \xa0]?"
_ORNAMENTS = re.compile(rf"^([+-]?){_SIGN}|{_SIGN}$")
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?((([1-9]\d{{0,2}}([{other}{_SPACES}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"(e[+-]?\d+)?|inf|infinity)"
    )
    for mark, other in _OTHER_MARK.items()
}
_PLAIN = {mark: str.maketrans(mark, ".", other + _SPACES) for mark, other in _OTHER_MARK.items()}
_VOTERS = 200  # columns, and cells in each: enough to outvote a stray column, and quick


class AmbiguousError(ValueError):
    """A cell could be read in two ways, and nothing shows which is meant."""


def is_missing(value: Any) -> bool:
    # pandas' own missing value is neither equal nor unequal to itself.
    return value is None or not isinstance(same := value == value, bool | np.bool_) or not same


def as_text(value: Any) -> str:
    """Return the text by which a category is known, the same for 2 and 2.0."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    # These look the same: an accent in its letter or after it, and a space that may break or not.
    return unicodedata.normalize("NFC", str(value).strip().replace("\xa0", " "))


def is_number(value: Any) -> bool:
    """Tell whether a cell is a number under either decimal mark."""
    if isinstance(value, str | bytes):
        return bool(_readings(as_text(value)))
    return isinstance(value, datetime.time | datetime.timedelta) or hasattr(value, "__float__")


def as_number(value: Any, decimal: str | None = None, doubtful: str = ",") -> float:
    """Return a cell's number. With no `decimal`, a `doubtful` mark must show what it is."""
    if not isinstance(value, str | bytes):
        if isinstance(value, datetime.time):
            return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
        if is_missing(value):
            return np.nan
        return value.total_seconds() if isinstance(value, datetime.timedelta) else float(value)
    text = as_text(value)
    if text.lower() in MISSING_NUMBERS:
        return np.nan
    readings = _readings(text, decimal or ".,")
    decimal = decimal or _shown_mark(text, readings)
    if decimal is None and readings and any(mark in text for mark in doubtful):
        raise AmbiguousError(f"nothing tells whether {text} has a decimal mark or a thousands mark")
    if not readings:
        raise ValueError(text)
    return readings[decimal or "."]


def find_decimal_mark(columns: Iterable[Iterable[str]]) -> str | None:
    """Tell from a table's text whether it writes 1.5 or 1,5; None if nothing shows it."""

    def votes(cells: Iterable[str]) -> list[str]:
        marks = (_shown_mark(cell, _readings(cell.strip())) for cell in cells)
        return list(islice(filter(None, marks), _VOTERS))

    voting = islice(filter(None, map(votes, columns)), _VOTERS)
    count = Counter(mark for marks in voting for mark in marks)
    return max(_OTHER_MARK, key=count.__getitem__) if count else None


def _readings(text: str, marks: str = ".,") -> dict[str, float]:
    """Return the number that text spells under each decimal mark that suits it."""
    bare = text.lower().replace("\u2212", "-")
    if bare[:1] == "(" and bare[-1] == ")":  # as accountants write a loss
        bare = "-" + bare[1:-1]
    bare, unit = _ORNAMENTS.sub(r"\1", bare), 100 if "%" in text else 1
    if bare in TRUTHS:
        return dict.fromkeys(marks, TRUTHS[bare])
    if clock := _CLOCK.fullmatch(bare):
        return dict.fromkeys(
            marks, 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3] or 0)
        )
    suited = (mark for mark in marks if _NUMBER[mark].fullmatch(bare))
    return {mark: float(bare.translate(_PLAIN[mark])) / unit for mark in suited}


def _shown_mark(text: str, readings: dict[str, float]) -> str | None:
    if len(readings) == 1:
        return next(iter(readings))
    # These currencies are written with a decimal point.
    return "." if readings and "," in text and any(sign in text for sign in "$£¥") else None
