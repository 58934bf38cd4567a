"""Work out from its first lines how a text table is laid out."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from skrr.files.numbers import looks_like_number

# Commas come last, for they also occur inside numbers.
_DELIMITERS = "\t;|,"
_HEAD_ROWS = 60


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]  # one for each field of a data row; "" where the header has none
    header_row: int  # counted from 1
    data_start: int  # the position in the text at which the header ends


def find_layout(text: str) -> Layout:
    """Find the delimiter and the header, passing over a title and empty rows."""
    stream = io.StringIO(text, newline="")
    heads = {delimiter: _head(stream, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(heads, key=lambda candidate: _evenness(heads[candidate]))
    if not _evenness(heads[delimiter]):
        delimiter = ","
    head = [(row, cells, end) for row, cells, end in heads[delimiter] if any(cells)]
    if not head:
        raise ValueError("the file is empty")

    width = _usual_width(head)[0]
    # Delimiters at the ends of lines add fields that nothing fills.
    filled = Counter(_last_filled(cells) for _, cells, _ in head if len(cells) == width)
    used = filled.most_common(1)[0][0]
    for row, cells, end in head:
        if _last_filled(cells) >= used and 2 * sum(map(bool, cells)) >= used:
            if all(map(looks_like_number, filter(None, cells))) and cells[0] != "":
                raise ValueError(
                    f"row {row} holds numbers, and no row above it names its {used} columns"
                )
            width = max(width, _last_filled(cells))
            return Layout(delimiter, (cells + [""] * width)[:width], row, end)
    raise ValueError("no row names the columns")


_Head = list[tuple[int, list[str], int]]


def _head(stream: io.StringIO, delimiter: str) -> _Head:
    """Return the number, the cells and the end of each of the first rows that are not blank."""
    stream.seek(0)
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    rows = (
        (row, [cell.strip() for cell in cells], stream.tell())
        for row, cells in enumerate(reader, start=1)
        if any(cell.strip() for cell in cells)
    )
    try:
        return list(islice(rows, _HEAD_ROWS))
    except csv.Error:  # a field too long to be one: this is not the delimiter
        return []


def _usual_width(head: _Head) -> tuple[int, int]:
    """Return the commonest number of fields, and how many rows have it."""
    counts = Counter(len(cells) for _, cells, _ in head)
    return max(counts.items(), key=lambda item: item[::-1], default=(0, 0))


def _evenness(head: _Head) -> int:
    width, rows = _usual_width(head)
    return rows if width > 1 else 0


def _last_filled(cells: list[str]) -> int:
    return max(position for position, cell in enumerate(cells, start=1) if cell)
