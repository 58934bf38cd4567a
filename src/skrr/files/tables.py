"""Some rows of a file, and its columns as numbers, times or text. Errors name the file's rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skrr.files import dates, numbers
from skrr.model.arrays import Floats, Indices
from skrr.model.inputs import suggestion
from skrr.model.schema import MISSING_WORDS, MOST_COLUMNS, are_numbers, as_text

_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_LABEL_NAMES = ("label", "target")  # by which LIBSVM's first column goes too


@dataclass
class Conventions:
    """How a source writes its values. What one batch shows holds for those after it."""

    decimal: str | None = None
    dates: str | None = None
    dates_by_column: dict[int, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    names: list[str]  # "" for a column that has no name
    columns: list[Any]  # Arrow arrays, as the file has them
    files: list[str]
    origins: Indices  # for each row, its place in `files` and its number there, from 1
    delimiter: str = ","
    numbered: bool = False  # there is no header, so the names are numbers
    sparse: bool = False  # a column that the file never mentions is all 0
    conventions: Conventions = field(default_factory=Conventions)

    @classmethod
    def of(
        cls,
        file: str,
        names: list[str],
        columns: list[Any],
        rows: Indices,
        delimiter: str = ",",
        numbered: bool = False,
    ) -> "Table":
        texts = (pa.large_string(), pa.string_view(), pa.null())
        columns = [own.cast(pa.string()) if own.type in texts else own for own in columns]
        return cls(names, columns, [file], np.column_stack([0 * rows, rows]), delimiter, numbered)

    def __len__(self) -> int:
        return len(self.origins)

    @property
    def numbered_width(self) -> int | None:
        return len(self.names) if self.numbered else None

    def take(self, rows: Indices) -> "Table":
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, origins=self.origins[rows])

    def without(self, positions: list[int]) -> "Table":
        kept = [at for at in range(len(self.names)) if at not in positions]
        return replace(
            self, names=[self.names[at] for at in kept], columns=[self.columns[at] for at in kept]
        )

    def like(self, first: "Table") -> "Table":
        """Put the columns in the order of another file's, which must have the same ones."""
        if self.names == first.names:
            return self
        if sorted(self.names) != sorted(first.names) or len(set(self.names)) < len(self.names):
            odd = sorted(set(self.names) ^ set(first.names))[:5]
            raise ValueError(f"its columns differ from those of {first.files[0]}, in {odd}")
        columns = [self.columns[self.names.index(name)] for name in first.names]
        return replace(self, names=first.names, columns=columns)

    def where(self, index: int) -> str:
        file, row = self.origins[index]
        return f"{self.files[file]}, row {row}"

    def find(self, name: str) -> int:
        """Return a column's position. Spaces, underscores and case count only if they must."""
        found = self._positions.get(name) or self._positions.get((_fold(name),), [])
        if len(found) > 1:
            raise ValueError(f"{self.files[0]} has more than one column named {name!r}")
        if found or (self.sparse and name in _LABEL_NAMES):
            return found[0] if found else 0
        listed = ", ".join(map(repr, self.names[:8])) + (", ..." if len(self.names) > 8 else "")
        hint = suggestion(name, self.names) or f"; it has {listed}"
        if self.numbered:
            hint = f"; it has no header, so its columns are named 1 to {len(self.names)}"
            hint += "" if self.sparse else " (or give --header, if its first row is one)"
        raise ValueError(f"{self.files[0]} has no column {name!r}{hint}")

    def kind(self, position: int) -> str:
        """Return "numbers", "dates", "text" or "empty", or else the name of a type of no use."""
        column = self.columns[position]
        own = column.type
        if column.null_count == len(column):
            return "empty"
        if own != pa.string():
            if pa.types.is_dictionary(own):
                return "text"
            is_date = pa.types.is_timestamp(own) or pa.types.is_date(own)
            return "dates" if is_date else "numbers" if _is_numeric(own) else str(own)
        values = self._parsed(position)
        if not values.null_count and not pc.all(pc.is_nan(values)).as_py():
            return "numbers"
        cells = numbers.without_words(column)
        if not (present := len(cells) - cells.null_count):
            return "empty"
        if 2 * pc.sum(dates.look_like_dates(cells)).as_py() > present:
            return "dates"
        values = values.filter(cells.is_valid()).drop_null()
        return "numbers" if are_numbers(len(values), len(values.unique()), present) else "text"

    def numbers(self, position: int, strict: bool = True) -> Floats:
        """Return a column with NaN where it is missing. If `strict`, any other word is an error."""
        parsed = self._parsed(position)
        values = np.asarray(parsed.fill_null(np.nan))
        if strict and not np.isfinite(values).all():
            self._refuse_strays(
                position, np.isinf(values) | np.asarray(parsed.is_null()), "a finite number"
            )
        return values

    def times(self, position: int) -> Any:
        """Return a column of dates as NumPy times in UTC."""
        column, conventions = self.columns[position], self.conventions
        if not (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)):
            order = conventions.dates or conventions.dates_by_column.get(position)
            try:
                column, order = dates.parse(numbers.without_words(self.cells(position)), order)
            except ValueError as error:
                raise ValueError(f"{self._label(position)}: {error}") from error
            conventions.dates_by_column[position] = order
            self._refuse_strays(position, np.asarray(column.is_null()), "a date")
        return np.asarray(column.cast(pa.timestamp("us"), safe=False))

    def text(self, position: int) -> Any:
        """Return a column as trimmed text, with nulls for the words that mean "missing"."""
        return numbers.without_words(self.cells(position), MISSING_WORDS)

    def cells(self, position: int) -> Any:
        """Return a column as the text that the file has."""
        try:
            return self.columns[position].cast(pa.string())
        except pa.ArrowException as error:
            raise ValueError(
                f"{self._label(position)} holds {self.columns[position].type}"
            ) from error

    @cached_property
    def _positions(self) -> dict[str | tuple[str], list[int]]:
        positions: dict[str | tuple[str], list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name, []).append(position)
            positions.setdefault((_fold(name),), []).append(position)
        return positions

    @cached_property
    def _decimal(self) -> str | None:
        if self.conventions.decimal is None:
            texts = [column for column in self.columns if column.type == pa.string()]
            self.conventions.decimal = numbers.find_decimal_mark(texts, self.delimiter)
        return self.conventions.decimal

    @cached_property
    def _parsed_columns(self) -> dict[int, Any]:
        return {}

    def _parsed(self, position: int) -> Any:
        if position not in self._parsed_columns:
            self._parsed_columns[position] = self._parse(position)
        return self._parsed_columns[position]

    def _parse(self, position: int) -> Any:
        column = self.columns[position]
        if hasattr(column.type, "unit") and _is_numeric(column.type):  # a duration or a clock
            ticks = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
            return pc.divide(ticks.cast(pa.float64(), safe=False), _TICKS[column.type.unit])
        if _is_numeric(column.type):
            return column.cast(pa.float64(), safe=False)
        cells = self.cells(position)
        try:
            return numbers.parse(cells, self._decimal, self.delimiter)
        except ValueError as error:
            raise ValueError(f"{self._label(position)}: {error}") from error

    def _refuse_strays(self, position: int, unread: Any, wanted: str) -> None:
        rows = np.flatnonzero(unread)
        cells = numbers.without_words(self.cells(position).take(rows))
        if (strays := np.asarray(cells.is_valid())).any():
            first = int(strays.argmax())
            raise ValueError(
                f"{self.where(rows[first])}: column {self.names[position]!r} holds "
                f"{cells[first].as_py()[:40]!r}, not {wanted}"
            )

    def _label(self, position: int) -> str:
        return f"{self.files[0]}, column {self.names[position]!r}"


