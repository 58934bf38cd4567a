"""The default fit, from a table of numbers to a small model."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skrr.model.arrays import Floats, Indices
from skrr.model.encoding import Encoding
from skrr.model.record import Model
from skrr.solvers.columns import find_columns, lone_wild_rows
from skrr.solvers.effects import coordinate_effects
from skrr.solvers.estimate import estimate_error
from skrr.solvers.goals import Goal, hold_out, imitate
from skrr.solvers.outliers import fit_robustly
from skrr.solvers.sample import merge_repeats
from skrr.solvers.shrinking import Rung, shrink
from skrr.solvers.targets import Targets, describe_targets
from skrr.solvers.tuning import FINE_ROWS

DEFAULT_MOST_CENTERS = 256
# Up to this many distinct rows, the small model imitates a dense model of them all.
_DENSE_ROWS = 2000
_TUNING_SHARE = 0.25  # of the work, for progress reports


@dataclass(frozen=True)
class Fit:
    model: Model
    sizes: Indices  # the path: numbers of centres, ...
    errors: Floats  # ... and the estimated RMSE of each target at each


def fit_regression(
    X: Floats,
    y: Floats,
    weights: Floats,
    max_centers: int | None,
    rng: np.random.Generator,
    proceed: Callable[[float], bool] = lambda done: True,
) -> Fit:
    """Fit finite X and two-dimensional y with positive weights.

    `proceed` is told the share of the work that is done, and may end the search early.
    """
    columns = find_columns(X)
    if len(wild := lone_wild_rows(X, columns)):
        X, y, weights = (np.delete(array, wild, axis=0) for array in (X, y, weights))
        columns = find_columns(X)
    targets = describe_targets(y, weights)
    mean_fit = _mean_fit(targets, weights, X.shape[1])
    if max_centers == 0 or not len(columns.source) or not len(targets.varying):
        return mean_fit

    sample = merge_repeats(columns.to_unit(X), targets.standardise(y), weights, rng)
    if len(sample) + sample.replicates < 3:
        return mean_fit
    if len(sample) <= _DENSE_ROWS:
        dense = fit_robustly(columns, sample)
        estimate = estimate_error(columns, dense, sample)
        if not estimate.beats_mean:
            return mean_fit
        goal = imitate(dense, estimate, sample, rng)
    else:
        dense = fit_robustly(columns, sample.take(slice(FINE_ROWS)))
        goal = hold_out(dense, sample, dense.scales * columns.bend(sample.unit, dense.bends), rng)

    chosen, path = shrink(
        goal,
        max_centers or DEFAULT_MOST_CENTERS,
        lambda done: proceed(_TUNING_SHARE + (1 - _TUNING_SHARE) * done),
    )
    if not chosen.size:
        return mean_fit
    encoding = columns.encoding(dense.bends, dense.scales * chosen.basis.scales)
    errors = targets.rescale(np.sqrt([goal.squared_errors(rung.errors) for rung in path]))
    sizes = np.array([rung.size for rung in path])
    errors[sizes == 0] = mean_fit.errors
    return Fit(_with_centers(mean_fit.model, chosen, goal, encoding, targets), sizes, errors)


def _mean_fit(targets: Targets, weights: Floats, n_columns: int) -> Fit:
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
    )
    return Fit(model, np.zeros(1, dtype=np.intp), error[None])


def _with_centers(
    mean_model: Model, rung: Rung, goal: Goal, encoding: Encoding, targets: Targets
) -> Model:
    """Write a rung as a model in the table's own units."""
    used = np.flatnonzero(rung.basis.scales)
    weights = targets.rescale(rung.weights * np.sqrt(goal.unit))
    effects = coordinate_effects(goal.all_rows, rung.basis, rung.weights) @ goal.unit
    importances = np.bincount(encoding.source, effects, minlength=mean_model.n_columns)
    return replace(
        mean_model,
        encoding=encoding.subset(used),
        centers=np.ascontiguousarray((rung.basis.centers * rung.basis.scales)[:, used]),
        weights=weights[:-1],
        intercept=targets.mean + weights[-1],
        estimated_rmse=targets.rescale(np.sqrt(goal.squared_errors(rung.errors))),
        importances=importances / (importances.sum() or 1),
    )
