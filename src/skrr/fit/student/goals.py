"""What a small model is fitted to, and how it is judged: a teacher, or rows held out."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.groups import assign_folds
from skrr.data.prepared.sample import Sample
from skrr.data.rows.memory import MemoryRows
from skrr.fit.seeding import near_points, pairwise_distances, spread_out
from skrr.fit.student.basis import lift
from skrr.fit.student.losses import Loss, SquaredLoss
from skrr.fit.student.softmax import SoftmaxLoss
from skrr.fit.teacher.model import Teacher
from skrr.runtime.arrays import Floats, Indices

# The share of squared error that a large model gives up for its size.
_IMITATION_TOLERANCE, _HELD_OUT_TOLERANCE = 0.06, 0.025
# A model of this size gives up half as much, for a few more centres cost little.
_SMALL_SIZE, _SMALL_CLASSIFIER = 8, 24
# Penalties, in units of the squared error. Without one, weights cancel and go wild off the data.
_IMITATION_PENALTY, _HELD_OUT_PENALTY = 0.03, 0.3
# No squared error under this share of the target's variance is worth more centres.
_NEGLIGIBLE_ERROR = 1e-5
_SINGLE_PRECISION_ERROR = 1e-3
# The same for classes. A share of log loss shows more in the predictions than one of squared error.
_IMITATED_SHARE, _NEGLIGIBLE_LOG_LOSS = 0.5, 0.03
_IMITATED_CLASS_PENALTY, _HELD_OUT_CLASS_PENALTY = 0.004, 0.05
_MOST_MADE, _CHECKING_POINTS, _MOST_HELD_OUT = 1000, 500, 20_000


@dataclass(frozen=True)
class Goal:
    """Lifted rows to fit and to check, and a loss whose errors are in units of `unit`."""

    rows: MemoryRows
    check: MemoryRows
    all_rows: MemoryRows  # for the last fit, when checking is over
    loss: Loss
    unit: Floats  # for each target, a loss that matters
    unseen_error: Floats  # for each target, the loss that `check` cannot show
    candidates: Callable[[int], Floats]  # draws at most that many places for new centres
    imitates: bool  # the targets have no noise, so an error of 0 is within reach
    floor: float = 0.0  # the loss on `check` of a perfect imitation, which errors leave out
    small_size: int = _SMALL_SIZE

    def limit(self, best: float, size: int) -> float:
        """Return the error at which a model of this size is as good as one with error `best`."""
        share = (size + 1) / (size + 1 + self.small_size)
        if self.imitates:
            return best + share * _IMITATION_TOLERANCE * (1 + best)
        # Among many fits to pure noise, luck alone wins by a few rows' worth of error.
        luck = 6 * best / len(self.check)
        floor = float(np.mean(_NEGLIGIBLE_ERROR / self.unit))
        return best + luck + share * _HELD_OUT_TOLERANCE * (best + floor)

    def expected(self, checked: Floats) -> Floats:
        """Turn errors on `check` into the loss to expect on new rows."""
        return self.unseen_error + self.unit * checked


class _Agreement(Goal):
    """A goal whose tolerance is the user's, and so is the same at every size."""

    def limit(self, best: float, size: int) -> float:
        # The margin is for dropping idle columns, which may add a little to the error.
        return best * (1 + _IMITATION_TOLERANCE) if best else 0.98 * _IMITATION_TOLERANCE


@dataclass(frozen=True)
class Material:
    """Points in the teacher's space, and which of them are for fitting and for checking."""

    points: Floats
    weights: Floats
    fitted: Indices
    checked: Indices
    candidates: Callable[[int], Floats]
    imitates: bool  # some points are made up, so their targets must come from a teacher


def surround(dense: Teacher, sample: Sample, rng: np.random.Generator) -> Material:
    """Add points near the rows, at which to ask the teacher. Its answers have no noise."""
    distances, known = pairwise_distances(dense.points), len(sample)
    fitted = known + int(np.clip(3 * known, 200, _MOST_MADE))
    made, origins = near_points(dense.points, distances, fitted - known + _CHECKING_POINTS, rng)
    return Material(
        points=np.vstack([dense.points, made]),
        weights=np.append(sample.weights, sample.weights[origins]),
        fitted=np.arange(fitted),
        checked=np.r_[: min(known, _CHECKING_POINTS), fitted : known + len(made)],
        candidates=_drawer(dense.points, distances, sample.weights, rng),
        imitates=True,
    )


