"""`skrr predict`: the columns to write for each batch of a table."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from skrr.cli.output import note
from skrr.data.files.matching import Strangers, match
from skrr.data.files.sources import Source
from skrr.data.files.tables import concatenate
from skrr.runtime.arrays import Floats
from skrr.runtime.model import Model

_Columns = list[tuple[str, Any]]
_MOST_BACKGROUND = 100  # rows: each costs as much as the first, and a mean of more hardly moves


@dataclass(frozen=True)
class Extras:
    """What the user wants beside the predictions."""

    interval: float | None = None
    std: bool = False
    gradient: bool = False
    explain: bool = False
    background: Path | None = None
    carried: Sequence[str] = ()


def predict_source(model: Model, source: Source, extras: Extras) -> Iterator[_Columns]:
    """Yield the predictions, the extras, and the carried columns as they are, row for row."""
    needed = model.needed(intervals=extras.interval is not None or extras.std)
    strangers, notes = Strangers(model), list[str]()
    background = None
    if extras.background is not None:
        background = _background(model, replace(source, path=extras.background), notes)
    for table in source.batches():
        positions = [table.find(name) for name in extras.carried]
        matched, X = match(model, table, needed)
        strangers.count(X)
        columns = _predictions(matched, X, extras)
        if extras.gradient:
            columns += _by_column(model, "gradient", matched.gradient(X))
        if extras.explain or background is not None:
            with warnings.catch_warnings(record=True) as caught:
                shares = matched.contributions(X, background)
            notes += [str(warning.message) for warning in caught]
            columns += _by_column(model, "contribution", shares)
            columns += _by_output(model, "baseline", shares[:, -1])
        yield columns + [(table.names[at], table.cells(at)) for at in positions]
    note(source.notes() + strangers.notes() + notes)


def _predictions(model: Model, X: Any, extras: Extras) -> _Columns:
    if model.classes is not None:
        probabilities = model.predict_proba(X)
        names = [f"probability_{label}" for label in model.classes]
        labels = model.classes[probabilities.argmax(axis=1)]
        return [("prediction", labels), *zip(names, probabilities.T, strict=True)]
    columns = _by_output(model, "prediction", model.predict(X))
    if extras.interval is not None:
        bounds = model.predict_interval(X, extras.interval)
        lower = _by_output(model, "lower", bounds[..., 0])
        upper = _by_output(model, "upper", bounds[..., 1])
        columns += [column for pair in zip(lower, upper, strict=True) for column in pair]
    if extras.std:
        columns += _by_output(model, "std", model.predict(X, return_std=True)[1])
    return columns


def _by_output(model: Model, name: str, values: Floats) -> _Columns:
    """Name a column for each target or logit."""
    columns = values.reshape(len(values), -1).T
    if len(columns) == 1:
        return [(name, columns[0])]
    outputs = model.targets if model.classes is None else model.classes
    return [(f"{name}_{output}", own) for output, own in zip(outputs, columns, strict=True)]


def _by_column(model: Model, kind: str, values: Floats) -> _Columns:
    """Name a column for each output and each input that the model uses."""
    used = zip(model.used_columns, model.needed(), strict=True)
    return [own for name, at in used for own in _by_output(model, f"{kind}_{name}", values[:, at])]


def _background(model: Model, source: Source, notes: list[str]) -> Any:
    table = concatenate(list(source.batches()))
    if len(table) > _MOST_BACKGROUND:
        notes.append(f"the background is {_MOST_BACKGROUND} rows drawn from {len(table):,}")
        table = table.take(np.random.default_rng(0).permutation(len(table))[:_MOST_BACKGROUND])
    return match(model, table, model.needed())[1]
