"""What a student is fitted to and judged on."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skrr.data.rows.memory import MemoryRows
from skrr.fit.losses import Loss, SoftmaxLoss, SquaredLoss, in_units
from skrr.fit.student import adam, lbfgs
from skrr.fit.student.effects import coordinate_effects
from skrr.fit.student.model import Student
from skrr.fit.student.ridge import RidgeSystem, deviances, newton_system, solve
from skrr.fit.student.space import Space
from skrr.runtime.arrays import Floats, Indices

# With errors under this share of the variance, kernels need double precision.
_SINGLE_PRECISION_ERROR = 1e-3
# Training takes no more rows than it needs to pin its parameters down.
_ENOUGH_ROWS, _ROWS_PER_PARAMETER, _MOST_TRAINING_ROWS = 8192, 30, 49_152
_LEAST_EFFECT_ROWS, _EFFECT_CELLS = 100, 10**5


@dataclass(frozen=True)
class Lesson:
    """Rows in random order, as `Columns.to_unit` gives them."""

    unit: Floats
    targets: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.unit)

    def take(self, rows: Indices | slice) -> "Lesson":
        return Lesson(self.unit[rows], self.targets[rows], self.weights[rows])


@dataclass(frozen=True)
class Goal(ABC):
    """Errors are mean deviances on the `checked` rows, in the loss's unit."""

    fitted: Lesson
    checked: Lesson
    loss: Loss
    space: Space
    scales: Floats  # for the centres to start with
    terms: Indices  # that are offered
    places: Callable[[int], Floats]  # draws at most that many places for new centres
    n_numbers: Indices  # that encode each coordinate
    small_size: int

    @property
    @abstractmethod
    def is_noisy(self) -> bool:
        """Whether the targets have noise, so that no student can reach an error of 0."""

    @abstractmethod
    def limit(self, best: float, worst: float, size: float) -> float:
        """Return the error at which a student of so many centres is as good as the `best`.

        `worst` is the error of a constant.
        """

    @property
    def insignificance(self) -> float:
        """The error that a term must take away, to be more than the training rows' noise."""
        return 0.0

    def among_polynomials(self, students: list[Student], errors: Floats) -> Floats:
        """Return the errors of students that have no centres, as well as they can be known."""
        return errors

    def share(self, size: float) -> float:
        """A small student is allowed less, for a few more centres cost little."""
        return (size + 1) / (size + 1 + self.small_size)

    @property
    def dtype(self) -> type:
        return np.float32 if self.loss.unit.min() > _SINGLE_PRECISION_ERROR else np.float64

    def rows(self, student: Student, lesson: Lesson) -> MemoryRows:
        # High powers cancel more than single precision can follow.
        dtype = self.dtype if student.powers.max(initial=0) < 4 else np.float64
        return MemoryRows.of(
            student.encode(lesson.unit).astype(dtype), lesson.targets, lesson.weights
        )

    def errors(self, student: Student) -> Floats:
        total, weight = deviances(self.rows(student, self.checked), self.loss, student)
        return total[0] / weight - self._least_error

    def system(self, student: Student, known: bool) -> tuple[RidgeSystem, float]:
        """Return the ridge problem near a student's weights, if `known`, and its rows' weight."""
        if (system := self._of_polynomial(student)) is not None:
            return system, float(self.fitted.weights.sum())
        lesson = self.fitted.take(
            slice(max(_ENOUGH_ROWS, _ROWS_PER_PARAMETER * len(student.weights)))
        )
        system = newton_system(
            self.rows(student, lesson), self.loss, student, student if known else None
        )
        return system, float(lesson.weights.sum())

    def train(self, student: Student, steps: int, lesson: Lesson | None = None) -> Student:
        """Return the student trained, with its weights solved on all the rows."""
        if lesson is None and (system := self._of_polynomial(student)) is not None:
            return replace(student, weights=system.solve())
        lesson = self.fitted if lesson is None else lesson
        if student.n_centers or isinstance(self.loss, SoftmaxLoss):
            count = np.clip(
                _ROWS_PER_PARAMETER * student.prices.sum(), _ENOUGH_ROWS, _MOST_TRAINING_ROWS
            )
            head = lesson.take(slice(int(count) if student.n_centers else None))
            u: Floats = student.encode(head.unit).astype(self.dtype)
            student = lbfgs.train(student, self.loss, u, head.targets, head.weights, steps)
            if len(head) == len(lesson) and not isinstance(self.loss, SquaredLoss):
                return student
        return solve(self.rows(student, lesson), self.loss, student)

    @property
    def suits_minibatches(self) -> bool:
        """They fit noisy rows fast, but cannot reach the last digits of exact ones."""
        return self.is_noisy and self.dtype == np.float32

    def train_by_batches(
        self,
        student: Student,
        steps: int,
        rate: float,
        error: float,
        lesson: Lesson | None = None,
        correction: adam.Parts | None = None,
    ) -> Student:
        """Return a student that has curves, trained. `error` is about the one that it will have."""
        lesson, knots = (
            self.fitted if lesson is None else lesson,
            np.asarray(student.curves).shape[1],
        )
        # More rows than the steps will visit need not be prepared.
        lesson = lesson.take(slice(steps * adam.BATCH_ROWS))
        batches = adam.Batches.of(
            student.space.points(lesson.unit), knots, lesson.targets, lesson.weights
        )
        return adam.train(
            student, self.loss, batches, error * self.loss.unit.min(), steps, rate, correction
        )

    def effects(self, student: Student, n_rows: int = _ENOUGH_ROWS) -> Floats:
        """Return the deviance that each coordinate takes part in explaining, for each output."""
        lesson = self.fitted.take(
            slice(min(n_rows, max(_LEAST_EFFECT_ROWS, _EFFECT_CELLS // len(student.space))))
        )
        u: Floats = student.encode(lesson.unit).astype(self.dtype)
        return coordinate_effects(student, self.loss, u, lesson.weights)

    def effects_in_units(self, student: Student) -> Floats:
        effects = self.effects(student)
        return effects @ in_units(self.loss, effects.shape[1]) / len(self.loss.unit)

    def size(self, student: Student) -> int:
        """Return at most how many numbers the student's model will store."""
        used, outputs = student.used, student.weights.shape[1]
        outputs_stored = 1 if outputs == 2 and isinstance(self.loss, SoftmaxLoss) else outputs
        units = student.prices.sum() - (outputs - outputs_stored) * len(student.prices)
        encodings = (self.n_numbers[student.space.kept] + (student.space.warps != 0))[used].sum()
        if student.curves is not None or not len(student.powers):
            encodings -= 2 * used.sum()  # only a trend that is continued has edges
        curves = 0 if student.curves is None else student.curves[used & student.curved].size
        rotation = student.projection[student.seen].size if student.is_rotated else 0
        return int(units + 3 * outputs_stored + encodings + curves + rotation)

    def of_terms(self, powers: Indices) -> Student:
        return Student.of_terms(self.space, powers, self.fitted.targets.shape[1])

    def of_centers(self, count: int, powers: Indices) -> Student:
        student = replace(self.of_terms(powers), projection=self.scales)
        return student.with_more(student.encode(self.places(count)), powers)

    def _of_polynomial(self, student: Student) -> RidgeSystem | None:
        """Under squared error, one sum over all the offered terms serves any choice of them."""
        is_plain = not student.n_centers and student.curves is None and len(student.powers)
        whole = np.array_equal(student.space.kept, self.space.kept)
        if not (is_plain and whole and isinstance(self.loss, SquaredLoss)):
            return None
        places = [self._term_places.get(bytes(own), -1) for own in student.powers]
        if min(places) < 0:
            return None
        if (key := bytes(student.space.warps)) not in self._term_systems:
            every = replace(self.of_terms(self.terms), space=student.space)
            rows = self.rows(every, self.fitted)
            self._term_systems[key] = newton_system(rows, self.loss, every, None)
        return self._term_systems[key].only(np.array(places))

    @cached_property
    def _term_places(self) -> dict[bytes, int]:
        return {bytes(own): at for at, own in enumerate(self.terms)}

    @cached_property
    def _term_systems(self) -> dict[bytes, RidgeSystem]:
        return {}

    @cached_property
    def _least_error(self) -> Floats:
        """A tutor's probabilities have an entropy, which no student can go below."""
        if self.is_noisy or not isinstance(self.loss, SoftmaxLoss):
            return np.zeros(1)
        targets = self.checked.targets.T
        least = self.loss.deviance(np.log(targets + 1e-30), targets)
        return np.average(least, axis=1, weights=self.checked.weights) / self.loss.unit
