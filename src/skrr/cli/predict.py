"""`skrr predict`: the columns to write for each batch of a table."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from skrr.data.files.matching import Strangers, match
from skrr.data.files.sources import Source
from skrr.runtime.model import Model

_Columns = list[tuple[str, Any]]


def predict_source(
    model: Model, source: Source, coverage: float | None, carried: Sequence[str]
) -> Iterator[_Columns]:
    """Yield the predictions, then the `carried` columns as they are, with a row for each row."""
    needed = model.needed(intervals=coverage is not None)
    strangers = Strangers(model)
    for table in source.batches():
        positions = [table.find(name) for name in carried]
        matched, X = match(model, table, needed)
        strangers.count(X)
        yield _outputs(matched, X, coverage) + [
            (table.names[at], table.cells(at)) for at in positions
        ]
    for note in source.notes() + strangers.notes():
        click.echo(f"skrr: note: {note}", err=True)


def _outputs(model: Model, X: Any, coverage: float | None) -> _Columns:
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
