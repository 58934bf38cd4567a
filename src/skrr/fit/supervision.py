"""Where a student's targets come from, and how its size is judged.

On a small table, free centres would overfit the few noisy targets, so the student distils the
teacher. On a large one it fits the rows themselves, and some are held out to judge it.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from skrr.data.prepared.groups import assign_folds
from skrr.data.prepared.table import Prepared
from skrr.fit.losses import SoftmaxLoss, TweedieLoss
from skrr.fit.results.intervals import Probes
from skrr.fit.seeding import blend, neighbour_pairs, pairwise_distances, spread_out
from skrr.fit.student.adam import BATCH_ROWS
from skrr.fit.student.goal import Goal, Lesson
from skrr.fit.student.model import Student
from skrr.fit.student.path import Entry
from skrr.fit.student.ridge import deviances
from skrr.fit.student.space import EDGE, Space
from skrr.fit.student.terms import candidate_terms
from skrr.fit.tasks import Tutor
from skrr.fit.teacher.model import Teacher
from skrr.fit.teacher.set_points import error_between_levels
from skrr.runtime.arrays import Floats

# The share of its error that a large student gives up for its size.
DISTILLED_TOLERANCE, _HELD_OUT_TOLERANCE = 0.06, 0.025
# Where the noise is far larger than the teacher's own uncertainty, the tolerance is instead
# measured against this multiple of that: at most half of it is then given up.
_UNCERTAINTIES, _JITTERS = 8.0, 3.0
_MADE_POINTS, _CHECKING_POINTS, _BOX_POINTS = (300, 600), 500, 300
_SIGNIFICANCE = 3.0  # a term's squared t-value: between Akaike's 2 and the 5% level's 4
_PRECISE, _EXACT = 0.02, 1e-6  # noise, as shares of the variance
_MOST_HELD_OUT = 20_000  # which measure an error to within 1%
_LUCKY_ROWS = 6  # among many fits to pure noise, luck alone wins by so many rows' worth of error
# The search trains each size briefly. The chosen one is then trained in full, on all the rows.
_LAST_EPOCHS, _LAST_STEPS, _LAST_RATE = 30, (500, 3000), 0.02
_LEAST_SCALE = 0.4  # of the typical one: many more rows may find a use for a column


@dataclass(frozen=True)
class Supervision(Goal):
    shift: Floats  # how each given row's prediction moves when it is left out; NaN if unknown
    unseen_error: Floats  # the deviance that the checked rows cannot show
    optimism: float  # the factor by which the rows left out understate the error
    probes: Probes | None

    def deviance(self, entry: Entry) -> Floats:
        """Return the deviance to expect on new rows."""
        return self.unseen_error + self.loss.unit * np.maximum(entry.errors, 0)

    @abstractmethod
    def finish(self, student: Student) -> Student:
        """Let the chosen student learn from whatever was kept from it."""


@dataclass(frozen=True)
class Distillation(Supervision):
    noise: float = 0.0  # the variance of a mean of all the rows, in the loss's unit
    is_noisy = False

    @property
    def insignificance(self) -> float:
        return _SIGNIFICANCE * self.noise

    def limit(self, best: float, worst: float, size: float) -> float:
        return best + self.share(size) * DISTILLED_TOLERANCE * (1 + best)

    def finish(self, student: Student) -> Student:
        return student


class Query(Distillation):
    """The answers are a function's. The tolerance is the user's, and the same at every size."""

    def limit(self, best: float, worst: float, size: float) -> float:
        # The margin is for dropping idle columns, which may add a little to the error.
        return best * (1 + DISTILLED_TOLERANCE) if best else 0.98 * DISTILLED_TOLERANCE


@dataclass(frozen=True)
class HoldOut(Supervision):
    independent: bool = True
    is_noisy = True

    def among_polynomials(self, students: list[Student], errors: Floats) -> Floats:
        """Few terms are compared more surely on the fitted rows, at Schwarz's price for each."""
        if not self.independent:
            return errors
        lesson = self.fitted.take(slice(_MOST_HELD_OUT))
        totals = (deviances(self.rows(own, lesson), self.loss, own) for own in students)
        scores = np.array([total[0] / weight for total, weight in totals])
        prices = np.log(len(lesson)) / len(lesson) * np.array([[_choices(own)] for own in students])
        scores += prices * self._dispersion(scores)
        best = scores.sum(axis=1).argmin()
        # The prices have allowed for luck, so the others are not to be forgiven it again.
        luck = _LUCKY_ROWS * self._dispersion(errors[best]) / len(self.checked)
        others = np.arange(len(scores))[:, None] != best
        return errors[best] * (scores + 1e-300) / (scores[best] + 1e-300) + luck * others

    def limit(self, best: float, worst: float, size: float) -> float:
        # Where noise is most of the error, a share of that would be much of what there is to learn.
        matters = min(best + 1e-8 / self.loss.unit.mean(), max(worst - best, 0))
        luck = _LUCKY_ROWS * float(self._dispersion(np.array(best))) / len(self.checked)
        return best + luck + self.share(size) * _HELD_OUT_TOLERANCE * matters

    def errors(self, student: Student) -> Floats:
        # One large value among the checked rows can make a narrow centre look good.
        doubt = (self._skewness - 1) * student.prices[: student.n_centers].sum() / len(self.checked)
        return super().errors(student) * (1 + doubt)

    def _dispersion(self, errors: Floats) -> Floats:
        """Return about how much a row's deviance can be lowered by luck."""
        if isinstance(self.loss, SoftmaxLoss):
            return np.full_like(errors, 1 / self.loss.unit[0])
        return errors * self._skewness

    @cached_property
    def _skewness(self) -> float:
        """Luck goes by the squared residuals, which skewed noise lifts above the deviance."""
        if not isinstance(self.loss, TweedieLoss):
            return 1.0
        y = self.fitted.targets[:_MOST_HELD_OUT].T
        squares, deviance = self.loss.residuals(0 * y, y) ** 2, self.loss.deviance(0 * y, y)
        # Only where noise is most of the spread does the targets' skewness tell of the noise's.
        noisy = self.loss.unit.min() > deviance.mean() / 2
        return max(1.0, float(squares.mean() / deviance.mean())) if noisy else 1.0

    def finish(self, student: Student) -> Student:
        pairs = zip(vars(self.checked).values(), vars(self.fitted).values(), strict=True)
        every = Lesson(*map(np.concatenate, pairs))
        if student.curves is None:
            return self.train(student, 20, every)
        steps = int(np.clip(_LAST_EPOCHS * len(every) / BATCH_ROWS, *_LAST_STEPS))
        return self.train_by_batches(
            student, steps, _LAST_RATE, float(self.errors(student).mean()), every
        )


