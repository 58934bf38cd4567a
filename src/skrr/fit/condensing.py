"""Condense any function: ask it about typical inputs, and fit the smallest model that agrees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.expansion import expand
from skrr.data.prepared.ranges import Columns, find_columns
from skrr.data.prepared.repeats import number_distinct
from skrr.data.prepared.sample import Sample
from skrr.data.prepared.table import Prepared, as_given
from skrr.data.prepared.targets import describe_targets
from skrr.fit.regression import Regression
from skrr.fit.seeding import blend, neighbour_pairs, pairwise_distances
from skrr.fit.student.goal import Lesson
from skrr.fit.student.path import Budget, Entry
from skrr.fit.student.search import search
from skrr.fit.supervision import DISTILLED_TOLERANCE, Query, starting_from
from skrr.fit.teacher.model import Teacher, fit_teacher
from skrr.fit.teacher.plans import make_plans
from skrr.fit.teacher.tuning import Tuning
from skrr.fit.writing import student_model
from skrr.runtime.arrays import Floats, Indices, rms
from skrr.runtime.model import Model
from skrr.runtime.schema import Schema

DEFAULT_TOLERANCE = 0.06
# A budget alone is spent on ever tighter tolerances. Starting with the tightest would take
# away the penalty that a model too small to reach it needs.
_TOLERANCES_FOR_A_BUDGET = (DEFAULT_TOLERANCE, 0.01, 0.001)
_MOST_ROWS, _LEAST_POINTS, _LEAST_CHECKED, _TUNING_POINTS = 4096, 4096, 400, 600
_LEAST_ROWS_TO_HOLD_OUT, _HELD_OUT_SHARE = 100, 0.2
_MOST_CODES = 12


@dataclass(frozen=True)
class Condensed:
    model: Model
    path: list[Model]
    checked: Floats  # points that were not fitted, ...
    answers: Floats  # ... and what the function says there
    spread: Floats  # the standard deviation of each of its outputs


def condense_function(
    ask: Callable[[Floats], Floats],
    X: Floats,
    max_centers: int | None,
    tolerance: float | None,
    rng: np.random.Generator,
) -> Condensed:
    """`ask` gives a column for each output. `tolerance` is a share of their standard deviation."""
    # Hashing finds enough distinct rows far sooner than sorting them all would.
    distinct = X[number_distinct(X)[0][: 10 * _MOST_ROWS]]
    rows = rng.permutation(np.unique(distinct, axis=0))[:_MOST_ROWS]
    fitted, checked, real = _make_points(rows, rng)
    points = np.vstack([fitted, checked])
    answers = ask(points)
    finite = np.isfinite(answers.sum(axis=1))
    if not finite[real].all():
        bad = points[real][np.argmin(finite[real])]
        row = np.argmax(np.equal(X, bad).all(axis=1))
        raise ValueError(f"the model's prediction for row {row} (from 0) of X is not finite")
    # A made-up point may lie where the function is not defined.
    is_checked = (np.arange(len(points)) >= len(fitted))[finite]
    if not is_checked.any():
        raise ValueError("the model gives no finite prediction between the rows of X")
    typical = describe_targets(answers[real], np.ones(len(real)))
    points, answers = points[finite], answers[finite]
    targets = describe_targets(answers, np.ones(len(answers)))
    targets = replace(targets, spread=np.where(typical.spread > 0, typical.spread, targets.spread))

    every, schema = Examples.of(points, answers), Schema()
    taught, tested = (every.take(np.flatnonzero(side)) for side in (~is_checked, is_checked))
    table, task = (
        as_given(taught, schema, *expand(taught, schema, False, False)),
        Regression(targets),
    )
    model = replace(task.constant(table), n_rows=len(rows))
    path, least = [model], np.inf
    limits = _tolerances(max_centers, tolerance)
    budget = Budget(task.most_centers(len(rows)) if max_centers is None else max_centers)
    for teacher in _teachers(table, task, rng):
        for limit in limits:
            goal = _query(teacher, table, task, tested, limit, rng)
            chosen, entries = search(goal, budget, lambda done: True)
            if (error := float(np.sqrt(goal.deviance(chosen).mean()))) < least:
                path = [_written(own, goal, table, task, len(rows)) for own in entries]
                model, least = path[entries.index(chosen)], error
            if model.n_centers == max_centers or least > limit:
                break
        if least <= limits[-1]:
            break
    restored = list(map(table.restore, path))
    return Condensed(restored[path.index(model)], restored, tested.X, tested.y, targets.spread)


def _teachers(table: Prepared, task: Regression, rng: np.random.Generator) -> Iterator[Teacher]:
    """Yield spaces to search in. Of many columns, a shortlist comes first if it looks better."""
    if not (len(table.columns) and len(task.targets.varying)):
        return
    head = replace(
        table, examples=table.examples.take(rng.permutation(len(table.examples))[:_TUNING_POINTS])
    )
    y, tuning = task.targets.standardise(head.examples.y), Tuning(trend=True)
    for plan in make_plans(head, y, np.ones_like(y), False, tuning, rng)[:1]:
        yield fit_teacher(plan.columns, plan.sample, plan.tuning)
        if len(plan.columns) == len(table.columns):
            return
    sample = Sample.of(table.columns.to_unit(head.examples.X), y, np.ones_like(y), np.ones(len(y)))
    yield fit_teacher(table.columns, sample.merged(rng), tuning)


def _query(
    teacher: Teacher,
    table: Prepared,
    task: Regression,
    tested: Examples,
    tolerance: float,
    rng: np.random.Generator,
) -> Query:
    fitted, checked = (
        Lesson(teacher.columns.to_unit(own.X), task.coded(own.y), own.weights)
        for own in (table.examples, tested)
    )
    # This unit makes the tolerance as large as when distilling, which the search's steps suit.
    unit = np.full(fitted.targets.shape[1], tolerance**2 / DISTILLED_TOLERANCE)
    return Query(
        fitted=fitted,
        checked=checked,
        loss=task.loss(unit, distilled=True),
        small_size=task.small_size,
        shift=unit[:0],
        unseen_error=0 * unit,
        optimism=1.0,
        probes=None,
        **starting_from(teacher, teacher.scales, table, rng),
    )


def _written(entry: Entry, goal: Query, table: Prepared, task: Regression, n_rows: int) -> Model:
    rmse = task.targets.rescale(np.sqrt(goal.deviance(entry)))
    model = student_model(entry.student, goal, table, task, 1024)
    return replace(model, estimated_rmse=rmse, n_rows=n_rows)


def _tolerances(max_centers: int | None, tolerance: float | None) -> tuple[float, ...]:
    if tolerance is None and max_centers is not None:
        return _TOLERANCES_FOR_A_BUDGET
    return (tolerance or DEFAULT_TOLERANCE,)


def relative_rmse(rmse: Floats, spread: Floats) -> float:
    """Return the root mean square, over the outputs that vary, of each RMSE over its spread."""
    shares = rmse[spread > 0] / spread[spread > 0]
    return float(rms(shares)) if len(shares) else 0.0


def _make_points(rows: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, Indices]:
    """Return points to fit, points to check, and which of them all are the caller's own rows."""
    columns = find_columns(rows)
    held = np.zeros(len(rows), dtype=bool)
    if len(rows) >= _LEAST_ROWS_TO_HOLD_OUT:
        held[: int(_HELD_OUT_SHARE * len(rows))] = True
        # The ends of each column's range are needed in the fit, unless they are too many.
        ends = np.union1d(rows.argmin(axis=0), rows.argmax(axis=0))
        held[ends[: len(rows) // 10]] = False
    kept, held_out = rows[~held], rows[held]
    fitted = _with_neighbours(kept, max(_LEAST_POINTS, 2 * len(kept)), columns, rng)
    if len(held_out):
        checked = _with_neighbours(held_out, _LEAST_CHECKED, columns, rng)
    else:
        checked = _with_neighbours(kept, len(kept) + _LEAST_CHECKED, columns, rng)[len(kept) :]
    return fitted, checked, np.r_[: len(kept), len(fitted) : len(fitted) + len(held_out)]


def _with_neighbours(
    rows: Floats, total: int, columns: Columns, rng: np.random.Generator
) -> Floats:
    """Return the rows, then new points near them that the function can be expected to accept."""
    if total <= len(rows):
        return rows
    standard = columns.standardise(columns.to_unit(rows), np.zeros(len(columns.source)))
    origins, partners = neighbour_pairs(pairwise_distances(standard), total - len(rows), rng)
    first, second = rows[origins], rows[partners]
    made = np.clip(blend(first, second, rng), rows.min(axis=0), rows.max(axis=0))
    # A column with few values, each repeated, may hold codes, with nothing between them.
    levels = np.array([len(np.unique(column)) for column in rows.T])
    codes = levels <= min(_MOST_CODES, len(rows) // 3)
    return np.vstack(
        [rows, np.where(codes, np.where(rng.random(made.shape) < 0.5, first, second), made)]
    )
