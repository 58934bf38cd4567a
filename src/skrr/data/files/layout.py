"""Find the table in a text file, among titles, settings, units and notes.

The table is the longest run of like rows, and its names are the nearest fitting line above that
is not units. A line that looks like data is never passed over.
"""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, groupby, islice, takewhile
from statistics import median_high

from skrr.data.files.lines import Line, split_lines

# Commas come late, for they also occur inside numbers. A space stands for any run of blanks.
_DELIMITERS = "\t;|, "
# The table must begin within so many lines. Fewer are read if they are long.
_MOST_LINES, _LEAST_LINES, _HEAD_CHARACTERS = 1000, 60, 2**16
_JUDGED_ROWS = 60  # enough to outvote a few odd ones


@dataclass(frozen=True)
class Run:
    """Consecutive lines with the same number of fields, among the first of a file."""

    delimiter: str
    head: list[Line]
    rows: list[Line]

    @property
    def width(self) -> int:
        return len(self.rows[0].cells)

    @cached_property
    def value_share(self) -> float:
        return median_high(row.value_share for row in self.rows[-10:])

    @property
    def weight(self) -> float:
        """Its length, with more for each value in a row, so that data outweigh prose."""
        return len(self.rows) * (0.5 + self.value_share * self.width) * (self.width > 1 or 0.1)

    @cached_property
    def numeric(self) -> set[int]:
        """The columns that mostly hold numbers or dates."""
        votes: Counter[int] = Counter()
        for row in self.rows[len(self.rows) > 1 :][-_JUDGED_ROWS:]:
            votes.update({at: 1 if is_value else -1 for at, is_value in row.values.items()})
        return {at for at, lead in votes.items() if lead >= 0}

    @cached_property
    def used(self) -> int:
        """Delimiters at the ends of lines add fields that nothing fills, and so do gaps."""
        return Counter(_last_filled(row.cells) for row in self.rows).most_common(1)[0][0]

    def is_like(self, line: Line) -> bool:
        """Tell whether a line has a value wherever the table has them."""
        alike = all(line.values.get(at) for at in self.numeric)
        return len(line.cells) == self.width and alike and bool(self.numeric)

    def is_remark(self, line: Line) -> bool:
        """Tell whether a line is a rule or a comment. A row may begin as a comment does: #12."""
        is_row = line.value_share > 0.5 or self.is_like(line)
        return line.is_rule or (line.is_comment and not is_row)

    def is_wordy(self, line: Line) -> bool:
        """Tell whether most of a line's cells above values are words that no row has there."""
        if len(line.cells) != self.width:
            return line.value_share <= 0.5 or line.is_comment
        others = [row.cells for row in self.rows if row.cells != line.cells]
        filled = [at for at in self.numeric if at in line.values]
        words = [at for at in filled if not line.values[at]]
        new = [at for at in words if all(row[at] != line.cells[at] for row in others)]
        return 2 * len(new) > len(filled) or line.is_comment

    def fits(self, line: Line) -> bool:
        """Tell whether a line has a name for most columns, and for the last."""
        names = line.names(self.width, self.delimiter)
        if line.is_rule or (self.delimiter == " " and len(names) != self.width):
            return False
        return _last_filled(names) >= self.used and 2 * len({*names} - {""}) >= self.used

    def is_note(self, line: Line, apart: bool) -> bool:
        """Tell whether a line below the table is a note. It may stand `apart`, after a blank."""
        filled = [cell for cell in line.cells if cell]
        if self.is_remark(line):
            return True
        full = len(line.cells) == self.width and len(filled) >= self.used
        if line.value_share > 0.5 or (full and (line.value_share or self.delimiter != " ")):
            return full and apart and not line.value_share and bool(self.numeric)
        if 0 in self.numeric:  # a row that was cut short still begins as the others do
            return line.values.get(0) is False and (apart or filled[0][0] not in "+-.0123456789")
        prose = len(line.cells) == 1 < self.width and len(filled[0].split()) > 2
        return (apart or prose) and not (full and not self.numeric)


@dataclass(frozen=True)
class Layout:
    run: Run
    names: list[str]  # one for each field of a data row; "" where the header has none
    numbered: bool  # there is no header, so the names are the numbers from 1
    rows_before: int  # above the first row of data
    data_start: int  # that row's position in the text
    passed: tuple[int, ...]  # the lines above it that are neither blank nor the names


def find_layout(
    text: str, header: bool | None, skip: int | None, delimiter: str | None = None
) -> Layout:
    """With `skip`, the first line after so many is the header, or else data."""
    run = _longest_run(text, skip or 0, delimiter or _DELIMITERS)
    head = run.head
    names = _find_names(run) if skip is None else 0
    if names is None:
        first = _first_row(run)
        names = None if (_is_data(head[first], run) and not header) else first
    elif skip is not None and not header and _is_data(head[0], run):
        first, names = 0, None
    if names is not None and header is False:
        first, names = names + run.is_remark(head[names]), None
    if names is not None:
        first = names + 1 + len(list(takewhile(lambda own: _is_aside(own, run), head[names + 1 :])))
    passed = [line for at, line in enumerate(head[:first]) if at != names]
    for line in filter(run.is_like, passed):
        raise ValueError(
            f"row {line.number} is like the table's rows, but stands above its beginning; "
            "give the number of lines above the table with --skip"
        )
    fields = [str(number) for number in range(1, run.width + 1)]
    if names is not None:
        given = head[names].names(run.width, run.delimiter)
        fields = (given + [""] * run.width)[: max(run.width, _last_filled(given))]
    number, start = (head[first].number, head[first].start) if head[first:] else (1, len(text))
    lines = (*range(1, (skip or 0) + 1), *(line.number for line in passed))
    return Layout(run, fields, names is None, number - 1, start, lines)