def distinct_cells(cells: Any) -> tuple[list[Any], Indices]:
    """Return a column's different values, and each row's place among them."""
    distinct = pc.unique(cells)
    return distinct.to_pylist(), np.asarray(pc.index_in(cells, distinct))


def limit_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(f"it has {width:,} columns, and the limit is {MOST_COLUMNS:,}")


def concatenate(tables: list[Table]) -> Table:
    """Join tables that have the same columns. One whose type differs among them becomes text."""
    if len(tables) == 1:
        return tables[0]
    files = {name: None for table in tables for name in table.files}
    places = {name: place for place, name in enumerate(files)}
    origins = np.vstack([table.origins for table in tables])
    origins[:, 0] = np.concatenate(
        [np.array([places[name] for name in table.files])[table.origins[:, 0]] for table in tables]
    )
    columns = []
    for position in range(len(tables[0].names)):
        parts = [table.columns[position] for table in tables]
        if len({part.type for part in parts}) > 1:
            parts = [table.cells(position) for table in tables]
        columns.append(
            pa.chunked_array(
                [c for part in parts for c in getattr(part, "chunks", [part])], parts[0].type
            )
        )
    return replace(tables[0], columns=columns, files=list(files), origins=origins)


def _is_numeric(own: Any) -> bool:
    kinds = ("floating", "integer", "boolean", "decimal", "duration", "time")
    return any(getattr(pa.types, f"is_{kind}")(own) for kind in kinds)


def _fold(name: str) -> str:
    return " ".join(as_text(name).casefold().replace("_", " ").split())
