"""Readers of Parquet, spreadsheets, ARFF and LIBSVM. Each imports its library late."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from skrr.files.tables import Table, limit_width
from skrr.model.schema import MOST_CELLS, MOST_COLUMNS

_BATCH_CELLS, _PART_ROWS = 2**20, 500_000


def read_parquet(name: str, stream: BinaryIO, groups: range | None) -> Iterator[Table]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
    limit_width(file.metadata.num_columns)
    before = sum(
        file.metadata.row_group(at).num_rows for at in range(groups.start if groups else 0)
    )
    # pandas stores a frame's row labels under such a name.
    names = ["" if own.startswith("__index_level_") else own for own in file.schema_arrow.names]
    for batch in file.iter_batches(max(1000, _BATCH_CELLS // max(len(names), 1)), groups):
        yield Table.of(name, names, batch.columns, before + 1 + np.arange(len(batch)))
        before += len(batch)


def parquet_parts(stream: BinaryIO) -> list[range]:
    """Divide a file's row groups into runs that are each worth a task."""
    import pyarrow.parquet

    metadata = pyarrow.parquet.ParquetFile(stream).metadata
    count = metadata.num_row_groups
    step = max(1, _PART_ROWS * count // max(metadata.num_rows, 1))
    return [range(start, min(start + step, count)) for start in range(0, count, step)]


def read_spreadsheet(
    name: str, stream: BinaryIO, header: bool | None, sheet: str | None
) -> Iterator[Table]:
    """Read a sheet as text, so that its title, header and cells are judged as in a CSV file."""
    from python_calamine import CalamineError, CalamineWorkbook

    from skrr.files.delimited import read_delimited

    try:
        book = CalamineWorkbook.from_filelike(stream)
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"there is no sheet {sheet!r}, only {book.sheet_names}")
        sheets = {
            own: book.get_sheet_by_name(own, load_merged_cells=False)
            for own in ([sheet] if sheet else book.sheet_names)
        }
        filled = [own for own, cells in sheets.items() if cells.height]
        if len(filled) > 1:
            raise ValueError(f"the sheets {filled} all hold something; choose one with --sheet")
        rows = sheets[filled[0]].to_python(skip_empty_area=False) if filled else []
    except CalamineError as error:
        raise ValueError(f"it cannot be read as a spreadsheet ({error})") from error
    used = [at for at, column in enumerate(zip(*rows, strict=True)) if set(column) != {""}]
    text = io.StringIO(newline="")
    csv.writer(text).writerows([_cell_text(row[at]) for at in used] for row in rows)
    text.seek(0)
    yield from read_delimited(name, text, header, ",")


def _cell_text(cell: Any) -> str:
    if hasattr(cell, "total_seconds"):
        cell = cell.total_seconds()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def read_arff(name: str, text: str) -> Iterator[Table]:
    import arff

    # The library knows no dates. As text, they are recognised later.
    text = re.sub(r"""(?im)^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)date\b.*$""", r"\1string", text)
    try:
        document = arff.loads(text.replace("\r\n", "\n"))
    except arff.ArffException as error:
        raise ValueError(str(error)) from error
    columns = []
    for position, (_, kind) in enumerate(document["attributes"]):
        cells = [row[position] for row in document["data"]]
        is_text = isinstance(kind, list) or kind == "STRING"
        column = pa.array(cells, pa.string() if is_text else pa.float64())
        columns.append(column.dictionary_encode() if isinstance(kind, list) else column)
    names = [own for own, _ in document["attributes"]]
    lines = text.lower().split("\n")
    start = next(at for at, line in enumerate(lines) if line.strip().startswith("@data"))
    rows = [
        at + 1 for at, line in enumerate(lines) if at > start and line.strip()[:1] not in ("", "%")
    ]
    yield Table.of(name, names, columns, np.array(rows, dtype=np.intp))


def read_libsvm(name: str, text: str) -> Iterator[Table]:
    """The label is column 1, and the feature with index k is column k + 1."""
    from sklearn.datasets import load_svmlight_file

    lines = text.splitlines()
    rows = np.array([at + 1 for at, line in enumerate(lines) if line.partition("#")[0].strip()])
    try:
        X, y = load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        pair = r"\s*\S+(\s+\w+:[-+.\w]+)*\s*(#.*)?"
        odd = next((f"row {row}: " for row in rows if not re.fullmatch(pair, lines[row - 1])), "")
        raise ValueError(f"{odd}this is not in LIBSVM's format ({error})") from error
    if X.shape[1] > MOST_COLUMNS or X.shape[0] * X.shape[1] > MOST_CELLS:
        raise ValueError(
            f"it has {X.shape[0]:,} rows of {X.shape[1]:,} columns, and the limits are "
            f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells, zeros included"
        )
    features = X.toarray(order="F").T
    # Few files use index 0. Where one does, it takes the one number that is free.
    first = [features[0]] if features[0].any() else []
    names = [str(number) for number in range(1, len(features) + 1)] + ["0"] * len(first)
    columns = [pa.array(column) for column in (y, *features[1:], *first)]
    yield replace(Table.of(name, names, columns, rows, numbered=True), sparse=True)
