"""Write what a solver found as a model, in the table's own units."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.groups import error_of_mean
from skrr.data.prepared.targets import Targets
from skrr.fit.student.goals import Goal
from skrr.fit.student.shrinking import Rung, effects_of
from skrr.fit.teacher.model import Teacher
from skrr.runtime.arrays import Floats
from skrr.runtime.formula import Formula
from skrr.runtime.model import Model
from skrr.runtime.ops import Centers

# Importances of the sizes that were not chosen are worth less time.
PATH_ROWS = 256


@dataclass(frozen=True)
class Fit:
    model: Model
    path: list[Model]  # in order of size, the chosen one among them
    actual: Floats  # the targets of some rows, ...
    left_out: Floats  # ... and what the model would have predicted without them
    noise: Floats | None = None  # their noise level, as a factor on the intervals
    direct: bool = False  # it was fitted to the rows themselves, and not to a teacher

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
        formula=Formula(intercept, bounds=np.array([low, high])),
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


def with_basis(constant: Model, rung: Rung, goal: Goal, dense: Teacher, n_rows: int) -> Model:
    """Give a model a rung's centres, and importances measured on so many rows."""
    basis, columns = rung.basis, dense.columns
    used = np.flatnonzero(basis.scales)
    effects = effects_of(goal, rung, n_rows) @ goal.unit
    importances = np.bincount(columns.source, effects, minlength=constant.n_columns)
    formula = replace(
        constant.formula,
        encoding=columns.encoding(dense.warps, dense.scales * basis.scales).subset(used),
        centers=Centers(np.ascontiguousarray((basis.centers * basis.scales)[:, used])),
    )
    return replace(constant, formula=formula, importances=importances / (importances.sum() or 1))


def regression_model(
    mean: Model, rung: Rung, goal: Goal, dense: Teacher, targets: Targets, n_rows: int
) -> Model:
    if not rung.size:
        return mean
    weights = targets.rescale(rung.weights * np.sqrt(goal.unit))
    model = with_basis(mean, rung, goal, dense, n_rows)
    return replace(
        model,
        formula=replace(model.formula, weights=weights[:-1], intercept=targets.mean + weights[-1]),
        estimated_rmse=targets.rescale(np.sqrt(goal.expected(rung.errors))),
    )
