"""Turn cells of text into numbers, whichever way the table writes them."""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_MISSING = pa.array(["", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"])
_OTHER_MARK = {".": ",", ",": "."}


def _pattern(decimal: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[decimal]} '\xa0]\d{{3}})+"
    digits = rf"(({grouped}|\d+)([{decimal}]\d*)?|[{decimal}]\d+)"
    return rf"^[+-]?({digits}(e[+-]?\d+)?|inf|infinity)$"


def looks_like_number(cell: str) -> bool:
    return any(re.match(_pattern(decimal), cell.lower()) for decimal in _OTHER_MARK)


def tidy(cells: Any) -> Any:
    """Trim and lower-case cells, and make those that mean "missing" null."""
    cells = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), "\u2212", "-")
    return pc.if_else(pc.is_in(cells, _MISSING), None, cells)


def find_decimal_mark(columns: Iterable[Any], delimiter: str) -> str:
    """Tell from a table's tidied columns whether it writes 1.5 or 1,5."""
    votes = dict.fromkeys(_OTHER_MARK, 0)
    doubtful = None
    # Beside semicolons, even 1.234 may be a thousand and more.
    suspicious = "[.,]" if delimiter == ";" else ","
    columns = list(columns)
    if not any(pc.any(pc.match_substring_regex(cells, suspicious)).as_py() for cells in columns):
        return "."
    for cells in columns:
        marked = cells.filter(pc.match_substring_regex(cells, "[.,]"))
        point, comma = (pc.match_substring_regex(marked, _pattern(mark)) for mark in ".,")
        votes["."] += pc.sum(pc.and_not(point, comma), min_count=0).as_py()
        votes[","] += pc.sum(pc.and_not(comma, point), min_count=0).as_py()
        both = marked.filter(pc.and_(point, comma))
        both = both.filter(pc.match_substring_regex(both, suspicious))
        doubtful = doubtful or (both[0].as_py() if len(both) else None)
    if doubtful and not any(votes.values()):
        raise ValueError(
            f"nothing tells whether {doubtful} has a decimal mark or a thousands mark; "
            "give the decimal mark with --decimal"
        )
    return max(votes, key=votes.__getitem__)


def parse(cells: Any, decimal: str) -> Any:
    """Return tidied cells as float64, with nulls for those that are not numbers."""
    if decimal == ".":
        try:
            return pc.cast(cells, pa.float64())
        except pa.ArrowInvalid:
            pass  # not every cell is a plain number, so look at each
    for word, number in (("true", "1"), ("false", "0")):
        cells = pc.if_else(pc.equal(cells, word), number, cells)
    cells = pc.if_else(pc.match_substring_regex(cells, _pattern(decimal)), cells, None)
    cells = pc.replace_substring_regex(cells, rf"[{_OTHER_MARK[decimal]} '\xa0]", "")
    return pc.cast(pc.replace_substring(cells, decimal, "."), pa.float64())
