"""Turn cells of text into numbers, whichever way the table writes them."""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from skrr.model.schema import MISSING_NUMBERS, TRUTHS

_OTHER_MARK = {".": ",", ",": "."}
_SPACES = " '\u2019\xa0\u202f"  # which may group thousands too
_ORNAMENTS = "[ \xa0]?[$€£¥%][ \xa0]?"
_CLOCK = r"^(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?$"


def _pattern(decimal: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[decimal]}{_SPACES}]\d{{3}})+"
    digits = rf"(({grouped}|\d+)([{decimal}]\d*)?|[{decimal}]\d+)"
    return rf"^[+-]?({digits}(e[+-]?\d+)?|inf|infinity)$"


def looks_like_number(cell: str) -> bool:
    bare = re.sub(_ORNAMENTS, "", cell.lower().replace("\u2212", "-"))
    return any(re.match(_pattern(decimal), bare) for decimal in _OTHER_MARK)


def without_words(cells: Any, words: Iterable[str] = MISSING_NUMBERS) -> Any:
    """Trim cells, and make those that mean "missing" null."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(sorted(words))), None, cells)


def find_decimal_mark(columns: list[Any], delimiter: str) -> str | None:
    """Tell from a table's text whether it writes 1.5 or 1,5; None if nothing shows it."""
    if not any(_holds(cells, mark) for mark in _suspicious(delimiter) for cells in columns):
        return None
    votes = dict.fromkeys(_OTHER_MARK, 0)
    for cells in columns:
        marked = _bare(cells.filter(pc.match_substring_regex(cells, "[.,]"))[:10_000])
        point, comma = (pc.match_substring_regex(marked, _pattern(mark)) for mark in ".,")
        votes["."] += pc.sum(pc.and_not(point, comma), min_count=0).as_py()
        votes[","] += pc.sum(pc.and_not(comma, point), min_count=0).as_py()
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def parse(cells: Any, decimal: str | None, delimiter: str) -> Any:
    """Return cells as float64, with nulls for those that are not numbers."""
    if decimal == "." or (decimal is None and "." not in _suspicious(delimiter)):
        try:
            return pc.cast(pc.if_else(pc.equal(cells, ""), None, cells), pa.float64())
        except pa.ArrowInvalid:
            pass  # not every cell is a plain number, so look at each
    bare = _bare(cells)
    if decimal is None:
        _refuse_doubtful(bare, delimiter)
    decimal = decimal or "."
    for word, number in TRUTHS.items():
        bare = pc.if_else(pc.equal(bare, word), f"{number:g}", bare)
    digits = pc.if_else(pc.match_substring_regex(bare, _pattern(decimal)), bare, None)
    digits = pc.replace_substring_regex(digits, rf"[{_OTHER_MARK[decimal]}{_SPACES}]", "")
    values = pc.cast(pc.replace_substring(digits, decimal, "."), pa.float64())
    values = pc.if_else(pc.match_substring(cells, "%"), pc.divide(values, 100), values)
    return pc.coalesce(values, _clock_seconds(bare))


def _holds(cells: Any, mark: str) -> bool:
    # A look at all the bytes is far quicker than one at each cell, and mostly finds nothing.
    buffers = (chunk.buffers()[2] for chunk in getattr(cells, "chunks", [cells]))
    possible = any(mark.encode() in each.to_pybytes() for each in buffers if each is not None)
    return possible and bool(pc.any(pc.match_substring(cells, mark)).as_py())


def _suspicious(delimiter: str) -> str:
    """Beside semicolons, even 1.234 may be a thousand and more."""
    return ",." if delimiter == ";" else ","


def _bare(cells: Any) -> Any:
    """Strip currency and per cent signs, and write an accountant's (5) as -5."""
    cells = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), "\u2212", "-")
    cells = pc.replace_substring_regex(cells, r"^\((.*)\)$", r"-\1")
    cells = pc.replace_substring_regex(cells, rf"^([+-]?){_ORNAMENTS}", r"\1")
    return pc.replace_substring_regex(cells, f"{_ORNAMENTS}$", "")


def _refuse_doubtful(bare: Any, delimiter: str) -> None:
    marked = bare.filter(pc.match_substring_regex(bare, f"[{_suspicious(delimiter)}]"))
    both = marked.filter(pc.and_(*(pc.match_substring_regex(marked, _pattern(m)) for m in ".,")))
    if len(both):
        raise ValueError(
            f"nothing tells whether {both[0].as_py()} has a decimal mark or a thousands mark; "
            "give the decimal mark with --decimal"
        )


def _clock_seconds(cells: Any) -> Any:
    parts, seconds = pc.extract_regex(cells, _CLOCK), pa.scalar(0.0)
    for name in ("hours", "minutes", "seconds"):
        digits = pc.binary_join_element_wise("0", pc.struct_field(parts, name), "")
        seconds = pc.add(pc.multiply(seconds, 60), pc.cast(digits, pa.float64()))
    return seconds
