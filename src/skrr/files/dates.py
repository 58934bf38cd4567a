"""Turn cells of text into times. A date that could be read two ways is never guessed."""

import datetime
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = (
    r"(?:[ t,]+(?P<time>\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)? ?"
    r"(?P<zone>z|utc|[+-]\d\d(?::?\d\d)?)?)?"
)
_DATE = (
    rf"^(?:[a-z]+day,? )?(?P<first>\d{{4}}|\d{{1,2}}|{_MONTH})[-/. ]+(?P<second>\d{{1,2}}|{_MONTH})"
    rf"[-/., ]+(?P<third>\d{{4}}|\d{{1,2}}){_TIME}$"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_ORDERS = {"dmy": (2, 1, 0), "mdy": (2, 0, 1), "ymd": (0, 1, 2)}  # places of year, month and day
_FIRST_SHORT_YEAR = 69  # as in POSIX, 69 is 1969 and 68 is 2068


def look_like_dates(cells: Any) -> Any:
    lowered = pc.utf8_lower(cells)
    # Three short numbers with dots or spaces between them are more likely a version or a size.
    short = pc.match_substring_regex(
        lowered, r"^\d{1,2}[-/. ]+\d{1,2}[-/. ]+\d$|^\d+ +\d+ +\d+$|^\d\.\d+\.\d\d$"
    )
    return pc.and_not(pc.match_substring_regex(lowered, _DATE), short)


def looks_like_date(cell: str) -> bool:
    return bool(re.match(_DATE, cell.lower()))


def parse(cells: Any, order: str | None) -> tuple[Any, str | None]:
    """Return trimmed cells as times in UTC, with nulls for the rest, and the order of the parts."""
    for zone in (None, "UTC"):
        try:
            return pc.cast(pc.cast(cells, pa.timestamp("us", zone)), pa.timestamp("us")), order
        except pa.ArrowInvalid:
            pass  # not every cell follows ISO 8601, so look at each
    distinct = pc.unique(cells.drop_null())
    found = [re.match(_DATE, cell.lower()) for cell in distinct.to_pylist()]
    readings = {
        own: [_read(match, own) for match in found]
        for own in ([order] if order else ["dmy", "mdy"])
    }
    counts = {own: sum(time is not None for time in times) for own, times in readings.items()}
    best = max(counts, key=counts.__getitem__)
    if len(counts) > 1 and len(set(counts.values())) == 1:
        for cell, *times in zip(distinct, *readings.values(), strict=True):
            if times[0] != times[1]:
                raise ValueError(
                    f"nothing tells whether {cell.as_py()} has the day or the month first; "
                    "give the order with --dates dmy or --dates mdy"
                )
    elif len(counts) > 1:
        order = best
    return pa.array(readings[best], pa.timestamp("us")).take(pc.index_in(cells, distinct)), order


def _read(match: re.Match[str] | None, order: str) -> Any:
    if match is None:
        return None
    parts = [match["first"], match["second"], match["third"]]
    if parts[0][0].isalpha():
        order = "mdy"
    elif len(parts[0]) == 4:
        order = "ymd"
    elif parts[1][0].isalpha() and order != "ymd":
        order = "dmy"
    year, month, day = (parts[place] for place in _ORDERS[order])
    hours, _, rest = (match["time"] or "0:00").partition(":")
    hour = int(hours) % 12 + 12 * (match["half"] == "pm") if match["half"] else int(hours)
    century = 0 if len(year) == 4 else 1900 if int(year) >= _FIRST_SHORT_YEAR else 2000
    zone = match["zone"] if (match["zone"] or "z")[0] in "+-" else "Z"
    try:
        number = _MONTHS.index(month[:3]) + 1 if month[0].isalpha() else int(month)
        text = f"{century + int(year):04}-{number:02}-{int(day):02}T{hour:02}:{rest}{zone}"
        return datetime.datetime.fromisoformat(text).astimezone(datetime.UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        return None
