"""The default regression, from a table of numbers to a small model with intervals."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skrr.data.prepared.examples import Examples, prepare
from skrr.data.prepared.groups import means_without
from skrr.data.prepared.repeats import number_distinct
from skrr.data.prepared.targets import Targets, describe_targets
from skrr.fit.results.assembly import PATH_ROWS, Fit, mean_model, regression_model
from skrr.fit.results.intervals import with_intervals
from skrr.fit.results.left_out import LeftOut, held_out_shift, leave_out
from skrr.fit.student.goals import error_unit, fit_values, hold_out, surround
from skrr.fit.student.shrinking import DEFAULT_MOST_CENTERS, ENOUGH_ROWS, refit, shrink
from skrr.fit.teacher.estimate import estimate_error
from skrr.fit.teacher.outliers import fit_robustly
from skrr.fit.teacher.plans import Plan, make_plans
from skrr.fit.teacher.tuning import Tuning
from skrr.runtime.model import Model


def fit_regression(
    examples: Examples,
    max_centers: int | None,
    rng: np.random.Generator,
    proceed: Callable[[float], bool],
) -> Fit:
    """`proceed` is told the share of the work that is done, and may end the search early."""
    examples, columns = prepare(examples)
    targets = describe_targets(examples.y, examples.weights)
    mean = mean_model(targets, examples)
    if max_centers != 0 and len(columns) and len(targets.varying):
        standardised = replace(examples, y=targets.standardise(examples.y))
        for plan in make_plans(columns, standardised, False, Tuning(), rng)[:1]:
            if fit := _follow(plan, examples, targets, mean, max_centers, rng, proceed):
                return fit
    shift = means_without(examples.y - targets.mean, examples.weights, examples.groups)
    left_out = leave_out(examples, shift, number_distinct(examples.X)[1], 0, rng)
    return _calibrate(mean, [], left_out, targets, rng)


def _follow(
    plan: Plan,
    examples: Examples,
    targets: Targets,
    mean: Model,
    max_centers: int | None,
    rng: np.random.Generator,
    proceed: Callable[[float], bool],
) -> Fit | None:
    """Return the plan's fit, unless the mean is as good."""
    sample, taught = plan.sample, plan.dense_rows()
    dense = fit_robustly(plan.columns, taught, plan.tuning)
    if plan.imitates(dense):
        estimate = estimate_error(dense, taught, plan.tuning, plan.crossed)
        if not estimate.beats_mean:
            return None
        material = surround(dense, taught, rng)
        answers = dense.predict(material.points)
        error, unit = estimate.error, np.minimum(estimate.typical_error, sample.repeat_error)
        shift = estimate.left_out - taught.to_given(answers)
        if sample.inputs_recur:
            error = sample.repeat_error + sample.mean_square(
                answers[: len(sample)] - sample.targets
            )
            shift = 0 * shift
        goal, shift = fit_values(material, answers, error_unit(unit), error), targets.rescale(shift)
        shift[np.isnan(shift).any(axis=1)] = np.nan
    else:
        dense = dense.revived()
        material = hold_out(dense, sample, rng)
        unit = dense.sample.mean_square(dense.left_out) + sample.scatter
        goal = fit_values(material, sample.targets, error_unit(unit), sample.scatter)
        shift = held_out_shift(sample.members, material.checked, len(targets.mean))

    chosen, rungs = shrink(goal, max_centers or DEFAULT_MOST_CENTERS, proceed)
    if not chosen.size:
        return None
    model = regression_model(mean, chosen, goal, dense, targets, ENOUGH_ROWS)
    others = [
        regression_model(mean, rung, goal, dense, targets, PATH_ROWS)
        for rung in rungs
        if rung is not chosen
    ]
    fit = _calibrate(
        model, others, leave_out(examples, shift, sample.members, chosen.size, rng), targets, rng
    )
    if material.imitates:
        return fit
    final = regression_model(mean, refit(goal, chosen), goal, dense, targets, ENOUGH_ROWS)
    return fit.with_model(replace(final, intervals=fit.model.intervals))


def _calibrate(
    chosen: Model,
    others: list[Model],
    left_out: LeftOut,
    targets: Targets,
    rng: np.random.Generator,
) -> Fit:
    models, noise = with_intervals(chosen, others, left_out, targets.spread, rng)
    path = sorted(models, key=lambda model: model.n_centers)
    return Fit(models[0], path, left_out.examples.y, left_out.predictions(chosen), noise)
