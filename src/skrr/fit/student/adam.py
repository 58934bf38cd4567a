"""Train every part of a student on many rows, by Adam on minibatches in single precision.

The loss is a negative log posterior. Its priors hold each centre's widths near the shared ones and
each curve near a line, and so matter on a few thousand rows and fade on many.
"""

from dataclasses import dataclass

import numpy as np

from skrr.data.rows.blocks import Block, Rows, beside, namespace
from skrr.fit.losses import Loss, SoftmaxLoss, in_units
from skrr.fit.student.model import TERM_GAIN, Student
from skrr.runtime.arrays import Array, Floats

BATCH_ROWS = 256  # twice as many gain nothing for the same time
_DECAYS = (0.9, 0.99)  # of the gradient's mean and mean square
_WARM_SHARE = 0.03  # of the steps, over which the rate rises
# Each part's rate. A projection or a curve acts on all the centres at once.
_RATES = {"weights": 1.0, "centers": 1.0, "log_precisions": 1.0, "projection": 0.3, "curves": 0.3}
_LOGIT_RATE = 4.0  # logits are about so many times larger than standardised targets
# The priors' standard deviations: of a log precision, and of a curve's second difference. A label
# says less than a number, so classes get the tighter pair.
_SPREADS, _CLASS_SPREADS, _ROTATION_SPREAD = (3.0, 0.1), (0.7, 0.03), 0.3
# Centres with widths of their own are narrower than plain ones, and their weights smaller.
_PENALTY_FACTOR = 4.0

Parts = dict[str, Floats]


def block_sums(student: Student, loss: Loss, u: Array, targets: Array, weights: Array) -> Block:
    """Return half the deviance's gradients: by the weights, the exponents, the projection and u.

    The arrays have a column for each row. The terms must be linear.
    """
    xp, count, width = namespace(u), student.n_centers, student.centers.shape[1]
    (lifted, kernel), linear = student.kernel(u), beside(student.powers * TERM_GAIN, u)
    own = beside(student.weights, u)
    trend = linear.T @ own[count:-1, :]
    outputs = own[:count, :].T @ kernel + trend.T @ u + own[-1:, :].T
    residuals = loss.residuals(outputs, targets) * weights
    if len(loss.unit) > 1:
        residuals = residuals * beside((loss.unit.min() / loss.unit)[:, None], u)
    by_weights = [
        kernel @ residuals.T,
        linear @ (u @ residuals.T),
        xp.sum(residuals, axis=1)[None, :],
    ]
    exponents = beside(student.exponents, u)
    if own.shape[1] == 1:  # the same products, without a centres-by-rows temporary
        by_exponents = own[:count, :] * (kernel @ (lifted * residuals).T)
        by_lifted = (exponents * own[:count, :].T) @ kernel * residuals
    else:
        kernel *= own[:count, :] @ residuals
        by_exponents, by_lifted = kernel @ lifted.T, exponents @ kernel
    by_z = by_lifted[:width, :] + 2 * lifted[:width, :] * by_lifted[width:-1, :]
    projection = beside(student.projection, u)
    if student.is_rotated:
        by_projection, by_u = u @ by_z.T, projection @ by_z
    else:
        by_projection, by_u = xp.sum(u * by_z, axis=1), projection[:, None] * by_z
    return xp.concat(by_weights), by_exponents, by_projection, by_u + trend @ residuals


def gradients(
    student: Student, by_weights: Floats, by_exponents: Floats, by_projection: Floats
) -> Parts:
    by_centers, by_precisions = student.by_centers(by_exponents)
    return {
        "weights": by_weights,
        "centers": by_centers,
        "log_precisions": by_precisions,
        "projection": by_projection,
    }


@dataclass(frozen=True)
class Batches:
    """Rows in random order, with a column for each, and where they lie along the curves."""

    knots: Array
    shares: Floats
    targets: Floats
    weights: Floats

    @classmethod
    def of(cls, points: Floats, n_knots: int, targets: Floats, weights: Floats) -> "Batches":
        places = ((points.T.clip(-1, 1) + 1) * ((n_knots - 1) / 2)).astype(np.float32, order="C")
        knots = np.minimum(places, n_knots - 2).astype(np.int16)
        single = (
            np.ascontiguousarray(own.T, dtype=np.float32)
            for own in (targets, weights / weights.mean())
        )
        return cls(knots, places - knots, *single)