def hold_out(dense: Teacher, sample: Sample, rng: np.random.Generator) -> Material:
    """Keep the last rows, which the teacher never saw, or some whole groups, for checking."""
    count = min(len(sample) // 5, _MOST_HELD_OUT)
    held = np.arange(len(sample)) >= len(sample) - count
    if sample.groups is not None:
        # Rows of one group tell less than as many others, so these are not capped.
        held = assign_folds(sample.groups[::-1], len(sample), 5)[::-1] == 0
    pull = sample.weights[: len(dense.points)]
    return Material(
        points=dense.encode(sample.unit),
        weights=sample.weights,
        fitted=np.flatnonzero(~held),
        checked=np.flatnonzero(held),
        candidates=_drawer(dense.points, pairwise_distances(dense.points), pull, rng),
        imitates=False,
    )


def error_unit(error: Floats) -> Floats:
    """Return the squared error that matters, given the one that a good model has anyway."""
    return np.maximum(error, _NEGLIGIBLE_ERROR)


def squared_loss(unit: Floats, imitates: bool) -> tuple[SquaredLoss, bool]:
    """Return the loss, and whether single precision will do."""
    penalty = (_IMITATION_PENALTY if imitates else _HELD_OUT_PENALTY) * float(unit.min())
    return SquaredLoss(penalty), bool(unit.min() > _SINGLE_PRECISION_ERROR)


def softmax_loss(log_loss: float, n_classes: int, imitates: bool) -> SoftmaxLoss:
    """Return the loss, given the one that a good model has."""
    unit = max(log_loss, _NEGLIGIBLE_LOG_LOSS) * (_IMITATED_SHARE if imitates else 1)
    penalty = _IMITATED_CLASS_PENALTY if imitates else _HELD_OUT_CLASS_PENALTY
    return SoftmaxLoss(penalty / max(n_classes - 1, 1) ** 0.5 / unit, unit)


def fit_values(material: Material, targets: Floats, unit: Floats, unseen_error: Floats) -> Goal:
    """Aim for a squared error that is small beside `unit`."""
    loss, single = squared_loss(unit, material.imitates)
    arrays = material.points, targets / np.sqrt(unit), material.weights
    return _goal(material, arrays, single, loss, unit, unseen_error)


def fit_classes(material: Material, probabilities: Floats, log_loss: float) -> Goal:
    """Aim for a small cross-entropy. `log_loss` is the one that a good model has anyway."""
    loss = softmax_loss(log_loss, probabilities.shape[1], material.imitates)
    arrays = material.points, probabilities * material.weights[:, None], np.ones(len(probabilities))
    unseen_error = np.full(1, log_loss * material.imitates)
    goal = _goal(material, arrays, True, loss, np.full(1, loss.unit), unseen_error)
    goal = replace(goal, small_size=_SMALL_CLASSIFIER)
    if not material.imitates:
        return goal
    checked = material.checked
    entropy = np.average(
        entr(probabilities[checked]).sum(axis=1), weights=material.weights[checked]
    )
    return replace(goal, floor=float(entropy) / loss.unit)


def agree(
    dense: Teacher,
    fitted: Examples,
    checked: Examples,
    tolerance: float,
    rng: np.random.Generator,
) -> Goal:
    """Fit another model's answers, to within an RMSE of `tolerance` at the checking points."""
    points = dense.encode(dense.columns.to_unit(np.vstack([fitted.X, checked.X])))
    drawer = _drawer(dense.points, pairwise_distances(dense.points), dense.sample.weights, rng)
    first, second = np.split(np.arange(len(points)), [len(fitted.X)])
    material = Material(points, np.ones(len(points)), first, second, drawer, imitates=True)
    # This unit makes the tolerance as large as when imitating, which the search's steps suit.
    unit = np.full(fitted.y.shape[1], tolerance**2 / _IMITATION_TOLERANCE)
    goal = fit_values(material, np.vstack([fitted.y, checked.y]), unit, 0 * unit)
    return _Agreement(**vars(goal))


def _goal(
    material: Material,
    arrays: tuple[Floats, ...],
    single: bool,
    loss: Loss,
    unit: Floats,
    unseen_error: Floats,
) -> Goal:
    def lifted(rows: Indices | slice) -> MemoryRows:
        return lift(MemoryRows.of(*(array[rows] for array in arrays)), single).kept()

    rows, check = lifted(material.fitted), lifted(material.checked)
    all_rows = rows if material.imitates else lifted(slice(None))
    return Goal(
        rows, check, all_rows, loss, unit, unseen_error, material.candidates, material.imitates
    )


def _drawer(
    points: Floats, distances: Floats, pull: Floats, rng: np.random.Generator
) -> Callable[[int], Floats]:
    return lambda count: points[spread_out(distances, pull, count, rng)]
