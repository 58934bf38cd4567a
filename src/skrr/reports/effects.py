"""What a model predicts as one column moves and the others stay as they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats
from skrr.runtime.inputs import as_table, take_rows
from skrr.runtime.model import Model

_POINTS, _MOST_LEVELS, _MOST_ROWS = 60, 20, 200


@dataclass(frozen=True)
class Effect:
    grid: Any  # numbers, times, or the text of categories
    curves: Floats  # (rows, grid, outputs): predictions, or each class's probability
    band: Floats | None  # (grid, outputs, 2): the interval, where there is one typical row


def effect_of(estimator: Any, position: int, X: Any, coverage: float) -> Effect:
    """Move a column through its range in some rows of X, or else in one typical row."""
    model: Model = estimator.model_
    low, typical, high = estimator._marginals
    rows = typical[None].copy()
    if X is not None:
        drawn = np.random.default_rng(0).choice(len(X), min(len(X), _MOST_ROWS), replace=False)
        rows = model.as_numbers(take_rows(as_table(X), drawn))
    grid = shown = np.linspace(low[position], high[position], _POINTS)
    if (levels := model.schema.categories.get(position)) is not None:
        grid = np.arange(min(len(levels), _MOST_LEVELS))
        shown = np.array(levels[:_MOST_LEVELS], dtype=object)
    elif position in model.schema.dates:
        shown = (1e6 * grid).astype("datetime64[us]")

    plain, curves, bands = model.on_numbers(), [], []
    with_band = X is None and model.intervals is not None
    for value in grid:
        rows[:, position] = value
        found = plain.predict(rows) if model.classes is None else plain.predict_proba(rows)
        curves.append(found.reshape(len(rows), -1))
        if with_band:
            bands.append(plain.predict_interval(rows, coverage).reshape(-1, 2))
    return Effect(shown, np.stack(curves, axis=1), np.array(bands) if with_band else None)
