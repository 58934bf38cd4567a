"""What a small model is fitted to, and how it is judged: a dense model, or rows held out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from skrr.model.arrays import Floats, Indices
from skrr.rows import MemoryRows, Rows
from skrr.solvers.dense import DenseModel
from skrr.solvers.estimate import Estimate
from skrr.solvers.moving import lift
from skrr.solvers.sample import Sample
from skrr.solvers.seeding import near_points, pairwise_distances, spread_out

# The share of squared error that a large model gives up for its size.
_IMITATION_TOLERANCE, _HELD_OUT_TOLERANCE = 0.06, 0.025
# A model of this size gives up half as much, for a few more centres cost little.
_SMALL_SIZE = 8
# Penalties, in units of the squared error. Without one, weights cancel and go wild off the data.
_IMITATION_PENALTY, _HELD_OUT_PENALTY = 0.03, 0.3
# No squared error under this share of the target's variance is worth more centres.
_NEGLIGIBLE_ERROR = 1e-5
_SINGLE_PRECISION_ERROR = 1e-3
_CHECKING_POINTS, _MOST_HELD_OUT = 500, 5000

Points: TypeAlias = tuple[Floats, Floats]  # inputs and targets


@dataclass(frozen=True)
class Goal:
    """Lifted rows to fit and to check. Targets are divided by the root of `unit`."""

    rows: Rows
    check: Rows
    all_rows: Rows  # for the last fit, when checking is over
    unit: Floats  # for each target, a squared error that matters
    unseen_error: Floats  # for each target, the squared error that `check` cannot show
    penalty: float
    candidates: Callable[[int], Floats]  # draws at most that many places for new centres
    imitates: bool  # the targets have no noise, so an error of 0 is within reach

    def limit(self, best: float, size: int) -> float:
        """Return the error at which a model of this size is as good as one with error `best`."""
        share = (size + 1) / (size + 1 + _SMALL_SIZE)
        if self.imitates:
            return best + share * _IMITATION_TOLERANCE * (1 + best)
        # Among many fits to pure noise, luck alone wins by a few rows' worth of error.
        luck = 6 * best / len(self.check)
        floor = float(np.mean(_NEGLIGIBLE_ERROR / self.unit))
        return best + luck + share * _HELD_OUT_TOLERANCE * (best + floor)

    def squared_errors(self, checked: Floats) -> Floats:
        """Turn errors on `check` into those expected of the standardised targets on new rows."""
        return self.unseen_error + self.unit * checked


class _Agreement(Goal):
    """A goal whose tolerance is the user's, and so is the same at every size."""

    def limit(self, best: float, size: int) -> float:
        # The margin is for dropping idle columns, which may add a little to the error.
        return best * (1 + _IMITATION_TOLERANCE) if best else 0.98 * _IMITATION_TOLERANCE


def imitate(
    dense: DenseModel, estimate: Estimate, sample: Sample, rng: np.random.Generator
) -> Goal:
    """Fit the dense model's predictions, which unlike a few noisy targets cannot be overfitted."""
    error = estimate.error
    unit = np.maximum(np.minimum(estimate.typical_error, sample.repeat_error), _NEGLIGIBLE_ERROR)
    distances = pairwise_distances(dense.points)
    known = len(sample)
    fitted = known + int(np.clip(3 * known, 200, 1000))
    made, origins = near_points(dense.points, distances, fitted - known + _CHECKING_POINTS, rng)
    points = np.vstack([dense.points, made])
    targets = dense.predict(points)
    if sample.inputs_recur:
        error = sample.repeat_error + sample.mean_square(targets[:known] - sample.targets)
    select = _selector(points, targets, np.append(sample.weights, sample.weights[origins]), unit)
    rows = select(slice(fitted))
    return Goal(
        rows=rows,
        check=select(np.r_[: min(known, _CHECKING_POINTS), fitted : len(points)]),
        all_rows=rows,
        unit=unit,
        unseen_error=error,
        penalty=_IMITATION_PENALTY * float(unit.min()),
        candidates=lambda count: points[spread_out(distances, sample.weights, count, rng)],
        imitates=True,
    )


def hold_out(dense: DenseModel, sample: Sample, points: Floats, rng: np.random.Generator) -> Goal:
    """Fit the targets themselves, and check on the last rows, which the dense model never saw."""
    unit = np.maximum(dense.sample.mean_square(dense.left_out) + sample.scatter, _NEGLIGIBLE_ERROR)
    distances = pairwise_distances(dense.points)
    pull = sample.weights[: len(distances)]
    fitted = len(sample) - min(len(sample) // 5, _MOST_HELD_OUT)
    select = _selector(points, sample.targets, sample.weights, unit)
    return Goal(
        rows=select(slice(fitted)),
        check=select(slice(fitted, None)),
        all_rows=select(slice(None)),
        unit=unit,
        unseen_error=sample.scatter,
        penalty=_HELD_OUT_PENALTY * float(unit.min()),
        candidates=lambda count: points[spread_out(distances, pull, count, rng)],
        imitates=False,
    )


def agree(
    dense: DenseModel, fitted: Points, checked: Points, tolerance: float, rng: np.random.Generator
) -> Goal:
    """Fit another model's answers, to within an RMSE of `tolerance` at the checking points."""
    points, targets = (np.vstack(pair) for pair in zip(fitted, checked, strict=True))
    # This unit makes the tolerance as large as when imitating, which the search's steps suit.
    unit = np.full(targets.shape[1], tolerance**2 / _IMITATION_TOLERANCE)
    distances = pairwise_distances(dense.points)
    select = _selector(points, targets, np.ones(len(points)), unit)
    rows = select(slice(len(fitted[0])))
    return _Agreement(
        rows=rows,
        check=select(slice(len(fitted[0]), None)),
        all_rows=rows,
        unit=unit,
        unseen_error=0 * unit,
        penalty=_IMITATION_PENALTY * float(unit[0]),
        candidates=lambda count: dense.points[
            spread_out(distances, dense.sample.weights, count, rng)
        ],
        imitates=True,
    )


def _selector(
    points: Floats, targets: Floats, weights: Floats, unit: Floats
) -> Callable[[slice | Indices], Rows]:
    targets, single = targets / np.sqrt(unit), bool(unit.min() > _SINGLE_PRECISION_ERROR)
    return lambda rows: lift(MemoryRows((points[rows], targets[rows], weights[rows])), single)
