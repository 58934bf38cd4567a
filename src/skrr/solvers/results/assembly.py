"""Write what a solver found as a model, in the table's own units."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skrr.model.arrays import Floats
from skrr.model.encoding import Encoding
from skrr.model.record import Model
from skrr.solvers.dense.model import DenseModel
from skrr.solvers.sparse.goals import Goal
from skrr.solvers.sparse.shrinking import Rung, effects_of
from skrr.solvers.table.examples import Examples
from skrr.solvers.table.groups import error_of_mean
from skrr.solvers.table.targets import Targets

# Importances of the sizes that were not chosen are worth less time.
PATH_ROWS = 256


@dataclass(frozen=True)
class Fit:
    model: Model
    path: list[Model]  # in order of size, the chosen one among them
    actual: Floats  # the targets of some rows, ...
    left_out: Floats  # ... and what the model would have predicted without them
    noise: Floats | None = None  # their noise level, as a factor on the intervals
    direct: bool = False  # it was fitted to the rows themselves, and not to a dense model

    def with_model(self, model: Model) -> "Fit":
        """Put a model that has learned from more rows in the chosen one's place."""
        path = [model if each is self.model else each for each in self.path]
        return replace(self, model=model, path=path, direct=True)

    def map(self, change: Callable[[Model], Model]) -> "Fit":
        path = [change(each) for each in self.path]
        return replace(self, model=path[self.path.index(self.model)], path=path)


def constant_model(intercept: Floats, low: Floats, high: Floats, examples: Examples) -> Model:
    """Return the model with no centres."""
    return Model(
        encoding=Encoding.empty(),
        centers=np.empty((0, 0)),
        weights=np.empty((0, len(intercept))),
        intercept=intercept,
        output_low=low,
        output_high=high,
        importances=np.zeros(examples.X.shape[1]),
        n_rows=len(examples.X),
        n_columns=examples.X.shape[1],
    )


def mean_model(targets: Targets, examples: Examples) -> Model:
    """Return the regression with no centres."""
    weights = examples.weights
    count = max(2.0, weights.sum() ** 2 / (weights @ weights))
    error = targets.spread * np.sqrt((count + 1) / (count - 1))
    if examples.groups is not None:
        squares = error_of_mean(targets.standardise(examples.y), weights, examples.groups)
        error = targets.rescale(np.sqrt(squares))
    model = constant_model(targets.mean, targets.low, targets.high, examples)
    return replace(model, estimated_rmse=error)


def with_basis(constant: Model, rung: Rung, goal: Goal, dense: DenseModel, n_rows: int) -> Model:
    """Give a model a rung's centres, and importances measured on so many rows."""
    basis, columns = rung.basis, dense.columns
    used = np.flatnonzero(basis.scales)
    effects = effects_of(goal, rung, n_rows) @ goal.unit
    importances = np.bincount(columns.source, effects, minlength=constant.n_columns)
    return replace(
        constant,
        encoding=columns.encoding(dense.bends, dense.scales * basis.scales).subset(used),
        centers=np.ascontiguousarray((basis.centers * basis.scales)[:, used]),
        importances=importances / (importances.sum() or 1),
    )


def regression_model(
    mean: Model, rung: Rung, goal: Goal, dense: DenseModel, targets: Targets, n_rows: int
) -> Model:
    if not rung.size:
        return mean
    weights = targets.rescale(rung.weights * np.sqrt(goal.unit))
    return replace(
        with_basis(mean, rung, goal, dense, n_rows),
        weights=weights[:-1],
        intercept=targets.mean + weights[-1],
        estimated_rmse=targets.rescale(np.sqrt(goal.expected(rung.errors))),
    )
