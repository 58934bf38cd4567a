"""What to expect of the teacher on inputs that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.groups import assign_folds, error_of_mean, few_groups_factor
from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.likelihood import PLAIN
from skrr.fit.teacher.model import Teacher, fit_teacher
from skrr.fit.teacher.tuning import Tuning, is_wide
from skrr.runtime.arrays import Floats

_FOLDS, _ENOUGH_HELD_OUT = 5, 200
# Log odds that leave no doubt, though a few rows at the edges may be hard to predict without.
_PLAIN_EVIDENCE = 3.0


@dataclass(frozen=True)
class Estimate:
    error: Floats  # the mean squared error of each target
    typical_error: Floats  # one to measure a small model against
    beats_mean: bool  # by more than tuning would gain on pure noise
    left_out: Floats  # for each given row, a prediction made without it, or NaN


def estimate_error(teacher: Teacher, tuning: Tuning, crossed: Floats | None) -> Estimate:
    """`crossed` are predictions for the given rows, if screening has been cross-validated."""
    sample, count = teacher.sample, len(teacher.sample)
    left_out, screened = sample.mean_square(teacher.left_out), crossed is not None
    # A trend has won against the Gaussian by the evidence, which guards against its overfitting.
    plain = all(part.fit.form == PLAIN for part in teacher.parts)
    if crossed is None and plain and is_wide(teacher.columns, sample, tuning):
        crossed = teacher.offset + sample.to_given(_tune_again(teacher, tuning))
    if crossed is None:
        # The rows left out took part in the tuning; Akaike's factor makes up for it.
        error = left_out * few_groups_factor(sample.groups)
        for part in teacher.parts:
            freedom = min(part.tuned.freedom, count / 2)
            error[part.targets] *= (count + freedom) / (count - freedom)
        crossed = teacher.offset + sample.to_given(sample.targets - teacher.left_out)
    else:
        known = ~np.isnan(crossed[:, 0])
        members = sample.members[known]
        weights = sample.weights[members] / np.bincount(members)[members]
        gaps = crossed[known] - teacher.offset - sample.targets[members]
        error = np.average(gaps**2, 0, weights)
    # With replicates, a model can be of use at known inputs though it is of none at others.
    of_use = error < error_of_mean(sample.targets, sample.weights, sample.groups)
    of_use |= np.isfinite(sample.repeat_error)
    of_use |= not screened and sample.groups is None and teacher.evidence > _PLAIN_EVIDENCE
    return Estimate(
        error=error + sample.scatter,
        # On very few rows, leaving one out flatters the model and leaving a fold out wrongs it.
        typical_error=np.sqrt(error * left_out) + sample.scatter,
        beats_mean=any(p.tuned.evidence > 0 and of_use[p.targets].any() for p in teacher.parts),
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


def _tune_again(teacher: Teacher, tuning: Tuning) -> Floats:
    afresh = replace(tuning, start=None, rough=(), trend=False)
    return cross_validate(
        teacher.sample,
        lambda known, unit: fit_teacher(teacher.columns, known, afresh).predict(unit),
    )
