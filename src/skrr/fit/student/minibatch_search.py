"""The size path on many rows: grow one large student, then delete backward over all its parts."""

from dataclasses import dataclass, replace

import numpy as np

from skrr.fit.student import parts
from skrr.fit.student.adam import BATCH_ROWS
from skrr.fit.student.model import Student
from skrr.fit.student.path import Entry, Path
from skrr.fit.student.ridge import newton_system, penalised

# A centre starts for so many rows, within these limits. Their number doubles while that pays.
_ROWS_PER_CENTER, _FIRST_SIZES = 70, (24, 64)
# Each size on the way up passes over the rows so many times, within these limits on its steps.
_EPOCHS, _STEP_LIMITS = 20, (500, 1600)
_RETRAINING_SHARE, _QUICK_STEPS = 1 / 3, 200
_OUTPUTS_PER_FACTOR = 20
_FIRST_RATE, _LATER_RATE = 0.03, 0.015
_SHRINKAGE, _QUICK_SHRINKAGE = 0.66, 0.5
_TRIAL_ROWS = 3000  # on which the removal of a part is tried
_LEAST_SIZE = 120  # numbers: below it, plain students and polynomials fill the path


@dataclass(frozen=True)
class MinibatchSearch:
    path: Path

    @property
    def steps(self) -> int:
        rows, outputs = self.path.goal.fitted.targets.shape
        # Among many classes, a batch holds few rows of each.
        factor = min(1 + (outputs - 1) / _OUTPUTS_PER_FACTOR, 2)
        return int(factor * np.clip(_EPOCHS * rows / BATCH_ROWS, *_STEP_LIMITS))

    def run(self) -> None:
        path, goal = self.path, self.path.goal
        rng = np.random.default_rng(len(goal.fitted))  # the rows' order has the user's seed in it
        count = int(np.clip(len(goal.fitted) / _ROWS_PER_CENTER, *_FIRST_SIZES))
        # A student that is pruned from a larger one is better than one that starts small.
        most = 4 * path.budget.numbers / (len(goal.space) + goal.fitted.targets.shape[1])
        count = int(min(count, max(most, _FIRST_SIZES[0]), 2 * path.budget.centers + 8))
        current = self._trained(parts.with_every_part(goal, count, rng), self.steps, _FIRST_RATE)
        # Where a small plain student is as good, the rest is noise.
        while (
            path.chosen().size > _LEAST_SIZE
            and path.holds(current)
            and current.student.n_centers < path.budget.centers
            and path.proceed(0.5)
        ):
            before, count = current, current.student.n_centers
            student = parts.grown(
                current.student, goal, min(count, path.budget.centers - count), rng
            )
            current = self._trained(student, self.steps, _FIRST_RATE)
            if current.error > before.error - path.slack(current) or not path.is_good(current):
                current = current if current.error < before.error else before
                break
        while current.student.n_centers > 2 and current.size > _LEAST_SIZE and path.proceed(0.8):
            if (rival := path.chosen()).size <= _LEAST_SIZE and rival.student.curves is None:
                break
            near = current.error <= path.limit(current) + 2 * path.slack(current)
            if not near and not path.holds(current) and current.error > path.least_error:
                break
            current = self._smaller(current, careful=near or not path.holds(current))

    def _trained(self, student: Student, steps: int, rate: float) -> Entry:
        noise = min(self.path.least_error, 1.0)
        return self.path.put(self.path.goal.train_by_batches(student, steps, rate, noise))

    def _smaller(self, entry: Entry, careful: bool) -> Entry:
        """Take whatever costs less loss for each number than centres would, and then centres."""
        path, goal, student = self.path, self.path.goal, entry.student
        wanted = (_SHRINKAGE if careful else _QUICK_SHRINKAGE) * entry.size
        if wanted < path.budget.numbers < entry.size:
            wanted = path.budget.numbers
        lesson = goal.fitted.take(slice(_TRIAL_ROWS))

        def loss_of(own: Student) -> float:
            rows = goal.rows(own, lesson)
            weights = newton_system(rows, goal.loss, own, own).solve()
            return float(penalised(rows, goal.loss, own, replace(own, weights=weights)).min())

        def rate_of(own: Student) -> float:
            return (loss_of(own) - before) / max(entry.size - goal.size(own), 1e-9)

        before, rows = loss_of(student), goal.rows(student, lesson)
        system = newton_system(rows, goal.loss, student, student)
        keep = max(student.prices.sum() - (entry.size - wanted), student.prices.sum() / 2)
        order, rises = system.deletions(goal.loss, student.prices, keep=keep)
        by_centers = rises.sum() * len(goal.loss.unit) / student.prices[order].sum()
        for removal in [
            own
            for own in parts.removals(student, goal, lesson.unit)
            if rate_of(own(student)) < by_centers
        ]:
            student = removal(student)
        keep = student.prices.sum() - max(goal.size(student) - wanted, 0)
        student = path.cut(student, max(keep, student.prices.sum() / 3), within_budget=False)
        if not student.n_centers:
            return replace(entry, student=student)
        steps = int(_RETRAINING_SHARE * self.steps) if careful else 0
        return self._trained(student, max(steps, _QUICK_STEPS), _LATER_RATE)
