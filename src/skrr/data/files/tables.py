"""Some rows of a file, and its columns as numbers, times or text. Errors name the file's rows."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skrr.data.kinds import LEADING_ZERO, kind_of
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.cells import (
    FORMULA_ERROR,
    MISSING_NUMBERS,
    MISSING_WORDS,
    AmbiguousError,
    as_number,
    as_text,
    find_decimal_mark,
)
from skrr.runtime.dates import as_seconds, find_date_order
from skrr.runtime.inputs import listed, suggestion
from skrr.runtime.schema import MOST_COLUMNS

_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_LABEL_NAMES = ("label", "target")  # by which LIBSVM's first column goes too
INDEX, WEIGHTS = "an index", "the rows' weights"


@dataclass
class Conventions:
    """How a source writes its values. What one batch shows holds for those after it."""

    decimal: str | None = None
    dates: str | None = None
    first_index: int | None = None  # of LIBSVM's features
    kept: frozenset[str] = frozenset()  # words such as NA that are values here, and not gaps
    dates_by_column: dict[int, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    names: list[str]  # "" for a column that has no name
    columns: list[Any]  # Arrow arrays, as the file has them
    files: list[str]
    origins: Indices  # for each row, its place in `files` and its number there, from 1
    delimiter: str = ""  # none in a format that has types, and its own way to mark a gap
    numbered: bool = False  # there is no header, so the names are numbers
    sparse: bool = False  # a column that the file never mentions is all 0
    marked: dict[str, str] = field(default_factory=dict)  # INDEX or WEIGHTS, by column
    quoted: frozenset[str] = frozenset()  # words such as NA that stand in quotes
    passed: tuple[int, ...] = ()  # the numbers of the lines around these rows that are not data
    shown_mark: str | None = None  # the decimal mark, if the reader has seen it
    conventions: Conventions = field(default_factory=Conventions)

    @classmethod
    def of(
        cls, file: str, names: list[str], columns: list[Any], rows: Indices, **traits: Any
    ) -> "Table":
        texts = (pa.large_string(), pa.string_view(), pa.null())
        columns = [own.cast(pa.string()) if own.type in texts else own for own in columns]
        return cls(names, columns, [file], np.column_stack([0 * rows, rows]), **traits)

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
        # pandas stores an index as a column in some parts of a table, and as a range in others.
        odd = set(self.names) ^ set(first.names)
        odd = {name for name in odd if (self.marked | first.marked).get(name) != INDEX}
        if odd or len(set(self.names)) < len(self.names):
            raise ValueError(
                f"its columns differ from those of {first.files[0]}, in {sorted(odd)[:5]}"
            )
        own = dict(zip(self.names, self.columns, strict=True))
        columns = [own.get(name, pa.nulls(len(self), pa.string())) for name in first.names]
        return replace(self, names=first.names, columns=columns, marked=first.marked)

    def where(self, index: int) -> str:
        file, row = self.origins[index]
        return f"{self.files[file]}, row {row}"

    def has(self, name: str) -> bool:
        return (_fold(name),) in self._positions

    def find(self, name: str) -> int:
        """Return a column's position. Spaces, underscores and case count only if they must."""
        found = self._positions.get(name) or self._positions.get((_fold(name),), [])
        if len(found) > 1:
            raise ValueError(f"{self.files[0]} has more than one column named {name!r}")
        if found or (self.sparse and name in _LABEL_NAMES):
            return found[0] if found else 0
        hint = suggestion(name, self.names) or f"; it has {listed(list(map(repr, self.names)))}"
        if self.numbered:
            hint = f"; it has no header, so its columns are named 1 to {len(self.names)}"
            hint += "" if self.sparse else " (or give --header, if its first row is one)"
        if self.passed:
            hint += " (if the names are on another line, give the lines above it with --skip)"
        raise ValueError(f"{self.files[0]} has no column {name!r}{hint}")

    def name_of(self, name: str) -> str:
        """Return a column's name as the table spells it."""
        return self.names[self.find(name)]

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
        plain = self._plain_numbers(position)
        measured = plain is not None and not np.isnan(plain).all()
        if measured and not pc.any(pc.match_substring_regex(column, "^" + LEADING_ZERO)).as_py():
            return "numbers"  # which is quicker to see than to count every value
        values, counts = pc.value_counts(column.drop_null()).flatten()
        kind = kind_of(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))
        typed = not self.delimiter and values.to_pylist() != [""]  # where NA is no gap
        return "text" if kind == "empty" and typed else kind

    def numbers(self, position: int, strict: bool = True) -> Floats:
        """Return a column with NaN where it is missing. If `strict`, any other word is an error."""
        values = self._plain_numbers(position)
        if values is None:
            convert = partial(as_number, decimal=self._decimal, doubtful=self._doubtful_marks)
            values = self._each(position, convert, "give the decimal mark with --decimal")
        if strict:
            self._refuse_strays(position, ~np.isfinite(values), "a finite number")
        return values

    def times(self, position: int) -> Any:
        """Return a column of dates as NumPy times in UTC."""
        column, orders = self.columns[position], self.conventions.dates_by_column
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return np.asarray(column.cast(pa.timestamp("us"), safe=False))
        cells = without_words(self.cells(position))
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):  # if not every cell follows ISO 8601, look at each
                return np.asarray(cells.cast(pa.timestamp("us", zone)).cast(pa.timestamp("us")))
        order = self.conventions.dates or orders.get(position)
        orders[position] = order = order or find_date_order(pc.unique(cells).to_pylist())
        remedy = "give the order with --dates dmy or --dates mdy"
        seconds = self._each(position, partial(as_seconds, order=order), remedy)
        self._refuse_strays(position, np.isnan(seconds), "a date")
        return np.rint(seconds * 1e6).astype("datetime64[us]")

    def text(self, position: int) -> Any:
        """Return a column as trimmed text, with nulls for the words that mean "missing"."""
        words = MISSING_WORDS if self.delimiter else [""]
        cells = without_words(self.cells(position), words, self.conventions.kept)
        failed = pc.match_substring_regex(distinct := pc.unique(cells), FORMULA_ERROR)
        if pc.any(failed).as_py():
            self._refuse_strays(position, pc.is_in(cells, distinct.filter(failed)), "a value")
        return cells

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

    @property
    def _doubtful_marks(self) -> str:
        """Beside semicolons, even 1.234 may be a thousand and more."""
        return ",." if self.delimiter == ";" else ","

    @cached_property
    def _decimal(self) -> str | None:
        texts = [column for column in self.columns if column.type == pa.string()]
        marks = self._doubtful_marks
        self.conventions.decimal = self.conventions.decimal or self.shown_mark
        if self.conventions.decimal is None and any(_holds(own, m) for m in marks for own in texts):
            marked = (own.filter(pc.match_substring_regex(own, r"[.,]\d")) for own in texts)
            self.conventions.decimal = find_decimal_mark(own[:2000].to_pylist() for own in marked)
        return self.conventions.decimal

    def _plain_numbers(self, position: int) -> Floats | None:
        """Return a column that Arrow can convert by itself, or None if each cell needs a look."""
        column = self.columns[position]
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if hasattr(column.type, "unit") and _is_numeric(column.type):  # a duration or a clock
            ticks = column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())
            return np.asarray(ticks.cast(pa.float64(), safe=False)) / _TICKS[column.type.unit]
        if _is_numeric(column.type):
            return np.asarray(column.cast(pa.float64(), safe=False))
        cells = self.cells(position)
        point = self._decimal == "." or not (self._decimal or "." in self._doubtful_marks)
        if not point and _holds(cells, "."):
            return None
        cells = pc.replace_substring(cells, ",", ".") if self._decimal == "," else cells
        for tidied in (lambda: cells, lambda: without_words(cells)):
            with suppress(pa.ArrowInvalid):
                return np.asarray(tidied().cast(pa.float64()))
        return None

    def _each(self, position: int, convert: Callable[[Any], float], remedy: str) -> Floats:
        """Convert each different cell. One that cannot be converted becomes NaN."""
        distinct, places = distinct_cells(self.cells(position))
        values = np.full(len(distinct), np.nan)
        for at, cell in enumerate(distinct):
            try:
                values[at] = convert(cell)
            except AmbiguousError as error:
                raise ValueError(f"{self._label(position)}: {error}; {remedy}") from error
            except (ValueError, OverflowError):
                continue
        return values[places]

    def _refuse_strays(self, position: int, unread: Any, wanted: str) -> None:
        if not len(rows := np.flatnonzero(unread)):
            return
        cells = without_words(self.cells(position).take(rows))
        if (strays := np.asarray(cells.is_valid())).any():
            first = int(strays.argmax())
            raise ValueError(
                f"{self.where(int(rows[first]))}: column {self.names[position]!r} holds "
                f"{cells[first].as_py()[:40]!r}, not {wanted}"
                + (skip_hint(self.origins[rows[first], 1]) if self.delimiter else "")
            )

    def _label(self, position: int) -> str:
        return f"{self.files[0]}, column {self.names[position]!r}"


