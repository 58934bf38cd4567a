"""Read a workbook's sheet. Its layout is found as in a text file, and its numbers stay typed."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa

from skrr.data.files.delimited import read_delimited
from skrr.data.files.tables import Table, concatenate
from skrr.data.kinds import kind_of
from skrr.runtime.cells import find_decimal_mark


def read_spreadsheet(
    name: str, stream: BinaryIO, header: bool | None, skip: int | None, sheet: str | None
) -> Iterator[Table]:
    from python_calamine import CalamineError

    try:
        rows = _rows(stream, sheet)
    except CalamineError as error:
        raise ValueError(f"it cannot be read as a spreadsheet ({error})") from error
    columns = [column for column in zip(*rows, strict=True) if any(own != "" for own in column)]
    text = io.StringIO(newline="")
    csv.writer(text).writerows(map(_as_text, row) for row in zip(*columns, strict=True))
    text.seek(0)
    if batches := list(read_delimited(name, text, header, skip, ",")):
        table = concatenate(batches)
        places = (table.origins[:, 1] - 1).tolist()
        typed = [_typed([column[at] for at in places]) for column in columns]
        passed = sum((own.passed for own in batches), ())
        # Only what was written as text can show how text writes its numbers.
        written = ([cell for cell in own if isinstance(cell, str)] for own in columns)
        yield replace(table, columns=typed, passed=passed, shown_mark=find_decimal_mark(written))


def _rows(stream: BinaryIO, wanted: str | None) -> list[list[Any]]:
    from python_calamine import (
        CalamineWorkbook,
        MergedCellsNotSupported,
        SheetTypeEnum,
        SheetVisibleEnum,
    )

    book = CalamineWorkbook.from_filelike(stream)
    if wanted is not None and wanted not in book.sheet_names:
        raise ValueError(f"there is no sheet {wanted!r}, only {book.sheet_names}")
    shown = (SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet)
    names = [own.name for own in book.sheets_metadata if (own.visible, own.typ) == shown]
    names = [wanted] if wanted else names
    sheets = [book.get_sheet_by_name(own, load_merged_cells=False) for own in names]
    filled = [sheet for sheet in sheets if sheet.height]
    if len(filled) > 1:
        listed = [sheet.name for sheet in filled]
        raise ValueError(f"the sheets {listed} all hold something; choose one with --sheet")
    if not filled:
        return []
    rows = filled[0].to_python(skip_empty_area=False, preserve_errors=True)
    with suppress(MergedCellsNotSupported):
        ranges = book.get_sheet_by_name(filled[0].name, load_merged_cells=True).merged_cell_ranges
        _fill_merged(rows, ranges)
    return rows


def _fill_merged(rows: list[list[Any]], ranges: list[Any]) -> None:
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        value, alone = rows[top][left], sum(cell != "" for cell in rows[top]) == 1
        if not (alone and isinstance(value, str) and left < right):  # a title, or a note
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [value] * len(row[left : right + 1])


def _typed(cells: list[Any]) -> Any:
    """Return a column in which no decimal mark can change what a typed number means."""
    texts = list(map(_as_text, cells))
    cells = [cell.total_seconds() if hasattr(cell, "total_seconds") else cell for cell in cells]
    fractions = [
        isinstance(cell, float) and "." in text for cell, text in zip(cells, texts, strict=True)
    ]
    if any(fractions) and all(isinstance(cell, int | float) or cell == "" for cell in cells):
        return pa.array([None if cell == "" else float(cell) for cell in cells])
    if any(fractions) and kind_of(Counter(texts)) == "numbers":
        pairs = zip(texts, fractions, strict=True)
        texts = [_without_mark(text) if is_fraction else text for text, is_fraction in pairs]
    return pa.array(texts, pa.string())


def _without_mark(number: str) -> str:
    """Write 1.125 as 1125e-3."""
    sign, digits, exponent = Decimal(number).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"


def _as_text(cell: Any) -> str:
    if hasattr(cell, "total_seconds"):
        cell = cell.total_seconds()
    cell = getattr(cell, "value", cell)  # of a formula's error
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
