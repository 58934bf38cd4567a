"""Find in a table the columns that a model needs, and turn them into its numbers."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from skrr.data.files.libsvm import ZEROTH
from skrr.data.files.tables import Table, distinct_cells
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.inputs import listed, printable
from skrr.runtime.model import Model
from skrr.runtime.schema import UNLISTED


def match(model: Model, table: Table, source: Indices) -> tuple[Model, Any]:
    """Return the model's `source` columns as a frame of numbers, and a model that takes it."""
    names = tuple(map(str, range(model.n_columns)))
    # A frame needs a column to have any rows.
    columns: dict[str, Any] = {"": pa.nulls(len(table))}
    for own, position in zip(source.tolist(), _locate(model, table, source), strict=True):
        found = np.zeros(len(table)) if position is None else _numbers(model, own, table, position)
        columns[names[own]] = found
    return replace(model.on_numbers(), column_names=names), pa.table(columns)


@dataclass
class Strangers:
    """Counts the rows whose predictions rest on a value that training never met, by its kind."""

    model: Model
    rows: Counter[str] = field(default_factory=Counter)
    cells: Counter[tuple[str, int]] = field(default_factory=Counter)

    def count(self, X: Any) -> None:
        """X is as `match` gives it."""
        model, used = self.model, self.model.needed()
        if not len(used):
            return
        values = np.array([X[str(at)] for at in used]).T
        gaps = np.isnan(values)
        unseen = (values == UNLISTED) & np.isin(used, list(model.schema.categories))
        found = {
            # A column that is empty throughout is more likely a slip than a run of gaps.
            "no value": gaps & (gaps.all(axis=0) | ~np.isin(used, model.schema.gaps)),
            "a category that the model does not know": unseen,
        }
        if model.ranges is not None:
            outside = (model.excess(values) > 0) & ~gaps & ~unseen
            found["a value outside the training range"] = outside
        for what, cells in found.items():
            self.rows[what] += int(cells.any(axis=1).sum())
            counts = zip(used.tolist(), cells.sum(axis=0).tolist(), strict=True)
            self.cells.update({(what, at): count for at, count in counts})

    def notes(self) -> list[str]:
        names = self.model.labels(np.arange(self.model.n_columns))
        notes = []
        for what, count in (+self.rows).items():
            cells = (+self.cells).most_common()
            columns = [f"{printable(names[at])} ({n:,})" for (own, at), n in cells if own == what]
            rows = "1 row has" if count == 1 else f"{count:,} rows have"
            notes.append(f"{rows} {what}, in column {listed(columns)}")
        return notes


def _locate(model: Model, table: Table, source: Indices) -> list[int | None]:
    """Return where the table has each column; None for one that a sparse file leaves out."""
    width, file, wanted = len(table.names), table.files[0], model.labels(source)
    if table.sparse and all(str(name).isdigit() for name in wanted):
        names = _sparse_names(model, table, source)
        return [table.find(name) if name in table.names else None for name in names]
    if model.column_names is None:
        inputs = [at for at, name in enumerate(table.names) if name not in table.marked]
        if len(inputs) != model.n_columns:
            raise ValueError(
                f"the model was fitted without column names, so it needs exactly its "
                f"{model.n_columns} columns in order, and {file} has {len(inputs)}"
            )
        return [inputs[own] for own in source]
    if table.numbered and model.numbered_width not in (None, width):
        if width != model.n_columns:
            raise ValueError(
                f"{file} has no header and {width} columns; it needs all {model.numbered_width} "
                f"that the training file had, or else the {model.n_columns} inputs, in order"
            )
        return list(source.tolist())
    if table.numbered and model.numbered_width is None and wanted:
        raise ValueError(
            f"{file} has no header, and the model needs columns by name, such as {wanted[0]!r}; "
            "give --header if its first row is one"
        )
    positions = [table.find(name) for name in wanted]
    if len(set(positions)) < len(positions):
        # Two of the model's names differ only in case or spaces, and one is absent.
        absent = next(name for name in wanted if name not in table.names)
        raise ValueError(f"{file} has no column {absent!r}")
    return list(positions)


def _sparse_names(model: Model, table: Table, source: Indices) -> list[str]:
    """Return the names under which a LIBSVM file has the model's columns."""
    first, from_zero = table.conventions.first_index, ZEROTH in table.names
    names = model.column_names or ()
    if model.numbered_width is not None and (
        ZEROTH in names or first == 1 or not (from_zero or first == 0)
    ):
        return model.labels(source)
    last = len(table.names) - 1 - from_zero  # the highest index
    if first is None and not from_zero and last < model.n_columns:
        raise ValueError(
            f"nothing tells whether the indices of {table.files[0]} start at 0 or at 1; "
            "give that with --first-index"
        )
    first = int(not from_zero) if first is None else first
    if last - first >= model.n_columns or (from_zero and first):
        raise ValueError(
            f"{table.files[0]} has indices from {int(not from_zero)} to {last}, and the model's "
            f"columns are {first} to {first + model.n_columns - 1}"
        )
    return [str(index + 1) if index else ZEROTH for index in (source + first).tolist()]


def _numbers(model: Model, own: int, table: Table, position: int) -> Floats:
    schema, name = model.schema, table.names[position]
    if own in schema.dates:
        return schema.to_numbers(table.times(position), own, name)
    if own not in schema.categories:
        return table.numbers(position)
    table.text(position)  # refuses a formula's error
    distinct, places = distinct_cells(table.cells(position))
    return schema.to_numbers(np.array(distinct, dtype=object), own, name)[places]
