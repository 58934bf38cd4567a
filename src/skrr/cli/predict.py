"""`skrr predict`: match a table to a model, and write the predictions."""

import csv
import io
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from skrr.files.tables import Table
from skrr.model.arrays import Floats
from skrr.model.record import Model


def predict_table(model: Model, table: Table) -> Floats:
    """Return one row of predictions for each of the table's rows."""
    if model.column_names is not None:
        positions = [table.find(name) for name in model.used_columns]
        if len(set(positions)) < len(positions):
            # Two of the model's names differ only in case or spaces, and one is absent.
            absent = next(name for name in model.used_columns if name not in table.names)
            raise ValueError(f"{table.path} has no column {absent!r}")
    elif len(table.names) == model.n_columns:
        positions = model.used_columns
    else:
        raise ValueError(
            f"the model was fitted without column names, so it needs exactly its "
            f"{model.n_columns} columns in order, and {table.path} has {len(table.names)}"
        )
    X = np.zeros((len(table.rows), model.n_columns), order="F")
    for source, position in zip(model.encoding.source, positions, strict=True):
        X[:, source] = table.numbers(position)
    return model.predict(X).reshape(len(X), -1)


def write_predictions(model: Model, predictions: Floats, stream: BinaryIO) -> None:
    count = predictions.shape[1]
    # The prefix also keeps a spreadsheet from taking a target's name for a formula.
    names = [f"prediction_{name}" for name in model.target_names or range(count)]
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(names if count > 1 else ["prediction"])
    stream.write(header.getvalue().encode())
    columns = pa.table(list(predictions.T), names=names)
    pyarrow.csv.write_csv(columns, stream, pyarrow.csv.WriteOptions(include_header=False))
    stream.flush()
