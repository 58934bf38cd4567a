"""The default fit, from a table of numbers to a small model."""

from collections.abc import Callable

import numpy as np

from skrr.model.arrays import Floats
from skrr.solvers.assembly import Fit, assemble, fit_mean
from skrr.solvers.columns import find_columns, lone_wild_rows
from skrr.solvers.estimate import estimate_error
from skrr.solvers.goals import hold_out, imitate
from skrr.solvers.outliers import fit_robustly
from skrr.solvers.sample import merge_repeats
from skrr.solvers.shrinking import shrink
from skrr.solvers.targets import describe_targets
from skrr.solvers.tuning import FINE_ROWS

# Up to this many distinct rows, the small model imitates a dense model of them all.
_DENSE_ROWS = 2000
_TUNING_SHARE = 0.25  # of the work, for progress reports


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
    mean_fit = fit_mean(targets, weights, X.shape[1])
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

    search = shrink(
        goal,
        max_centers,
        lambda done: proceed(_TUNING_SHARE + (1 - _TUNING_SHARE) * done),
    )
    return assemble(mean_fit, search, goal, dense, columns, targets)
