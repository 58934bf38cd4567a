"""Read a CSV or Parquet file, and take columns of numbers from it."""

import difflib
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skrr.files import numbers
from skrr.model.arrays import Floats, Indices


@dataclass(frozen=True)
class Table:
    """A file's columns, and its rows that are not empty. Errors name the file's own rows."""

    path: Path
    names: list[str]  # "" for a column that has no name
    columns: list[Any]  # Arrow arrays; text is tidied
    rows: Indices  # each row's number in the file, from 1
    decimal: str

    def find(self, name: str) -> int:
        """Return a column's position. Spaces and letter case count only if they must."""
        found = [at for at, own in enumerate(self.names) if own == name]
        found = found or [at for at, own in enumerate(self.names) if _fold(own) == _fold(name)]
        if len(found) > 1:
            raise ValueError(f"{self.path} has more than one column named {name!r}")
        if found:
            return found[0]
        if close := difflib.get_close_matches(name, self.names, n=1):
            raise ValueError(f"{self.path} has no column {name!r}; did you mean {close[0]!r}?")
        listed = ", ".join(map(repr, self.names[:8])) + (", ..." if len(self.names) > 8 else "")
        raise ValueError(f"{self.path} has no column {name!r}; it has {listed}")

    def why_unusable(self, position: int) -> str | None:
        """Say why a column is no numeric input. A few stray words are an error for `numbers`."""
        column = self.columns[position]
        present = len(column) - column.null_count
        if not present:
            return "empty"
        if not self.names[position]:
            return "no name"
        return (
            None if 2 * (len(column) - self._parse(column).null_count) >= present else "not numbers"
        )

    def numbers(self, position: int) -> Floats:
        """Return a column, or raise an error about its first cell that is no finite number."""
        column = self.columns[position]
        values = np.asarray(self._parse(column).fill_null(np.nan))
        if np.isfinite(values).all():
            return values
        index = int(np.argmin(np.isfinite(values)))
        cell = column[index].as_py()
        fault = "has no value" if cell is None else f"holds {str(cell)[:40]!r}, not a finite number"
        raise ValueError(
            f"{self.path}, row {self.rows[index]}: column {self.names[position]!r} {fault}"
        )

    def labels(self, position: int) -> Any:
        """Return a column as text, in which letter case and outer spaces do not count."""
        column = self.columns[position]
        if column.null_count:
            row = self.rows[np.argmax(np.asarray(column.is_null()))]
            raise ValueError(
                f"{self.path}, row {row}: column {self.names[position]!r} has no value"
            )
        return np.array([str(cell) for cell in column.to_pylist()])

    def _parse(self, column: Any) -> Any:
        kind = column.type
        if kind == pa.string():
            return numbers.parse(column, self.decimal)
        kinds = (
            pa.types.is_floating,
            pa.types.is_integer,
            pa.types.is_boolean,
            pa.types.is_decimal,
        )
        if any(is_kind(kind) for is_kind in kinds):
            return pc.cast(column, pa.float64(), safe=False)
        return pa.nulls(len(column), pa.float64())


def read_table(path: Path, decimal: str | None = None) -> Table:
    """Read a whole file. `decimal` is the decimal mark, for a file that does not show it."""
    content = path.read_bytes()
    try:
        reader = _read_parquet if content.startswith(b"PAR1") else _read_text
        names, columns, rows, delimiter = reader(content)
        if not len(rows):
            raise ValueError("the table has no rows")
        texts = (column for column in columns if column.type == pa.string())
        decimal = decimal or numbers.find_decimal_mark(texts, delimiter)
    except (ValueError, OSError, pa.ArrowException) as error:
        raise ValueError(f"{path}: {error}") from error
    return Table(path, names, columns, rows, decimal)


def _fold(name: str) -> str:
    return " ".join(name.casefold().split())


def _read_parquet(content: bytes) -> tuple[list[str], list[Any], Indices, str]:
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()
    # pandas stores a frame's row labels under such a name.
    names = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    columns = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if column.type in (pa.string(), pa.large_string(), pa.string_view()):
            column = numbers.tidy(column.cast(pa.string()))
        columns.append(column)
    return names, columns, np.arange(1, len(table) + 1), ","


def _read_text(content: bytes) -> tuple[list[str], list[Any], Indices, str]:
    import charset_normalizer
    import pyarrow.csv

    from skrr.files.layout import find_layout

    encodings = ["utf_8", "utf_16", "cp1252"]
    matches = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=np.inf)
    # Its own ranking is by language, and can take a table in UTF-8 for Windows-1252.
    decoded = max(matches, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise ValueError("this is neither a CSV nor a Parquet file")
    layout = find_layout(text)
    fields = [str(position) for position in range(len(layout.names))]
    blank: list[int] = []
    ragged: list[str] = []

    def judge_uneven_row(row: Any) -> str:
        if not row.text.strip(layout.delimiter + " \t\x1a"):
            blank.append(row.number - 1)
        else:
            ragged.append(
                f"row {layout.header_row + row.number} has {row.actual_columns} fields, "
                f"where the table has {row.expected_columns}"
            )
        return "skip"

    body = (text[layout.data_start :] + "\n").encode()
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        # Rows are numbered only when one thread reads them.
        pyarrow.csv.ReadOptions(column_names=fields, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=judge_uneven_row,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(fields, pa.string())),
    )
    if ragged:
        raise ValueError(ragged[0])
    filled = reduce(pc.or_, (pc.match_substring_regex(cells, r"\S") for cells in table.columns))
    rows = np.delete(np.arange(len(table) + len(blank)), blank)[np.asarray(filled)]
    columns = [numbers.tidy(cells) for cells in table.filter(filled).columns]
    return layout.names, columns, layout.header_row + 1 + rows, layout.delimiter
