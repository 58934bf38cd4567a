"""Write what a solver found as a model, in the table's own units."""

from dataclasses import dataclass, replace

import numpy as np

from skrr.model.arrays import Floats, Indices
from skrr.model.encoding import Encoding
from skrr.model.record import Model
from skrr.solvers.columns import Columns
from skrr.solvers.dense import DenseModel
from skrr.solvers.effects import coordinate_effects
from skrr.solvers.goals import Goal
from skrr.solvers.shrinking import Rung
from skrr.solvers.targets import Targets


@dataclass(frozen=True)
class Fit:
    model: Model
    sizes: Indices  # the path: numbers of centres, ...
    errors: Floats  # ... and the estimated RMSE of each target at each


def fit_mean(targets: Targets, weights: Floats, n_columns: int) -> Fit:
    """Return the model with no centres."""
    count = max(2.0, weights.sum() ** 2 / (weights @ weights))
    error = targets.spread * np.sqrt((count + 1) / (count - 1))
    model = Model(
        encoding=Encoding(np.empty(0, dtype=np.intp), *np.empty((5, 0))),
        centers=np.empty((0, 0)),
        weights=np.empty((0, len(error))),
        intercept=targets.mean,
        output_low=targets.low,
        output_high=targets.high,
        estimated_rmse=error,
        importances=np.zeros(n_columns),
        n_rows=len(weights),
        n_columns=n_columns,
    )
    return Fit(model, np.zeros(1, dtype=np.intp), error[None])


def assemble(
    mean_fit: Fit,
    search: tuple[Rung, list[Rung]],
    goal: Goal,
    dense: DenseModel,
    columns: Columns,
    targets: Targets,
) -> Fit:
    """Turn the result of `shrink` into a model and its path."""
    rung, path = search
    if not rung.size:
        return mean_fit
    used = np.flatnonzero(rung.basis.scales)
    weights = targets.rescale(rung.weights * np.sqrt(goal.unit))
    effects = coordinate_effects(goal.all_rows, rung.basis, rung.weights) @ goal.unit
    importances = np.bincount(columns.source, effects, minlength=mean_fit.model.n_columns)
    model = replace(
        mean_fit.model,
        encoding=columns.encoding(dense.bends, dense.scales * rung.basis.scales).subset(used),
        centers=np.ascontiguousarray((rung.basis.centers * rung.basis.scales)[:, used]),
        weights=weights[:-1],
        intercept=targets.mean + weights[-1],
        estimated_rmse=targets.rescale(np.sqrt(goal.squared_errors(rung.errors))),
        importances=importances / (importances.sum() or 1),
    )
    sizes = np.array([step.size for step in path])
    errors = targets.rescale(np.sqrt([goal.squared_errors(step.errors) for step in path]))
    errors[sizes == 0] = mean_fit.errors
    return Fit(model, sizes, errors)
