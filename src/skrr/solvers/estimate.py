"""What to expect of the dense model on inputs that it has not seen."""

from dataclasses import dataclass

import numpy as np

from skrr.model.arrays import Floats
from skrr.model.kernels import gaussian
from skrr.solvers.columns import Columns
from skrr.solvers.dense import DenseModel
from skrr.solvers.likelihood import split
from skrr.solvers.sample import Sample
from skrr.solvers.tuning import is_wide, tune

_FOLDS, _ENOUGH_HELD_OUT = 5, 200


@dataclass(frozen=True)
class Estimate:
    error: Floats  # the mean squared error of each target
    typical_error: Floats  # the same without the outlying rows
    beats_mean: bool  # by more than tuning would gain on pure noise


def estimate_error(columns: Columns, model: DenseModel, sample: Sample) -> Estimate:
    trusted, count = model.sample, len(sample)
    typical = trusted.mean_square(model.left_out)
    outlying = np.maximum(sample.mean_square(model.left_out) - typical, 0)
    if is_wide(columns, sample):
        typical = _cross_validated_error(columns, trusted)
    else:
        # The rows left out took part in the tuning; Akaike's factor makes up for it.
        typical = typical * (count + model.freedom) / (count - model.freedom)
    error_of_mean = trusted.mean_square(trusted.targets) * (count + 1) / (count - 1)
    # With replicates, a model can be of use at known inputs though it is of none at others.
    of_use = bool((typical < error_of_mean).any() or np.isfinite(sample.repeat_error).any())
    typical = typical + sample.scatter
    return Estimate(typical + outlying, typical, of_use and model.evidence > 0)


def _cross_validated_error(columns: Columns, sample: Sample) -> Floats:
    """Tune again without each fold, until enough rows have been predicted."""
    rows = np.arange(len(sample))
    held_out, errors = rows[:0], []
    for fold in np.array_split(rows, min(_FOLDS, len(rows))):
        fit = tune(columns, sample.take(np.delete(rows, fold))).likelihood
        scales, bends, _ = split(fit.parameters)
        kernel = gaussian(scales * columns.bend(sample.unit[fold], bends), fit.points)
        dual = np.sqrt(fit.sample.weights)[:, None] * fit.dual
        errors.append(kernel @ dual - sample.targets[fold])
        held_out = np.r_[held_out, fold]
        if len(held_out) >= _ENOUGH_HELD_OUT:
            break
    return sample.take(held_out).mean_square(np.vstack(errors))