def _choices(student: Student) -> int:
    """A term of a higher degree is the luckiest of more rivals, and a warp is a parameter too."""
    return int(student.powers.sum() + np.count_nonzero(student.space.warps[student.used]))


def supervise(table: Prepared, tutor: Tutor, rng: np.random.Generator) -> Supervision | None:
    """Return None if the teacher has seen all there is, and has found nothing."""
    if not tutor.plan.is_covered_by(tutor.teacher):
        return _hold_out(table, tutor, rng)
    return None if tutor.shift is None else _distil(table, tutor, tutor.shift, rng)


def starting_from(
    teacher: Teacher, scales: Floats, table: Prepared, rng: np.random.Generator
) -> dict[str, Any]:
    """Return the fields of a `Goal` that say where students start."""
    space, sample = Space.of(teacher.columns, teacher.warps), teacher.sample

    @cache
    def distances() -> Floats:
        return pairwise_distances(scales * teacher.standardise(sample.unit))

    relevance = np.maximum(teacher.relevance, scales / scales.max() * (teacher.degree < 2))
    return {
        "space": space,
        "scales": scales * space.standardising,
        "terms": candidate_terms(relevance, teacher.columns.levels, teacher.degree),
        "places": lambda count: sample.unit[spread_out(distances(), sample.weights, count, rng)],
        "n_numbers": table.expansion.n_numbers[teacher.columns.source],
    }