def without_words(
    cells: Any, words: Iterable[str] = MISSING_NUMBERS, kept: Iterable[str] = ()
) -> Any:
    """Trim cells, and make those that mean "missing" null, unless they are to be kept."""
    cells = pc.utf8_trim_whitespace(cells)
    gaps = pc.is_in(pc.utf8_lower(cells), pa.array(sorted(words)))
    if kept := sorted(kept):
        gaps = pc.and_not(gaps, pc.is_in(cells, pa.array(kept)))
    return pc.if_else(gaps, None, cells)


def distinct_cells(cells: Any) -> tuple[list[Any], Indices]:
    """Return a column's different values, and each row's place among them."""
    distinct = pc.unique(cells)
    return distinct.to_pylist(), np.asarray(pc.index_in(cells, distinct))


def skip_hint(row: int) -> str:
    """A fault near the top of a file may be no row at all."""
    return " (if the table begins lower down, give --skip)" if row <= 10 else ""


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
    quoted = frozenset().union(*(table.quoted for table in tables))
    return replace(tables[0], columns=columns, files=list(files), origins=origins, quoted=quoted)


def _holds(cells: Any, mark: str) -> bool:
    # A look at all the bytes is far quicker than one at each cell, and mostly finds nothing.
    buffers = (chunk.buffers()[2] for chunk in getattr(cells, "chunks", [cells]))
    possible = any(mark.encode() in each.to_pybytes() for each in buffers if each is not None)
    return possible and bool(pc.any(pc.match_substring(cells, mark)).as_py())


def _is_numeric(own: Any) -> bool:
    kinds = ("floating", "integer", "boolean", "decimal", "duration", "time")
    return any(getattr(pa.types, f"is_{kind}")(own) for kind in kinds)


def _fold(name: str) -> str:
    return " ".join(as_text(name).casefold().replace("_", " ").lstrip("#").split())


def rows_left_out(numbers: Iterable[int], why: str) -> str:
    """Count and name some rows, by their numbers in the file."""
    rows = [str(number) for number in numbers]
    return f"{len(rows):,} row{'s' * (len(rows) > 1)} ({why}: row {listed(rows)})"
