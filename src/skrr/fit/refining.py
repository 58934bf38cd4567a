"""Refine a model that was found on a sample, by a few passes over all the rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from skrr.data.rows.blocks import Block, Rows
from skrr.data.rows.memory import MemoryRows
from skrr.fit.student.basis import Basis, Fitted, lift
from skrr.fit.student.goals import error_unit, softmax_loss, squared_loss
from skrr.fit.student.losses import Loss
from skrr.fit.student.polishing import polish
from skrr.fit.student.shrinking import enough_rows
from skrr.runtime.arrays import Floats
from skrr.runtime.model import Model
from skrr.runtime.ops import Centers

# With more sampled rows than this for each parameter, the centres have nothing more to learn.
_AMPLE_ROWS = 200

# Takes the encoding's source columns, the targets or class numbers, and the weights.
Prepare = Callable[[Floats, Floats, Floats], Block]


def refine(
    model: Model, sample: Block, stream: Callable[[Prepare], Rows], rng: np.random.Generator
) -> Model:
    """`sample` holds the rows that the model was found on, as a `Prepare` takes them."""
    if model.formula.centers is None:
        return model
    centers = model.formula.centers.positions
    outputs = (_Values if model.classes is None else _Classes)(model)
    prepare = partial(_prepare, model, outputs, float(sample[2].mean()))
    rows = lift(stream(prepare), outputs.single)

    start = Fitted(Basis(centers, np.ones(centers.shape[1])), outputs.weights)
    if model.classes is None and _AMPLE_ROWS * centers.size < len(sample[0]):
        found = outputs.loss.settle(rows, start)[0]
    else:
        head = rng.permutation(len(sample[0]))[: enough_rows(start.basis)]
        shuffled = lift(MemoryRows.of(*prepare(*(array[head] for array in sample))), outputs.single)
        found = polish(outputs.loss, shuffled.kept().head(len(head), model.n_centers), rows, start)
    weights, intercept = outputs.written(found.weights)
    return replace(
        model,
        formula=replace(
            model.formula,
            encoding=model.formula.encoding.scaled(found.basis.scales),
            centers=Centers(found.basis.centers * found.basis.scales),
            weights=weights,
            intercept=intercept,
        ),
        n_rows=len(rows),
    )


def _prepare(
    model: Model,
    outputs: "_Values | _Classes",
    mean_weight: float,
    values: Floats,
    y: Floats,
    weights: Floats,
) -> Block:
    points = model.formula.encoding.encode(values.astype(np.float64, copy=False))
    return points, *outputs.targets(y, np.maximum(weights / mean_weight, 1e-30))


class _Values:
    """A regression's outputs, in units of its own error."""

    def __init__(self, model: Model) -> None:
        spread = model.require_intervals().far_error
        relative = np.asarray(model.estimated_rmse) / np.where(spread > 0, spread, 1)
        unit = error_unit(np.where(spread > 0, relative**2, 1))
        loss, self.single = squared_loss(unit, imitates=False)
        self.loss: Loss = loss
        self._model, self._size = model, spread * np.sqrt(unit)
        self._middle = (np.asarray(model.formula.bounds) / 2).sum(axis=0)
        self.weights = np.zeros((model.n_centers + 1, len(spread)))  # they are solved afresh

    def targets(self, y: Floats, weights: Floats) -> Block:
        # A target far beyond all that were sampled would count for more than all the others.
        held = np.clip(y, *np.asarray(self._model.formula.bounds))
        return (held - self._middle) / np.where(self._size > 0, self._size, 1), weights

    def written(self, weights: Floats) -> tuple[Floats, Floats]:
        return weights[:-1] * self._size, self._middle + weights[-1] * self._size


class _Classes:
    """A classifier's outputs, as a logit for every class."""

    def __init__(self, model: Model) -> None:
        count, self.single = len(model.classes), True
        self.loss: Loss = softmax_loss(model.estimated_log_loss or 0, count, imitates=False)
        weights = np.vstack([np.asarray(model.formula.weights), model.formula.intercept])
        self.weights = weights * [-0.5, 0.5] if count == 2 else weights

    def targets(self, y: Floats, weights: Floats) -> Block:
        return (y == np.arange(self.weights.shape[1])) * weights[:, None], np.ones(len(y))

    def written(self, weights: Floats) -> tuple[Floats, Floats]:
        weights = np.diff(weights) if weights.shape[1] == 2 else weights
        return weights[:-1], weights[-1]
