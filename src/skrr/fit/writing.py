"""Turn what the search found into models of the user's table, with errors and intervals."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from skrr.data.prepared.groups import means_without
from skrr.data.prepared.repeats import number_distinct
from skrr.data.prepared.table import Prepared
from skrr.fit.regression import Regression
from skrr.fit.results.assembly import write_formula
from skrr.fit.results.intervals import Geometry, with_intervals
from skrr.fit.results.left_out import LeftOut, leave_out
from skrr.fit.student.goal import Goal
from skrr.fit.student.model import Student
from skrr.fit.student.path import Entry
from skrr.fit.supervision import Supervision
from skrr.fit.tasks import Task, Tutor
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.model import Model

# For importances. The sizes that were not chosen are worth less time.
_CHOSEN_ROWS, _PATH_ROWS = 8192, 128


@dataclass(frozen=True)
class Fit:
    model: Model
    path: list[Model]  # in order of size, the chosen one among them
    actual: Floats  # the targets of some rows, ...
    left_out: Floats  # ... and what the model would have predicted without them
    noise: Floats | None = None  # their noise level, as a factor on the intervals
    typos: Indices = field(default_factory=lambda: np.empty(0, dtype=np.intp))

    @property
    def largest_errors(self) -> Floats:
        """Of each target of a regression, on the rows left out."""
        return np.abs(self.actual - self.left_out).max(axis=0)

    def map(self, change: Callable[[Model], Model]) -> "Fit":
        path = [change(each) for each in self.path]
        return replace(self, model=path[self.path.index(self.model)], path=path)

    def within(self, max_bytes: int | None) -> "Fit":
        """Put the path in order of bytes, and hold it to the budget.

        A larger model with as many centres as the chosen one is not better by enough to matter.
        """
        path = sorted(self.path, key=lambda model: (model.n_bytes, model is self.model))
        beyond = path[path.index(self.model) + 1 :]
        path = [own for own in path if own not in beyond or own.n_centers != self.model.n_centers]
        path = [own for own in path if own.n_bytes <= (max_bytes or np.inf)] or path[:1]
        return replace(self, model=self.model if self.model in path else path[-1], path=path)


@dataclass(frozen=True)
class Writer:
    table: Prepared
    tutor: Tutor
    goal: Supervision
    rng: np.random.Generator
    constrain: Callable[[Student], Student] | None = None
    is_sample: bool = False  # of more rows, which may reach further

    def leave_out(self, usual: Entry) -> LeftOut:
        """`usual` is the entry that is as good as the teacher."""
        sample = self.tutor.plan.sample
        groups = None if sample.groups is None else sample.groups[sample.members]
        examples = replace(self.table.examples, groups=groups)
        shift = self.tutor.task.left_out_shift(self.goal.shift)
        return leave_out(examples, shift, sample.members, len(usual.student.prices), self.rng)

    def bare(self, student: Student, n_rows: int = _PATH_ROWS) -> Model:
        """As `student_model`. Constraints hold only within the sample's range, so it ends there."""
        model = student_model(student, self.goal, self.table, self.tutor.task, n_rows)
        if self.constrain is None or not self.is_sample:
            return model
        encoding, columns = model.formula.encoding, self.table.columns
        at = columns.source.searchsorted(encoding.source)
        ends = columns.low[at], columns.high[at]
        encoding = replace(encoding, low=encoding.low.clip(*ends), high=encoding.high.clip(*ends))
        return replace(model, formula=replace(model.formula, encoding=encoding, edges=None))

    def write(self, chosen: Entry, path: list[Entry], left_out: LeftOut) -> Fit:
        task, goal = self.tutor.task, self.goal
        entries = [chosen, *(own for own in path if own is not chosen)]
        models = [
            self.bare(own.student, _CHOSEN_ROWS if own is chosen else _PATH_ROWS) for own in entries
        ]
        models = [
            task.rated(model, goal.deviance(entry), left_out, goal.optimism)
            for model, entry in zip(models, entries, strict=True)
        ]
        geometry = Geometry(goal.space, goal.scales, goal.probes)
        return _finished(models, self.table, task, left_out, geometry, self.rng)

    def retrained(self, fit: Fit, student: Student) -> Fit:
        """Put in the chosen model's place one that has learned from more rows. Its errors stay."""
        student = student if self.constrain is None else self.constrain(student)
        own = self.table.restore(self.bare(student, _CHOSEN_ROWS))
        model = replace(fit.model, formula=own.formula, importances=own.importances)
        return fit.map(lambda each: model if each is fit.model else each)


def student_model(student: Student, goal: Goal, table: Prepared, task: Task, n_rows: int) -> Model:
    """Return a model of the finite columns, with importances measured on so many rows."""
    free = ~table.expansion.is_tabled[goal.space.columns.source]
    formula = write_formula(student, *task.outputs(student.weights), goal.fitted.unit, free)
    effects = goal.effects(student, n_rows).sum(axis=1)
    shares = np.bincount(student.space.columns.source, effects, table.examples.X.shape[1])
    return replace(task.constant(table), formula=formula, importances=shares / (shares.sum() or 1))


def write_constant(table: Prepared, task: Task, rng: np.random.Generator) -> Fit:
    model, examples = task.constant(table), table.examples
    if model.classes is None:
        shift = means_without(
            examples.y - model.formula.intercept, examples.weights, examples.groups
        )
    else:
        shift = np.zeros((len(examples), len(model.classes)))
    left_out = leave_out(examples, shift, number_distinct(examples.X)[1], 0, rng)
    return _finished([model], table, task, left_out, None, rng)


def _finished(
    models: list[Model],
    table: Prepared,
    task: Task,
    left_out: LeftOut,
    geometry: Geometry | None,
    rng: np.random.Generator,
) -> Fit:
    """The chosen model is the first."""
    predictions, noise = left_out.predictions(models[0]), None
    if isinstance(task, Regression):
        models, noise = with_intervals(
            models, left_out, task.targets, geometry, task.link.power, rng
        )
    return (
        Fit(models[0], models, left_out.examples.y, predictions, noise)
        .map(table.restore)
        .within(None)
    )
