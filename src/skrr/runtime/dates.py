"""Cells as times. A date that could be read two ways is never guessed."""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from skrr.runtime.cells import MISSING_NUMBERS, AmbiguousError, as_text, is_missing

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = (
    r"(?:[ t,]+(?P<time>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)? ?"
    r"(?P<zone>z|utc|[+-]\d\d(?::?\d\d)?)?)?"
)
_DATE = re.compile(
    rf"(?:[a-z]+day,? )?(?P<first>\d{{4}}|\d{{1,2}}|{_MONTH})[-/. ]+(?P<second>\d{{1,2}}|{_MONTH})"
    rf"[-/., ]+(?P<third>\d{{4}}|\d{{1,2}}){_TIME}"
)
# Three short numbers with dots or spaces between them are more likely a version or a size.
_NO_DATE = re.compile(r"\d{1,2}[-/. ]+\d{1,2}[-/. ]+\d|\d+ +\d+ +\d+|\d\.\d+\.\d\d")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
ORDERS = {"dmy": (2, 1, 0), "mdy": (2, 0, 1), "ymd": (0, 1, 2)}  # places of year, month and day
_FIRST_SHORT_YEAR = 69  # as in POSIX, 69 is 1969 and 68 is 2068


def is_date(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, datetime.date | np.datetime64)
    text = value.strip().lower()
    return bool(_DATE.fullmatch(text)) and not _NO_DATE.fullmatch(text)


def as_seconds(value: Any, order: str | None = None) -> float:
    """Return the seconds since 1970 began. A time without a zone is in UTC."""
    if is_missing(value) or (isinstance(value, str) and value.strip().lower() in MISSING_NUMBERS):
        return np.nan
    if isinstance(value, Real):
        raise ValueError(value)
    if not isinstance(value, datetime.datetime):
        value = _parse(as_text(value), order)
    return float(value.replace(tzinfo=value.tzinfo or datetime.UTC).timestamp())


def find_date_order(cells: Iterable[Any]) -> str | None:
    """Tell whether a column has the day or the month first; None if nothing shows it."""
    lead = 0
    for cell in cells:
        match = _DATE.fullmatch(cell.strip().lower()) if isinstance(cell, str) else None
        if match and len(match["first"]) < 3:
            lead += (_read(match, "dmy") is not None) - (_read(match, "mdy") is not None)
    return None if not lead else "dmy" if lead > 0 else "mdy"


def _parse(text: str, order: str | None) -> datetime.datetime:
    with suppress(ValueError):
        return datetime.datetime.fromisoformat(text)
    match = _DATE.fullmatch(text.lower())
    readings = {_read(match, own) for own in ([order] if order else ["dmy", "mdy"]) if match}
    times = [time for time in readings if time is not None]
    if len(times) > 1:
        raise AmbiguousError(f"nothing tells whether {text} has the day or the month first")
    if not times:
        raise ValueError(text)
    return times[0]


def _read(match: re.Match[str], order: str) -> datetime.datetime | None:
    parts = [match["first"], match["second"], match["third"]]
    if parts[0][0].isalpha():
        order = "mdy"
    elif len(parts[0]) == 4:
        order = "ymd"
    elif parts[1][0].isalpha() and order != "ymd":
        order = "dmy"
    year, month, day = (parts[place] for place in ORDERS[order])
    hours, _, rest = (match["time"] or "0:00").partition(":")
    hour = int(hours) % 12 + 12 * (match["half"] == "pm") if match["half"] else int(hours)
    century = 0 if len(year) == 4 else 1900 if int(year) >= _FIRST_SHORT_YEAR else 2000
    zone = match["zone"] if (match["zone"] or "z")[0] in "+-" else "Z"
    try:
        number = _MONTHS.index(month[:3]) + 1 if month[0].isalpha() else int(month)
        text = f"{century + int(year):04}-{number:02}-{int(day):02}T{hour:02}:{rest}{zone}"
        return datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
