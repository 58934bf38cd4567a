"""Keep a few outlying targets from spoiling the teacher."""

import numpy as np

from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.model import Teacher, fit_teacher
from skrr.fit.teacher.tuning import Tuning
from skrr.runtime.arrays import Floats

_OUTLYING = 3.0  # robust standard deviations
# Another fit is worth its time if it would discount this share of the squared error.
_WORTHWHILE_SHARE = 0.25
_MOST_REFITS = 3


def fit_robustly(columns: Columns, sample: Sample, tuning: Tuning) -> Teacher:
    """Fit the teacher, with outlying rows weighted down unless they belong to the mean."""
    trust = np.ones(len(sample))
    plain = robust = fit_teacher(columns, sample, tuning, trust)
    for _ in range(_MOST_REFITS):
        squares = sample.weights * _row_errors(robust, plain)
        trust, before = _trust(robust), trust
        if squares @ trust >= (1 - _WORTHWHILE_SHARE) * (squares @ before):
            break
        robust = fit_teacher(columns, sample, tuning, trust)
    # Large targets that recur, as rare claims do, move the mean. Discounting those shows as a
    # loss in the plain squared error of all rows that is larger than its own standard error.
    losses = sample.weights * (_row_errors(robust, plain) - _row_errors(plain, plain))
    return plain if losses.sum() >= np.linalg.norm(losses) else robust


def _row_errors(model: Teacher, reference: Teacher) -> Floats:
    """Return each row's squared residuals, summed over the targets on an equal footing."""
    return (model.left_out**2 / (np.mean(reference.left_out**2, axis=0) + 1e-30)).sum(axis=1)


def _trust(model: Teacher) -> Floats:
    """Return factors for the rows' weights: 1 up to the outlying mark, falling quickly past it."""
    squares = np.hstack([part.left_out**2 / part.variances for part in model.parts])
    # Nine tenths of a standard normal variable's squares lie under 2.71.
    typical = np.quantile(squares, 0.9, axis=0) / 2.71 + 1e-30
    return np.clip((squares / typical).mean(axis=1) / _OUTLYING**2, 1, 1e6) ** -2.0
