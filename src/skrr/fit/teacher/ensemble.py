"""The teacher classifier: least squares and logistic fits, blended by their left-out predictions.

Least squares tunes the scales, and is the better guide among many classes. The logistic fits are
the better ones near a sharp boundary. Blending on rows left out also calibrates them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from skrr.data.prepared.sample import Sample
from skrr.data.prepared.targets import Targets
from skrr.fit.teacher.logistic import LINEAR, Logistic, fit_logistic_path
from skrr.fit.teacher.model import Teacher
from skrr.runtime.arrays import Floats

# Factors on the teacher's scales. The first stands for a linear boundary.
_SHARPNESSES = (LINEAR, 0.2, 0.6, 1.1)
_BLEND_PRICE = 4.0  # in log likelihood: what blending four more members can win by luck
# Each class costs a logistic fit, and among very many they add little.
_MOST_LOGISTIC_CLASSES = 12
_LEAST_GAIN = 0.5
_INDICATOR_LOGIT = 5.0  # about the slope from a fitted indicator to a logit
_BLEND_PENALTY = 0.5


@dataclass(frozen=True)
class Ensemble:
    teacher: Teacher
    indicators: Targets
    logistics: list[Logistic]
    blend: Floats
    offset: Floats  # for each class, the log of its share
    left_out: Floats  # for each given row, logits found without it, or NaN
    loss: float  # their cross-entropy, for a row of mean weight

    def predict(self, unit: Floats) -> Floats:
        """Return logits."""
        points = self.teacher.scales * self.teacher.standardise(unit)
        members = [_from_indicators(self.teacher.predict(unit), self.indicators)]
        members += [_from_logistic(fit.predict(points), self.offset) for fit in self.logistics]
        return _blended(self.blend, np.array(members), self.offset)


def class_shares(standardised: Floats, indicators: Targets) -> Floats:
    """Undo the standardising of indicators. Of two classes, only the second has one."""
    shares = indicators.mean + indicators.rescale(standardised)
    return np.hstack([1 - shares, shares]) if shares.shape[1] == 1 else shares


def form_ensemble(
    teacher: Teacher, sample: Sample, indicators: Targets, crossed: Floats | None, logistic: bool
) -> Ensemble:
    """`crossed` are the teacher's predictions, if screening has been cross-validated."""
    shares = np.clip(class_shares(sample.targets, indicators), 0, 1)
    offset = np.log(class_shares(0 * sample.targets[:1], indicators)[0])
    rows = np.arange(len(sample)) if crossed is None else sample.members
    left_out = sample.targets - teacher.left_out if crossed is None else crossed
    members, logistics = [_from_indicators(left_out, indicators)], []
    known = ~np.isnan(left_out[:, 0])
    weights = sample.weights[rows] / np.bincount(rows)[rows]
    wanted = (shares[rows] * weights[:, None])[known]
    if logistic and crossed is None and len(offset) <= _MOST_LOGISTIC_CLASSES:
        logistics = [_best_logistic(teacher, sample, shares, offset, at) for at in _SHARPNESSES]
        members += [_from_logistic(fit.left_out, offset) for fit in logistics]
    blend, loss = _find_blend(np.array(members)[:, known], wanted, offset)
    if logistics:
        alone, least = _find_blend(members[1][None, known], wanted, offset)
        if least < loss + _BLEND_PRICE:
            logistics, members, blend, loss = logistics[:1], members[:2], np.append(0, alone), least
    logits = _blended(blend, np.array(members), offset)
    left_out = sample.to_given(logits) if crossed is None else logits
    return Ensemble(
        teacher, indicators, logistics, blend, offset, left_out, float(loss / wanted.sum())
    )


def _from_indicators(standardised: Floats, indicators: Targets) -> Floats:
    shares = class_shares(standardised, indicators)
    return _INDICATOR_LOGIT * (shares - class_shares(np.zeros_like(standardised[:1]), indicators))


def _from_logistic(logits: Floats, offset: Floats) -> Floats:
    return (np.hstack([0 * logits, logits]) if len(offset) == 2 else logits) - offset


def _blended(blend: Floats, members: Floats, offset: Floats) -> Floats:
    """Members say how a row departs from the classes' shares, so a blend of none gives those."""
    return np.tensordot(blend[:-1], members, 1) + (1 + blend[-1]) * offset


def _best_logistic(
    teacher: Teacher, sample: Sample, shares: Floats, offset: Floats, sharpness: float
) -> Logistic:
    wanted = shares[:, 1:] if len(offset) == 2 else shares
    fits, least = [], np.inf
    points = teacher.scales * teacher.standardise(sample.unit)
    for fit in fit_logistic_path(points, wanted, sample.weights, sample.groups, sharpness):
        member = _from_logistic(fit.left_out, offset)
        loss = _find_blend(member[None], shares * sample.weights[:, None], offset)[1]
        if loss > least - _LEAST_GAIN:
            break
        fits.append(fit)
        least = loss
    return fits[-1]


def _find_blend(members: Floats, wanted: Floats, offset: Floats) -> tuple[Floats, float]:
    """Return the members' weights and a correction of the offset, and the total cross-entropy."""
    terms = np.concatenate([members, np.broadcast_to(offset, (1, *wanted.shape))])
    terms, wanted = np.ascontiguousarray(terms.swapaxes(1, 2)), np.ascontiguousarray(wanted.T)
    flat, weights = terms.reshape(len(terms), -1), wanted.sum(axis=0)

    def objective(blend: Floats) -> tuple[float, Floats]:
        logs = log_softmax((blend @ flat).reshape(wanted.shape) + terms[-1], axis=0)
        loss = _BLEND_PENALTY * blend @ blend / 2 - np.vdot(wanted, logs)
        return loss, flat @ (weights * np.exp(logs) - wanted).ravel() + _BLEND_PENALTY * blend

    start = np.append(np.full(len(members), 1 / len(members)), 0)
    bounds = [(0, None)] * len(members) + [(-0.5, 0.5)]
    found = minimize(objective, start, jac=True, bounds=bounds, options={"ftol": 1e-6})
    return found.x, float(found.fun - _BLEND_PENALTY * found.x @ found.x / 2)
