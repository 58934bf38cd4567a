"""Condense any function: ask it about typical inputs, and fit the smallest model that agrees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.ranges import Columns, find_columns
from skrr.data.prepared.repeats import number_distinct
from skrr.data.prepared.sample import merge_repeats
from skrr.data.prepared.targets import Targets, describe_targets
from skrr.fit.results.assembly import PATH_ROWS, mean_model, regression_model
from skrr.fit.seeding import blend, neighbour_pairs, pairwise_distances
from skrr.fit.student.goals import Goal, agree
from skrr.fit.student.shrinking import DEFAULT_MOST_CENTERS, ENOUGH_ROWS, shrink
from skrr.fit.teacher.model import Teacher, fit_teacher
from skrr.fit.teacher.plans import MOST_UNSCREENED, make_plans
from skrr.fit.teacher.tuning import Tuning
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.model import Model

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


@dataclass(frozen=True)
class _Attempt:
    model: Model
    path: list[Model]
    error: float  # as a share of the outputs' spread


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

    mean = mean_model(targets, Examples(rows, rows[:, :0], np.ones(len(rows))))
    best, columns = _Attempt(mean, [mean], np.inf), find_columns(rows)
    if max_centers != 0 and len(columns) and len(targets.varying):
        examples = Examples(points, targets.standardise(answers), np.ones(len(points)))
        taught, tested = (examples.take(np.flatnonzero(side)) for side in (~is_checked, is_checked))
        limits = _tolerances(max_centers, tolerance)
        for dense in _dense_models(columns, taught, rng):
            for limit in limits:
                goal = agree(dense, taught, tested, limit, rng)
                found = _attempt(goal, dense, mean, targets, max_centers)
                if found.error < best.error:
                    best = found
                if best.model.n_centers == max_centers or best.error > limit:
                    break
            if best.error <= limits[-1]:
                break
    return Condensed(best.model, best.path, points[is_checked], answers[is_checked], targets.spread)


def _dense_models(
    columns: Columns, fitted: Examples, rng: np.random.Generator
) -> Iterator[Teacher]:
    """Yield spaces to search in. Of many columns, a shortlist comes first if it looks better."""
    sample = merge_repeats(columns.to_unit(fitted.X), fitted.y, fitted.weights, rng)
    sample = sample.take(slice(_TUNING_POINTS))
    if len(columns) > MOST_UNSCREENED:
        tuning = fitted.take(np.flatnonzero(sample.members >= 0))
        for plan in make_plans(columns, tuning, False, Tuning(), rng)[:1]:
            if len(plan.columns) < len(columns):
                yield fit_teacher(plan.columns, plan.sample, plan.tuning)
    yield fit_teacher(columns, sample, Tuning())


def _attempt(
    goal: Goal, dense: Teacher, mean: Model, targets: Targets, max_centers: int | None
) -> _Attempt:
    chosen, rungs = shrink(goal, max_centers or DEFAULT_MOST_CENTERS, lambda done: True)
    model = regression_model(mean, chosen, goal, dense, targets, ENOUGH_ROWS)
    path = [regression_model(mean, rung, goal, dense, targets, PATH_ROWS) for rung in rungs]
    return _Attempt(model, path, relative_rmse(np.asarray(model.estimated_rmse), targets.spread))


def _tolerances(max_centers: int | None, tolerance: float | None) -> tuple[float, ...]:
    if tolerance is None and max_centers is not None:
        return _TOLERANCES_FOR_A_BUDGET
    return (tolerance or DEFAULT_TOLERANCE,)


def relative_rmse(rmse: Floats, spread: Floats) -> float:
    """Return the root mean square, over the outputs that vary, of each RMSE over its spread."""
    shares = rmse[spread > 0] / spread[spread > 0]
    return float(np.sqrt(np.mean(shares**2))) if len(shares) else 0.0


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
    standard = columns.warp(columns.to_unit(rows), np.zeros(len(columns.source)))
    origins, partners = neighbour_pairs(pairwise_distances(standard), total - len(rows), rng)
    first, second = rows[origins], rows[partners]
    made = np.clip(blend(first, second, rng), rows.min(axis=0), rows.max(axis=0))
    # A column with few values, each repeated, may hold codes, with nothing between them.
    levels = np.array([len(np.unique(column)) for column in rows.T])
    codes = levels <= min(_MOST_CODES, len(rows) // 3)
    return np.vstack(
        [rows, np.where(codes, np.where(rng.random(made.shape) < 0.5, first, second), made)]
    )
