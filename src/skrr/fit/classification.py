"""The default classification, from a table of numbers to a small model of probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from skrr.data.prepared.examples import Examples, prepare
from skrr.data.prepared.targets import Targets, describe_targets
from skrr.fit.results.assembly import PATH_ROWS, Fit, constant_model, with_basis
from skrr.fit.results.left_out import LeftOut, held_out_shift, leave_out
from skrr.fit.student.goals import Goal, fit_classes, hold_out, surround
from skrr.fit.student.shrinking import ENOUGH_ROWS, Rung, refit, shrink
from skrr.fit.teacher.ensemble import Ensemble, class_shares, form_ensemble
from skrr.fit.teacher.model import Teacher, fit_teacher
from skrr.fit.teacher.plans import Plan, make_plans
from skrr.fit.teacher.tuning import Tuning
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.model import Model

# A label says less than a number, so the scales are held together more than in regression.
_TIGHT, _LOOSE = 0.15, 0.5
# With no budget given, there may be a centre for so many rows, within these limits.
_ROWS_PER_CENTER, _DEFAULT_MOST_CENTERS = 6, (32, 512)
_LARGEST_LOGIT = 300.0
# Rival teachers pay this much log likelihood for each parameter and for each doubtful column.
_PARAMETER_PRICE = 2.0
_LEAST_SCALE = 0.4  # of the typical one, when there are many more rows than were tuned on


@dataclass(frozen=True)
class _Classes:
    """Which of the table's classes have any weight. Solvers see only those."""

    count: int
    live: Indices

    def outputs(self, logits: Floats) -> Floats:
        """Turn the live classes' logits, on the last axis, into a model's outputs."""
        outputs = np.zeros((*logits.shape[:-1], self.count))
        outputs[..., self.live] = logits - logits.mean(axis=-1, keepdims=True)
        return outputs[..., 1:] - outputs[..., :1] if self.count == 2 else outputs

    def intercept(self, logits: Floats) -> Floats:
        absent = np.full(self.count, -_LARGEST_LOGIT)
        absent[self.live] = 0
        return self.outputs(logits) + (np.diff(absent) if self.count == 2 else absent)