def _distil(table: Prepared, tutor: Tutor, shift: Floats, rng: np.random.Generator) -> Distillation:
    """Ask the teacher at its rows, near them, and all over their box, corners included."""
    teacher, task, sample = tutor.teacher, tutor.task, tutor.plan.taught_rows()
    start = starting_from(teacher, teacher.scales, table, rng)
    space, known = start["space"], len(sample)
    points, made = space.points(sample.unit), int(np.clip(3 * known, *_MADE_POINTS))
    distances = pairwise_distances(teacher.relevance * teacher.standardise(sample.unit))
    origins, partners = neighbour_pairs(distances, made + _CHECKING_POINTS, rng)
    near = blend(points[origins], points[partners], rng).clip(-EDGE, EDGE)
    box = rng.uniform(-1, 1, (_BOX_POINTS, len(space)))
    box[::5] = np.sign(box[::5])
    # Nothing lies between two categories.
    flags = table.expansion.is_tabled[teacher.columns.source] & (teacher.columns.levels == 2)
    box[:, flags] = np.sign(box[:, flags])
    near[:, flags] = points[np.where(rng.random(len(near)) < 0.5, origins, partners)][:, flags]
    unit = np.vstack([sample.unit, space.to_unit(np.vstack([box, near]))])

    # A point in the box counts only as far as the teacher is as sure there as near its rows.
    probed = unit[known : known + 2 * _BOX_POINTS]
    variance = teacher.variance(probed)
    usual, total = variance[_BOX_POINTS:].mean(axis=0), variance + teacher.noise + 1e-30
    trust = np.minimum((usual + 1e-30) / (variance[:_BOX_POINTS] + 1e-30), 1).mean(axis=1)
    answers = tutor.answer(unit)
    weights = np.r_[sample.weights, trust * min(1, 100 / known), sample.weights[origins]]
    weights = weights * task.confidence(answers) + 1e-12
    lesson = Lesson(unit, answers, weights / weights[:known].mean())

    error, fitted = tutor.typical_error, known + _BOX_POINTS + made
    unseen, noise = tutor.error, 0 * error
    if len(error) == answers.shape[1]:
        # Noise in near-copies' inputs is an error that no model can avoid.
        given = np.flatnonzero(sample.members >= 0)[:_BOX_POINTS]
        own = tutor.answer(teacher.columns.to_unit(table.examples.X[given]))
        jitter = np.mean((own - tutor.answer(sample.unit[sample.members[given]])) ** 2, axis=0)
        error = np.minimum(error, _UNCERTAINTIES * usual) + _JITTERS * jitter
        # A noisy table's terms are mostly real, if small; a precise one's are few or nil.
        noise = teacher.noise / known * np.where(teacher.noise < _PRECISE, 1, 1 / _SIGNIFICANCE)
        # Readings at set points are continuous, so new rows will fall between them too.
        # So may exact ones, of which the rows themselves show no error at all.
        exact = sample.inputs_recur & (unseen < _EXACT) & (teacher.columns.levels > 2).any()
        if (exact | (jitter > unseen / 100)).any():
            unseen = np.maximum(unseen, np.maximum(usual, error_between_levels(teacher)))
    loss = task.loss(error, distilled=True)
    left_out = teacher.sample.mean_square(teacher.left_out) + teacher.sample.scatter
    return Distillation(
        fitted=lesson.take(slice(fitted)),
        checked=lesson.take(np.r_[: min(known, _CHECKING_POINTS), fitted : len(lesson)]),
        loss=loss,
        noise=float(np.mean(noise / loss.unit)),
        small_size=task.small_size,
        shift=shift,
        unseen_error=unseen,
        optimism=float(np.clip(tutor.error.sum() / (left_out.sum() + 1e-300), 1, 2)),
        probes=Probes(probed, total, _BOX_POINTS),
        **start,
    )


def _hold_out(table: Prepared, tutor: Tutor, rng: np.random.Generator) -> HoldOut:
    """Keep the last rows, which the teacher never saw, or some whole groups, for checking."""
    teacher, task, sample = tutor.teacher, tutor.task, tutor.plan.sample
    held = np.arange(len(sample)) >= len(sample) - min(len(sample) // 5, _MOST_HELD_OUT)
    if sample.groups is not None:
        # Rows of one group tell less than as many others, so these are not capped.
        held = assign_folds(sample.groups[::-1], len(sample), 5)[::-1] == 0
    lesson = Lesson(sample.unit, task.observed(sample), sample.weights)
    return HoldOut(
        fitted=lesson.take(np.flatnonzero(~held)),
        checked=lesson.take(np.flatnonzero(held)),
        loss=task.loss(tutor.typical_error, distilled=False),
        small_size=task.small_size,
        shift=np.where(held[sample.members], 0, np.nan)[:, None] * lesson.targets[:1],
        unseen_error=sample.scatter if len(tutor.error) == lesson.targets.shape[1] else np.zeros(1),
        optimism=1.0,
        probes=None,
        independent=sample.groups is None,
        **starting_from(teacher, teacher.revived_scales(_LEAST_SCALE), table, rng),
    )
