"""Find in a table the columns that a model needs, and turn them into its numbers."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from skrr.files.tables import Table, distinct_cells
from skrr.model.arrays import Floats, Indices
from skrr.model.record import Model


def match(model: Model, table: Table, source: Indices) -> tuple[Model, Any]:
    """Return the model's `source` columns as a frame of numbers, and a model that takes it."""
    names = tuple(map(str, range(model.n_columns)))
    # A frame needs a column to have any rows.
    columns: dict[str, Any] = {"": pa.nulls(len(table))}
    for own, position in zip(source.tolist(), _locate(model, table, source), strict=True):
        found = np.zeros(len(table)) if position is None else _numbers(model, own, table, position)
        columns[names[own]] = found
    return replace(model.on_numbers(), column_names=names), pa.table(columns)


def _locate(model: Model, table: Table, source: Indices) -> list[int | None]:
    """Return where the table has each column; None for one that a sparse file leaves out."""
    width, file = len(table.names), table.files[0]
    if model.column_names is None:
        if table.sparse:
            return [own + 1 if own + 1 < width else None for own in source.tolist()]
        if width != model.n_columns:
            raise ValueError(
                f"the model was fitted without column names, so it needs exactly its "
                f"{model.n_columns} columns in order, and {file} has {width}"
            )
        return list(source.tolist())
    wanted = model.labels(source)
    if table.sparse and all(name.isdigit() for name in wanted):
        return [table.find(name) if name in table.names else None for name in wanted]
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


def _numbers(model: Model, own: int, table: Table, position: int) -> Floats:
    schema, name = model.schema, table.names[position]
    if own in schema.dates:
        return schema.to_numbers(table.times(position), own, name)
    if own not in schema.categories:
        return table.numbers(position)
    distinct, places = distinct_cells(table.cells(position))
    return schema.to_numbers(np.array(distinct, dtype=object), own, name)[places]
