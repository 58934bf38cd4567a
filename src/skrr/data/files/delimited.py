"""Read CSV and its relatives, a few megabytes at a time, as columns of text."""

import csv
import io
import re
from collections.abc import Iterator
from functools import reduce
from itertools import chain, islice
from typing import Any, BinaryIO, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from skrr.data.files.layout import Layout, cut_notes, find_layout
from skrr.data.files.lines import split_lines
from skrr.data.files.tables import Table, limit_width, skip_hint
from skrr.runtime.arrays import Indices

CHUNK = 2**23  # characters
_MOST_QUOTED_LINES = 1000  # beyond which a quote is taken never to close
_QUOTED_GAP = re.compile(r'"(N[Aa]|n[Aa]|N[Aa][Nn]|nan|null|Null|NULL)"')


def decode(stream: BinaryIO) -> TextIO:
    """Return a stream as text, in the encoding that its first bytes beyond ASCII show."""
    import charset_normalizer

    # A block ends with its line, and so never in the middle of a character.
    blocks = iter(lambda: stream.read(2**20) + stream.readline(), b"")
    head = next(blocks, b"")
    telling = next((block for block in chain([head], blocks) if not block.isascii()), head)
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        telling = head[:1000] if len(head) > 1000 else head + stream.read(1)
    stream.seek(0)
    encodings = ["utf_8", "utf_16", "cp1252"]
    matches = charset_normalizer.from_bytes(telling, cp_isolation=encodings, threshold=np.inf)
    # Its own ranking is by language, and can take a table in UTF-8 for Windows-1252.
    best = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if best is None or "\0" in str(best):
        raise ValueError("this is not a table in any format that skrr reads")
    encoding = "utf_8_sig" if "utf_8" in best.could_be_from_charset else best.encoding
    return io.TextIOWrapper(stream, encoding, newline="")


def read_delimited(
    name: str, stream: TextIO, header: bool | None, skip: int | None, delimiter: str | None = None
) -> Iterator[Table]:
    text = _next_chunk(stream)
    layout = find_layout(text, header, skip, delimiter)
    limit_width(len(layout.names))
    text, before, passed = text[layout.data_start :], layout.rows_before, layout.passed
    while text:
        notes: list[int] = []
        if len(following := _next_chunk(stream)) < CHUNK:  # the end, so it may hold notes
            (text, notes), following = cut_notes(text + following, layout.run), ""
        text, delimiter = _as_plain_csv(text, layout)
        quoted = frozenset(_QUOTED_GAP.findall(text) if '"' in text else ())
        columns, rows, count = _read_chunk(text, delimiter, len(layout.names), before, quoted)
        before += count
        # Where every cell is in quotes, they show nothing.
        telling = bool(quoted) and text.count('"') < 2 * len(rows) * len(columns)
        yield Table.of(
            name,
            layout.names,
            columns,
            rows,
            delimiter=layout.run.delimiter,
            numbered=layout.numbered,
            quoted=quoted if telling else frozenset(),
            passed=(*passed, *(before + place for place in notes)),
        )
        text, passed = following, ()


def _next_chunk(stream: TextIO) -> str:
    """Read on to the end of a line that is not inside quotes."""
    pieces = [stream.read(CHUNK), stream.readline()]
    quotes = sum(piece.count('"') for piece in pieces)
    lines = islice(iter(stream.readline, ""), _MOST_QUOTED_LINES)
    while quotes % 2 and (line := next(lines, "")):
        pieces.append(line)
        quotes += line.count('"')
    return "".join(pieces)


def _read_chunk(
    text: str, delimiter: str, width: int, before: int, quoted: frozenset[str]
) -> tuple[list[Any], Indices, int]:
    """Return the rows that are not empty as columns, their numbers, and how many there were.

    Where a `quoted` word stands without its quotes, it is a gap.
    """
    fields = [str(position) for position in range(width)]
    blank: list[int] = []
    ragged: list[str] = []

    def judge_uneven_row(row: Any) -> str:
        if not row.text.strip(delimiter + " \t\x1a"):
            blank.append(row.number - 1)
        else:
            ragged.append(
                f"row {before + row.number} has {row.actual_columns} fields, "
                f"where the table has {row.expected_columns}{skip_hint(before + row.number)}"
            )
        return "skip"

    body = text.encode() + (b"" if text.endswith(("\n", "\r")) else b"\n")
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        # Rows are numbered only when one thread reads them.
        pyarrow.csv.ReadOptions(column_names=fields, use_threads=False, block_size=len(body) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=judge_uneven_row,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(fields, pa.string()),
            null_values=sorted(quoted),
            strings_can_be_null=bool(quoted),
            quoted_strings_can_be_null=False,
        ),
    )
    if ragged:
        raise ValueError(ragged[0])
    count = len(table) + len(blank)
    rows = before + 1 + np.delete(np.arange(count), blank)
    if (
        len(table)
        and str(table.column(-1)[-1].as_py()).endswith(("\n", "\r"))
        and text.count('"') % 2
    ):
        raise ValueError(f"row {rows[-1]} opens a quote that is never closed")
    if not pc.all(_filled(table.column(0)), min_count=0).as_py():
        filled = reduce(pc.or_, map(_filled, table.columns))
        table, rows = table.filter(filled), rows[np.asarray(filled)]
    return table.columns, rows, count


def _filled(cells: Any) -> Any:
    return pc.not_equal(pc.utf8_trim(cells, " \t\xa0\x1a"), "").fill_null(True)


def _as_plain_csv(text: str, layout: Layout) -> tuple[str, str]:
    """Rewrite what Arrow cannot read: runs of blanks, and blanks before a quote."""
    delimiter = layout.run.delimiter
    if len(layout.names) == 1:  # pandas writes a lone missing value so, and it is no empty row
        text = re.sub(r'(?m)^""(?=\r?$)', "NA", text)
    # The search for one character is much the quicker.
    if delimiter != " " and ('"' not in text or f'{delimiter} "' not in text):
        return text, delimiter
    plain = io.StringIO()
    csv.writer(plain).writerows(split_lines(io.StringIO(text, newline=""), delimiter))
    return plain.getvalue(), ","