def fit_classification(
    labels: Floats,
    examples: Examples,
    max_centers: int | None,
    rng: np.random.Generator,
    proceed: Callable[[float], bool],
) -> Fit:
    """The examples' one target holds places in `labels`. `proceed` is as for regression."""
    examples, columns = prepare(examples)
    live, codes = np.unique(examples.y[:, 0].astype(np.intp), return_inverse=True)
    classes, totals = _Classes(len(labels), live), np.bincount(codes, examples.weights)
    shares = totals / totals.sum()
    intercept = classes.intercept(np.log(shares))
    bound = np.full(len(intercept), _LARGEST_LOGIT)
    constant = replace(
        constant_model(intercept, -bound, bound, examples),
        classes=labels,
        estimated_error=float(1 - shares.max()),
        estimated_log_loss=float(-shares @ np.log(shares)),
    )
    if max_centers != 0 and len(columns) and len(live) > 1:
        indicators = np.eye(len(live))[:, int(len(live) == 2) :][codes]
        described = describe_targets(indicators, examples.weights)
        standardised = replace(examples, y=described.standardise(indicators))
        tuning = Tuning(_LOOSE, separate=False, maybe_alike=False)
        plans = make_plans(columns, standardised, True, tuning, rng)
        lesson = _lesson(plans, described, classes, constant, rng) if plans else None
        if lesson is not None:
            goal, dense, shift, members = lesson
            default = int(np.clip(members.max() // _ROWS_PER_CENTER, *_DEFAULT_MOST_CENTERS))
            chosen, rungs = shrink(goal, max_centers or default, proceed)
            if chosen.size:
                left_out = leave_out(examples, shift, members, chosen.size, rng)
                return _assemble(constant, chosen, rungs, goal, dense, classes, left_out)
    rows = np.arange(len(codes))
    left_out = leave_out(examples, np.zeros((len(rows), len(labels))), 0 * rows, 0, rng)
    return Fit(constant, [constant], left_out.examples.y, left_out.predictions(constant))


def _lesson(
    plans: list[Plan],
    indicators: Targets,
    classes: _Classes,
    constant: Model,
    rng: np.random.Generator,
) -> tuple[Goal, Teacher, Floats, Indices] | None:
    """Return a goal, its space, and the given rows' shifts and members; None if all is noise."""
    # Unless screening was cross-validated as it is, scales of their own get a rival.
    plans = plans + [
        replace(plan, tuning=_tighter(plan.tuning))
        for plan in plans
        if plan.tuning.looseness and plan.crossed is None
    ]
    # With fewer columns more rows merge, so losses are compared as if on the same number.
    count = max(len(plan.dense_rows()) for plan in plans)
    rivals = (_teach(plan, indicators, count) for plan in plans)
    _, plan, ensemble = min(rivals, key=lambda rival: rival[0])
    sample, dense = plan.sample, ensemble.dense
    if not plan.imitates(dense):
        dense = dense.revived(_LEAST_SCALE)
        material = hold_out(dense, sample, rng)
        shares = np.clip(class_shares(sample.targets, indicators), 0, 1)
        shift = held_out_shift(sample.members, material.checked, classes.count)
        return fit_classes(material, shares, ensemble.loss), dense, shift, sample.members
    # Logistic fits are slow, and seldom change which rival wins, so only the winner gets them.
    taught = plan.dense_rows()
    ensemble = form_ensemble(dense, taught, indicators, plan.crossed, logistic=True)
    if dense.parts[0].evidence <= 0 or ensemble.loss >= (constant.estimated_log_loss or 0):
        return None
    material = surround(dense, taught, rng)
    answers = softmax(ensemble.predict(material.points), axis=1)
    shift = np.zeros((len(sample.members), classes.count))
    shift[:, classes.live] = softmax(ensemble.left_out, axis=1) - taught.to_given(answers)
    shift[np.isnan(shift).any(axis=1)] = np.nan
    goal = fit_classes(material, answers, ensemble.loss)
    return goal, dense, shift, sample.members


def _tighter(tuning: Tuning) -> Tuning:
    return replace(tuning, looseness=_TIGHT if tuning.start is None else 0, start=None)


def _teach(plan: Plan, indicators: Targets, count: int) -> tuple[float, Plan, Ensemble]:
    """Return a plan's ensemble, after its total loss with what tuning may have won by luck."""
    sample = plan.dense_rows()
    dense = fit_teacher(plan.columns, sample, plan.tuning)
    ensemble = form_ensemble(dense, sample, indicators, plan.crossed, logistic=False)
    luck = _PARAMETER_PRICE * dense.parts[0].freedom + plan.price
    return ensemble.loss * count + luck, plan, ensemble


def _assemble(
    constant: Model,
    chosen: Rung,
    rungs: list[Rung],
    goal: Goal,
    dense: Teacher,
    classes: _Classes,
    left_out: LeftOut,
) -> Fit:
    actual, weights = left_out.examples.y[:, 0].astype(np.intp), left_out.examples.weights

    def written(rung: Rung, n_rows: int) -> Model:
        if not rung.size:
            return constant
        model = with_basis(constant, rung, goal, dense, n_rows)
        model = replace(
            model,
            formula=replace(
                model.formula,
                weights=classes.outputs(rung.weights[:-1]),
                intercept=classes.intercept(rung.weights[-1]),
            ),
            estimated_log_loss=float(goal.expected(rung.errors)[0]),
        )
        wrong = left_out.predictions(model).argmax(axis=1) != actual
        return replace(model, estimated_error=float(np.average(wrong, weights=weights)))

    model = written(chosen, ENOUGH_ROWS)
    path = [model if rung is chosen else written(rung, PATH_ROWS) for rung in rungs]
    fit = Fit(model, path, left_out.examples.y, left_out.predictions(model))
    if goal.imitates:
        return fit
    final = written(refit(goal, chosen), ENOUGH_ROWS)
    return fit.with_model(replace(final, estimated_error=model.estimated_error))
