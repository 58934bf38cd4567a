"""Work out from its first lines how a text table is laid out."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from skrr.files.dates import looks_like_date
from skrr.files.numbers import looks_like_number
from skrr.model.schema import MISSING_NUMBERS, TRUTHS

# Commas come late, for they also occur inside numbers. A space stands for any run of blanks.
_DELIMITERS = "\t;|, "
_HEAD_ROWS, _JUDGED_COLUMNS = 60, 200


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]  # one for each field of a data row; "" where the header has none
    numbered: bool  # there is no header, so the names are the numbers from 1
    rows_before: int  # above the first row of data
    data_start: int  # that row's position in the text


@dataclass(frozen=True)
class _Row:
    number: int  # from 1
    cells: list[str]
    start: int
    end: int


def split_lines(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def find_layout(text: str, header: bool | None, delimiter: str | None = None) -> Layout:
    """Find the delimiter and the header, passing over a title and empty rows."""
    stream = io.StringIO(text, newline="")
    heads = {each: _head(stream, each) for each in delimiter or _DELIMITERS}
    delimiter = delimiter or _best_delimiter(heads)
    if not (head := heads[delimiter]):
        raise ValueError("the file is empty")

    width = _usual_width(head)[0]
    # Delimiters at the ends of lines add fields that nothing fills, and so do missing values.
    filled = Counter(_last_filled(row.cells) for row in head if len(row.cells) == width)
    used = filled.most_common(1)[0][0]
    for index, row in enumerate(head):
        names, below = (
            row.cells,
            [other.cells for other in head[index + 1 :] if len(other.cells) == width],
        )
        if delimiter == " " and len(names) > width:  # names may hold single spaces
            names = re.split(r"\s{2,}|\t", text[row.start : row.end].strip())
        is_data = len(names) == width and _is_data(names, below)
        is_full = _last_filled(names) >= used and 2 * sum(map(bool, names)) >= used
        # A row with gaps is a title, unless it is the first of the data.
        if not is_full and not (is_data and below and _is_data(below[0], below[1:])):
            continue
        if is_data if header is None else not header:
            numbers = [str(number) for number in range(1, width + 1)]
            return Layout(delimiter, numbers, True, row.number - 1, row.start)
        width = max(width, _last_filled(names))
        return Layout(delimiter, (names + [""] * width)[:width], False, row.number, row.end)
    raise ValueError("no row names the columns")


def _head(stream: io.StringIO, delimiter: str) -> list[_Row]:
    """Return the first rows that are not blank."""

    def rows() -> Iterator[_Row]:
        start = stream.seek(0)
        for number, cells in enumerate(split_lines(stream, delimiter), start=1):
            if any(cells := [cell.strip() for cell in cells]):
                yield _Row(number, cells, start, stream.tell())
            start = stream.tell()

    try:
        return list(islice(rows(), _HEAD_ROWS))
    except csv.Error:  # a field too long to be one: this is not the delimiter
        return []


def _best_delimiter(heads: dict[str, list[_Row]]) -> str:
    spaced = heads.pop(" ")
    best = max(heads, key=lambda candidate: _evenness(heads[candidate]))
    best = best if _evenness(heads[best]) else ","
    heads[" "] = spaced
    # Text is full of spaces, so they count only if they bring out more numbers.
    even = 2 * _evenness(spaced) > len(spaced) and _evenness(spaced) >= _evenness(heads[best]) - 1
    return " " if even and _value_share(spaced) > max(_value_share(heads[best]), 0.4) else best


def _value_share(head: list[_Row]) -> float:
    cells = [cell for row in head[-10:] for cell in row.cells[:_JUDGED_COLUMNS] if cell]
    return sum(_is_value(cell) and cell[-1] != "," for cell in cells) / max(len(cells), 1)


def _is_data(cells: list[str], below: list[list[str]]) -> bool:
    """Tell whether a row is like those under it, and so is no header."""
    if len(cells) > 2 and cells in (
        [str(at + first) for at in range(len(cells))] for first in (0, 1)
    ):
        return False  # as pandas names columns that have no names
    if not below:
        return any(map(_is_value, cells))
    alike = False
    ends = sorted({*range(len(cells))[:_JUDGED_COLUMNS], *range(len(cells))[-_JUDGED_COLUMNS:]})
    for position in ends:
        column = [row[position] for row in below if row[position].lower() not in MISSING_NUMBERS]
        if not column or (cell := cells[position]).lower() in MISSING_NUMBERS:
            continue
        if 2 * sum(map(_is_value, column[:10])) > len(column[:10]):
            if not _is_value(cell):
                return False
            alike = True
        elif cell in column:
            alike = True
        elif len(column) >= 10 and 5 * len(set(column)) <= len(column):
            return False  # a few labels recur in this column, and this is none of them
    return alike and (
        any(map(_is_value, cells))
        or all(cell in column for cell, *column in zip(cells, *below, strict=True))
    )


def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell) or cell.lower() in TRUTHS


def _usual_width(head: list[_Row]) -> tuple[int, int]:
    """Return the commonest number of fields, and how many rows have it."""
    counts = Counter(len(row.cells) for row in head)
    return max(counts.items(), key=lambda item: item[::-1], default=(0, 0))


def _evenness(head: list[_Row]) -> int:
    width, rows = _usual_width(head)
    return rows if width > 1 else 0


def _last_filled(cells: list[str]) -> int:
    return max(position for position, cell in enumerate(cells, start=1) if cell)
