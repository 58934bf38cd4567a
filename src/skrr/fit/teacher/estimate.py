"""What to expect of the teacher on inputs that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.groups import assign_folds, error_of_mean, few_groups_factor
from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.model import Teacher, fit_teacher
from skrr.fit.teacher.tuning import Tuning, is_wide
from skrr.runtime.arrays import Floats

_FOLDS, _ENOUGH_HELD_OUT = 5, 200


@dataclass(frozen=True)
class Estimate:
    error: Floats  # the mean squared error of each target
    typical_error: Floats  # one to measure a small model against: outlying rows do not count
    beats_mean: bool  # by more than tuning would gain on pure noise
    left_out: Floats  # for each given row, a prediction made without it, or NaN


def estimate_error(
    model: Teacher, sample: Sample, tuning: Tuning, crossed: Floats | None
) -> Estimate:
    """`crossed` are predictions for the given rows, if screening has been cross-validated."""
    trusted, count = model.sample, len(sample)
    left_out = trusted.mean_square(model.left_out)
    outlying = np.maximum(sample.mean_square(model.left_out) - left_out, 0)
    if crossed is None and is_wide(model.columns, sample, tuning):
        crossed = model.offset + sample.to_given(_tune_again(model, replace(tuning, start=None)))
    if crossed is None:
        # The rows left out took part in the tuning; Akaike's factor makes up for it.
        error = left_out * few_groups_factor(sample.groups)
        for part in model.parts:
            error[part.targets] *= (count + part.freedom) / (count - part.freedom)
        crossed = sample.to_given(sample.targets - model.left_out)
    else:
        known = ~np.isnan(crossed[:, 0])
        members = sample.members[known]
        weights = trusted.weights[members] / np.bincount(members)[members]
        error = np.average((crossed[known] - sample.targets[members]) ** 2, 0, weights)
    # With replicates, a model can be of use at known inputs though it is of none at others.
    of_use = error < error_of_mean(trusted.targets, trusted.weights, sample.groups)
    of_use |= np.isfinite(sample.repeat_error)
    return Estimate(
        error=error + outlying + sample.scatter,
        # On very few rows, leaving one out flatters the model and leaving a fold out wrongs it.
        typical_error=np.sqrt(error * left_out) + sample.scatter,
        beats_mean=any(part.evidence > 0 and of_use[part.targets].any() for part in model.parts),
        left_out=crossed,
    )


def cross_validate(sample: Sample, predict: Callable[[Sample, Floats], Floats]) -> Floats:
    """Predict each fold from the others, until enough rows have been. The rest get NaN."""
    folds = assign_folds(sample.groups, len(sample), _FOLDS)
    rows, predictions = [], []
    for fold in range(folds.max() + 1):
        rows.append(np.flatnonzero(folds == fold))
        known = sample.take(np.flatnonzero(folds != fold))
        predictions.append(predict(known, sample.unit[rows[-1]]))
        if sample.groups is None and sum(map(len, rows)) >= _ENOUGH_HELD_OUT:
            break
    crossed = np.full((len(sample), *predictions[0].shape[1:]), np.nan)
    crossed[np.concatenate(rows)] = np.concatenate(predictions)
    return crossed


def _tune_again(model: Teacher, tuning: Tuning) -> Floats:
    def predict(known: Sample, unit: Floats) -> Floats:
        refitted = fit_teacher(model.columns, known, tuning)
        return refitted.predict(refitted.encode(unit))

    return cross_validate(model.sample, predict)