def train(
    student: Student,
    loss: Loss,
    batches: Batches,
    noise: float,
    steps: int,
    rate: float,
    correction: Parts | None = None,
) -> Student:
    """`noise` is the mean deviance to expect.

    A `correction` is added to each mean gradient, and the curves then stay as they are.
    """
    free_curves, rng = student.curved & (correction is None), np.random.default_rng(steps)
    names = [name for name in _RATES if getattr(student, name) is not None]
    values = np.concatenate([getattr(student, name).ravel() for name in names], dtype=np.float32)
    gradient, mean, square, rates, decay, offset = np.zeros((6, len(values)), np.float32)
    ends = np.cumsum([getattr(student, name).size for name in names])[:-1]

    def parts_of(flat: Floats) -> Parts:
        pieces = zip(names, np.split(flat, ends), strict=True)
        return {name: own.reshape(getattr(student, name).shape) for name, own in pieces}

    parts, by_parts, count = parts_of(values), parts_of(gradient), len(batches.weights)
    prior = (1.0 if isinstance(loss, SoftmaxLoss) else noise) / count
    _set_rates(student, loss, parts_of(rates), free_curves)
    _set_decays(student, loss, parts_of(decay), prior, count)
    for name, own in (correction or {}).items():
        if name in parts:
            parts_of(offset)[name][...] = own
    curves, width = parts["curves"], parts["curves"].shape[1]
    second = np.diff(np.eye(width, dtype=np.float32), 2)
    roughness = second @ second.T * np.float32(prior / _spreads(loss)[1] ** 2)
    starts, bends = width * np.arange(len(curves))[:, None], bool(free_curves.any())
    size = min(BATCH_ROWS, count)

    for step, first in enumerate(_starts(count, size, steps, rng), start=1):
        rows = slice(first, first + size)
        knots, shares = batches.knots[:, rows] + starts, batches.shares[:, rows]
        left = curves.take(knots)
        u = left + shares * (curves.take(knots + 1) - left)
        current = Student(student.space, powers=student.powers, **parts)
        *sums, by_u = block_sums(current, loss, u, batches.targets[:, rows], batches.weights[rows])
        for name, own in gradients(current, *sums).items():
            if name in by_parts:
                by_parts[name][...] = own
        if bends:
            right, knots = (by_u * shares).ravel(), knots.ravel()
            by_knots = np.bincount(knots, by_u.ravel() - right, curves.size)
            by_knots[1:] += np.bincount(knots, right, curves.size)[:-1]
            by_parts["curves"][...] = by_knots.reshape(curves.shape) + size * (curves @ roughness)
        gradient *= 1 / size
        gradient += decay * values + offset
        mean += (1 - _DECAYS[0]) * (gradient - mean)
        square += (1 - _DECAYS[1]) * (gradient * gradient - square)
        share = min(step / (_WARM_SHARE * steps + 20), (1 + np.cos(np.pi * step / steps)) / 2)
        pace = float(rate * share * np.sqrt(1 - _DECAYS[1] ** step))
        values -= pace * rates * mean / (np.sqrt(square) + 1e-10)
    return Student(student.space, powers=student.powers, **parts_of(values.astype(np.float64)))


def mean_gradients(rows: Rows, loss: Loss, student: Student) -> Parts:
    """Return the gradients over blocks of (u, targets, weights), from one pass."""

    def sums(u: Array, targets: Array, weights: Array) -> Block:
        xp = namespace(u)
        u, targets, weights = (xp.astype(own, xp.float32) for own in (u, targets, weights))
        return *block_sums(student, loss, u.T, targets.T, weights)[:3], xp.sum(weights)

    *totals, weight = rows.sum(sums)
    return gradients(student, *(own / weight for own in totals))


def _starts(count: int, size: int, steps: int, rng: np.random.Generator) -> list[int]:
    """Return where each batch begins. Each pass over the rows cuts them afresh, in a new order."""
    starts: list[int] = []
    while len(starts) < steps:
        cuts = np.arange(-int(rng.integers(size)), count, size).clip(0, count - size)
        starts += rng.permutation(cuts).tolist()
    return starts[:steps]


def _spreads(loss: Loss) -> tuple[float, float]:
    return _CLASS_SPREADS if isinstance(loss, SoftmaxLoss) else _SPREADS


def _set_rates(student: Student, loss: Loss, rates: Parts, free_curves: Array) -> None:
    for name, own in rates.items():
        own[...] = _RATES[name]
    rates["weights"] *= _LOGIT_RATE if isinstance(loss, SoftmaxLoss) else 1
    rates["weights"][student.n_centers : -1] *= 0.3 / TERM_GAIN
    rates["curves"] *= free_curves[:, None]


def _set_decays(student: Student, loss: Loss, decays: Parts, prior: float, count: int) -> None:
    factors = in_units(loss, student.weights.shape[1]) * loss.unit.min()
    decays["weights"][:-1] = _PENALTY_FACTOR * loss.penalty / count * factors
    if student.log_precisions is not None:
        decays["log_precisions"][...] = prior / _spreads(loss)[0] ** 2
    if student.is_rotated:
        decays["projection"][...] = prior / _ROTATION_SPREAD**2
