"""What to expect of the dense model on inputs that it has not seen."""

from dataclasses import dataclass

import numpy as np

from skrr.model.arrays import Floats
from skrr.solvers.columns import Columns
from skrr.solvers.dense import DenseModel, fit_dense
from skrr.solvers.sample import Sample
from skrr.solvers.tuning import is_wide

_FOLDS, _ENOUGH_HELD_OUT = 5, 200


@dataclass(frozen=True)
class Estimate:
    error: Floats  # the mean squared error of each target
    typical_error: Floats  # one to measure a small model against: outlying rows do not count
    beats_mean: bool  # by more than tuning would gain on pure noise


def estimate_error(columns: Columns, model: DenseModel, sample: Sample) -> Estimate:
    trusted, count = model.sample, len(sample)
    left_out = trusted.mean_square(model.left_out)
    outlying = np.maximum(sample.mean_square(model.left_out) - left_out, 0)
    if is_wide(columns, sample):
        error = _cross_validated_error(columns, trusted)
    else:
        # The rows left out took part in the tuning; Akaike's factor makes up for it.
        error = left_out.copy()
        for part in model.parts:
            error[part.targets] *= (count + part.freedom) / (count - part.freedom)
    error_of_mean = trusted.mean_square(trusted.targets) * (count + 1) / (count - 1)
    # With replicates, a model can be of use at known inputs though it is of none at others.
    of_use = (error < error_of_mean) | np.isfinite(sample.repeat_error)
    return Estimate(
        error=error + outlying + sample.scatter,
        # On very few rows, leaving one out flatters the model and leaving a fold out wrongs it.
        typical_error=np.sqrt(error * left_out) + sample.scatter,
        beats_mean=any(part.evidence > 0 and of_use[part.targets].any() for part in model.parts),
    )


def _cross_validated_error(columns: Columns, sample: Sample) -> Floats:
    """Tune again without each fold, until enough rows have been predicted."""
    rows = np.arange(len(sample))
    held_out, errors = rows[:0], []
    for fold in np.array_split(rows, min(_FOLDS, len(rows))):
        rest = sample.take(np.delete(rows, fold))
        model = fit_dense(columns, rest, np.ones(len(rest)))
        points = model.scales * columns.bend(sample.unit[fold], model.bends)
        errors.append(model.predict(points) - sample.targets[fold])
        held_out = np.r_[held_out, fold]
        if len(held_out) >= _ENOUGH_HELD_OUT:
            break
    return sample.take(held_out).mean_square(np.vstack(errors))
