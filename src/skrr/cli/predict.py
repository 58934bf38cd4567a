"""`skrr predict`: match a table to a model, and write the predictions."""

from typing import Any

import numpy as np

from skrr.files.tables import Table
from skrr.model.arrays import Floats
from skrr.model.record import Model


def predict_table(
    model: Model, table: Table, coverage: float | None
) -> list[list[tuple[str, Any]]]:
    """Return named columns, with a row for each of the table's rows."""
    source = model.encoding.source
    if coverage is not None:
        source = np.append(source, model.require_spread().source)
    X = _inputs(model, table, np.unique(source))
    return [_outputs(model, X, coverage)]


def _outputs(model: Model, X: Any, coverage: float | None) -> list[tuple[str, Any]]:
    if model.classes is not None:
        probabilities = model.predict_proba(X)
        names = [f"probability_{label}" for label in model.classes]
        labels = model.classes[probabilities.argmax(axis=1)]
        return [("prediction", labels), *zip(names, probabilities.T, strict=True)]
    suffixes = [f"_{name}" for name in model.targets] if len(model.targets) > 1 else [""]
    predictions = model.predict(X).reshape(len(X), -1).T
    columns = [(f"prediction{end}", each) for end, each in zip(suffixes, predictions, strict=True)]
    if coverage is not None:
        bounds = model.predict_interval(X, coverage).reshape(len(X), -1).T
        names = [side + end for end in suffixes for side in ("lower", "upper")]
        columns += zip(names, bounds, strict=True)
    return columns


def _inputs(model: Model, table: Table, source: Any) -> Floats:
    used = [model.column_names[at] for at in source] if model.column_names else source
    if model.column_names is not None:
        positions = [table.find(name) for name in used]
        if len(set(positions)) < len(positions):
            # Two of the model's names differ only in case or spaces, and one is absent.
            absent = next(name for name in used if name not in table.names)
            raise ValueError(f"{table.path} has no column {absent!r}")
    elif len(table.names) == model.n_columns:
        positions = used
    else:
        raise ValueError(
            f"the model was fitted without column names, so it needs exactly its "
            f"{model.n_columns} columns in order, and {table.path} has {len(table.names)}"
        )
    X = np.zeros((len(table.rows), model.n_columns), order="F")
    for at, position in zip(source, positions, strict=True):
        X[:, at] = table.numbers(position)
    return X
