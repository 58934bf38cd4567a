"""Write columns as CSV that a spreadsheet will not run."""

import csv
import io
from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

# A spreadsheet takes such text for a formula, unless it is a plain number.
_FORMULA, _NUMBER = r"^\s*[=+\-@]|^[\t\r]", r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def write_csv(batches: Iterable[list[tuple[str, Any]]], stream: BinaryIO) -> None:
    """Write batches of named columns under one header."""
    for number, batch in enumerate(batches):
        names = [name for name, _ in batch]
        if not number:
            header = io.StringIO()
            csv.writer(header, lineterminator="\r\n").writerow(_defused(names).to_pylist())
            stream.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        table = pa.table([_defused(values) for _, values in batch], names=names)
        pyarrow.csv.write_csv(table, stream, pyarrow.csv.WriteOptions(include_header=False))
    stream.flush()


def _defused(values: Any) -> Any:
    """Put an apostrophe before text that looks like a formula, as spreadsheets themselves do."""
    cells = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    if cells.type != pa.string():
        return cells
    risky = pc.and_not(*(pc.match_substring_regex(cells, each) for each in (_FORMULA, _NUMBER)))
    return pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)