def cut_notes(text: str, run: Run) -> tuple[str, list[int]]:
    """Return the last of a table's text without the notes below, and their places after it."""
    pieces = io.StringIO(text[-_HEAD_CHARACTERS:], newline="").readlines()
    lines = []
    for at in range(len(pieces) - 1, 0, -1):  # the first may be part of a line
        cells = [cell.strip(" \xa0\x1a") for cell in next(split_lines(pieces[at:], run.delimiter))]
        line = Line(at, pieces[at], cells if any(cells) else [], 0)
        if pieces[at].count('"') % 2 or (line.cells and not run.is_note(line, apart=True)):
            break
        lines.append(line)
    # Down to the first blank line or plain note, the lines may yet be rows of the table.
    notes = dropwhile(lambda line: line.cells and not run.is_note(line, apart=False), lines[::-1])
    if not (places := [line.number for line in notes if line.cells]):
        return text, []
    cut = sum(map(len, pieces[places[0] :]))
    return text[:-cut], [at - places[0] + 1 for at in places]


def _longest_run(text: str, skip: int, delimiters: str) -> Run:
    stream, runs = io.StringIO(text, newline=""), {}
    for delimiter in delimiters:
        head = _head(text, stream, skip, delimiter)
        groups = groupby(head, lambda line: len(line.cells))
        if found := [Run(delimiter, head, list(rows)) for _, rows in groups]:
            runs[delimiter] = max(found, key=lambda run: run.weight)
    if not runs:
        raise ValueError(f"there is nothing after {skip} lines" if skip else "the file is empty")
    spaced, plain = runs.pop(" ", None), runs.get(",")
    best = max(runs.values(), key=lambda run: len(run.rows) * (run.width > 1))
    if plain is not None and (best.width == 1 or (plain.width == 1 and plain.weight > best.weight)):
        best = plain
    # Text is full of spaces, so they count only if they bring out more numbers.
    if spaced and spaced.width > 1 and spaced.value_share > 0.4:
        clearer = spaced.value_share > best.value_share and len(spaced.rows) >= len(best.rows) - 1
        if clearer or spaced.weight > 2 * best.weight:
            return spaced
    return best


def _head(text: str, stream: io.StringIO, skip: int, delimiter: str) -> list[Line]:
    """Return the first lines that are not blank."""
    stream.seek(0)
    start, lines = sum(map(len, islice(stream, skip))), list[Line]()
    limit = start + _HEAD_CHARACTERS
    try:
        for number, cells in enumerate(split_lines(stream, delimiter), start=skip + 1):
            if any(cells := [cell.strip() for cell in cells]):
                lines.append(Line(number, text[start : stream.tell()], cells, start))
            start = stream.tell()
            if len(lines) >= (_MOST_LINES if start < limit else _LEAST_LINES):
                break
    except csv.Error:  # a field too long to be one: this is not the delimiter
        return []
    return lines


def _find_names(run: Run) -> int | None:
    """Return the place of the nearest fitting line of words above the table's first whole row."""
    first = next((at for at, line in enumerate(run.head) if run.is_like(line)), None)
    if first is None:
        return None
    found = None
    for at in reversed(range(first)):
        line = run.head[at]
        if run.fits(line) and run.is_wordy(line):
            found = at
            # Words below names that have a label are a remark, however many they are.
            if line.is_labelled or not (line.is_units or run.head[at - 1].is_labelled):
                break
        elif found is not None and not (line.is_rule or line.is_units):
            break  # with no names directly above them, what looked like units are the names
    return found


def _first_row(run: Run) -> int:
    """Return the place of the first line that is no title: one that is full, or has values."""
    for at, line in enumerate(run.head):
        below = run.head[at + 1 : at + 2]
        among_rows = bool(below) and _is_data(below[0], run)
        if line.is_rule or (line.is_comment and not run.is_like(line)):
            continue
        if run.fits(line) or (among_rows and (_is_data(line, run) or line.value_share > 0.5)):
            return at
    return run.head.index(run.rows[0])


def _is_aside(line: Line, run: Run) -> bool:
    """Tell whether a line between the names and the data is neither."""
    if run.is_remark(line):
        return True
    if len(line.cells) != run.width:
        return line.is_units or (not line.value_share and 0 in run.numeric)
    return line.is_units and run.is_wordy(line)


def _is_data(line: Line, run: Run) -> bool:
    """Tell whether a line is like those under it, and so is no header."""
    cells, below = line.cells, [row for row in run.rows if row.number > line.number][:_JUDGED_ROWS]
    if len(cells) > 2 and cells in ([str(at + i) for at in range(len(cells))] for i in (0, 1)):
        return False  # as pandas names columns that have no names
    if len(cells) != run.width or not below:
        return line.value_share > 0.5 * bool(below)
    recurring = []
    for at, is_value in line.values.items():
        column = [row.cells[at] for row in below if at in row.values]
        recurring.append(cells[at] in column)
        few_labels = len(column) >= 10 and 5 * len(set(column)) <= len(column)
        if not recurring[-1] and (not is_value if at in run.numeric else few_labels):
            return False
    return any(line.values.values()) or all(recurring)


def _last_filled(cells: list[str]) -> int:
    return max((place for place, cell in enumerate(cells, start=1) if cell), default=0)
