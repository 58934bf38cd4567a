"""Give a positive target a log link, where rows left out speak for one.

The teacher then fits the working response of a quasi-likelihood whose variance is a power of the
mean. That estimates the mean itself, however skewed the noise is, and allows zeros.
"""

from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample
from skrr.fit.losses import TweedieLoss
from skrr.fit.teacher.forms import polynomial
from skrr.fit.teacher.likelihood import PLAIN
from skrr.fit.teacher.model import Part, Teacher, fit_teacher
from skrr.fit.teacher.newton import FINE_ROWS, ROUGH_ROWS, Tuned, best_of
from skrr.fit.teacher.tuning import Tuning, tune_roughly
from skrr.runtime.arrays import Floats

_LEAST_RATIO = 2.0  # over a narrower span, a logarithm is nearly a line
_POWERS = (0.0, 1.0, 1.5, 2.0)  # constant noise, counts, claims, costs
_MOST_LINKED = 8  # targets, each of which costs two rough tunings
# Where relative errors are under this, log y is the working response to within their square.
_SLIGHT_NOISE = 0.1
_REWEIGHTINGS = 4
# Noise of twice the mean: a few rows show nothing then, and a line would go negative.
_HOPELESS = 4.0
_MANY_ZEROS = 0.1  # the share that marks counts and claims
_PRICE = 4.0  # in log likelihood: the link is the less usual choice, and picks a power
# In standard errors: how far a link may raise the squared error, as a rule and at the most, and
# how much further for each unit of log likelihood that it gains on a row.
_LOWER, _DROWNED, _BENEFIT = -0.5, 2.0, 5.0


@dataclass(frozen=True)
class Link:
    logged: tuple[int, ...] = ()  # the targets that have a log link
    power: float = 2.0

    def weights(self, eta: Floats) -> Floats:
        """Return how much each row tells about eta. Targets share weights, so only one may."""
        if not self.logged or eta.shape[1] > 1:
            return np.ones(len(eta))
        return np.exp(np.clip((2 - self.power) * eta[:, 0], -7, 7))

    def correction(self, sample: Sample, means: Floats) -> Floats:
        """Return the best factor on each linked target's means."""
        shares = sample.weights[:, None] * means ** (1 - self.power)
        return (shares * sample.amounts[:, self.logged]).sum(axis=0) / (shares * means).sum(axis=0)

    def working(self, sample: Sample, eta: Floats | None = None) -> Sample:
        """Return the least-squares problem of one Newton step from eta, or else from the rows."""
        if not (logged := list(self.logged)):
            return sample
        y, targets, squares = (
            sample.amounts[:, logged],
            sample.targets.copy(),
            sample.squares.copy(),
        )
        if eta is None:
            # The more zeros there are, the more must be added for the other values to show.
            added = 1 / np.maximum((y > 0).mean(axis=0), 1e-9) - 1
            mean, logs = y + added, (1 + added) * np.log(y + added)
            targets[:, logged] = logs - np.where(added > 0, logs.mean(axis=0), 0)
        else:
            least = np.log(np.where((y > 0).all(axis=0), y.min(axis=0), 0.5)) - 3
            mean = np.exp(np.clip(eta[:, logged], least, np.log(y.max(axis=0) + 1e-300)))
            mean = mean * self.correction(sample, mean)  # on which Newton's method would overshoot
            targets[:, logged] = np.log(mean) + y / mean - 1
        factors = np.ones(len(y)) if eta is None else self.weights(eta)
        factors = factors / np.average(factors, weights=sample.weights)
        in_amounts = y.var(axis=0) / (sample.targets[:, logged].var(axis=0) + 1e-30)
        squares[:, logged] *= in_amounts * factors[:, None] / mean**2
        return replace(sample, targets=targets, squares=squares, weights=sample.weights * factors)


def fit_linked(columns: Columns, sample: Sample, tuning: Tuning) -> tuple[Link, Teacher]:
    """Return the link, and a teacher of eta."""
    amounts, count = sample.amounts, sample.targets.shape[1]
    wide = np.flatnonzero(amounts.max(axis=0) > _LEAST_RATIO * amounts.min(axis=0)).tolist()
    # Only a lone target can have the linear model that many zeros may call for.
    wide = [at for at in wide if count == 1 or np.mean(amounts[:, at] == 0) < 0.5]
    if not wide or count > _MOST_LINKED:
        return Link(), fit_teacher(columns, sample, tuning)
    head = sample.take(slice(ROUGH_ROWS))
    chosen = {at: _choose(columns, head.only_targets(np.array([at])), tuning) for at in wide}
    link = Link(tuple(at for at, (logged, _) in chosen.items() if logged))
    tuning = replace(tuning, logged=bool(link.logged), rough=chosen[0][1] if count == 1 else ())
    teacher = fit_teacher(columns, link.working(sample), tuning)
    return _of_the_mean(link, teacher, sample) if link.logged else (link, teacher)


def _choose(columns: Columns, sample: Sample, tuning: Tuning) -> tuple[bool, tuple[Tuned, ...]]:
    """Tell from a few rows of one target whether it is to have the link."""
    (plain, plain_forms), y = _rough(columns, sample, tuning), sample.amounts[:, 0]
    if not np.ptp(y):
        return False, plain_forms
    errors, weights = plain.left_out[:, 0] * y.std() / (sample.targets.std() or 1), sample.weights
    error, even = np.average(errors**2, weights=weights), _misfit(sample, errors, np.ones(len(y)))
    # Noise as large as the mean cannot be the same everywhere, if no target is below zero.
    skewed = error > np.average(y, weights=weights) ** 2
    # A link is worth a try if errors grow with the mean, or are so small that the form matters.
    growing = even - _best_power(sample, np.maximum(y - errors, y.mean() / 20)[:, None])[0] > _PRICE
    precise = (
        plain.noise[0] / sample.targets.var() if sample.inputs_recur else error / y.var()
    ) < _SLIGHT_NOISE**2
    if not (y.min() > 0 if precise else skewed or growing):
        return False, plain_forms
    fit = plain.parts[0].fit
    near = fit.parameters if fit.form == PLAIN and plain.evidence > 0 else tuning.start
    logged, forms = _rough(
        columns, Link((0,)).working(sample), replace(tuning, logged=True, start=near)
    )
    means = _left_out_means(_of_the_mean(Link((0,)), logged, sample)[1], sample)
    misfit, power = _best_power(sample, means)
    # Users judge by squared error, so a link must lower that, unless the noise drowns it.
    gain, rises = even - misfit, weights * ((y - means[:, 0]) ** 2 - errors**2)
    allowed = _DROWNED if skewed or np.mean(y == 0) > _MANY_ZEROS else _LOWER
    # A few large rows decide that, and a curve can be tuned to suit them. So a link that does
    # better in units of each row's noise has the benefit of the doubt, by what it gains on a row.
    relative = rises / np.maximum(means[:, 0] / y.mean(), 1e-9) ** power
    if fit.form != (1,) and gain > 0 and relative.sum() < _LOWER * np.linalg.norm(relative):
        allowed = min(allowed + _BENEFIT * gain / len(y), _DROWNED)
    wanted = (gain > _PRICE or skewed) and rises.sum() < allowed * np.linalg.norm(rises)
    wanted = wanted or error > _HOPELESS * np.average(y, weights=weights) ** 2
    return bool(wanted), forms if wanted else plain_forms


def _of_the_mean(link: Link, teacher: Teacher, sample: Sample) -> tuple[Link, Teacher]:
    """Turn a teacher of the targets' logarithms into one of the logarithm of their mean.

    A factor does that if the noise keeps its shape from row to row. Newton's method does it in any
    case, but less precisely, so it must do better on the rows left out. Its kernel stays as it is,
    for a skewed noise's few large values would pass for peaks.
    """
    logged = list(link.logged)
    y, means = sample.amounts[:, logged], _left_out_means(teacher, sample)[:, logged]
    if y.min() > 0 and teacher.noise[logged].max() < _SLIGHT_NOISE**2:
        return link, teacher
    offset, fitted = (
        teacher.offset.copy(),
        np.exp(teacher.predict(sample.unit)[:, logged].clip(-300, 300)),
    )
    if sample.targets.shape[1] == 1:
        # Repeats show the noise itself. A setting that is left out shows mostly its own effect.
        scatter = np.sqrt(sample.squares[:, 0] / sample.weights)
        judged = (fitted, scatter) if sample.inputs_recur else (means * y.mean() / means.mean(),)
        link = replace(link, power=_best_power(sample, *judged)[1])
    # The factor is for the noise, which lies between a row's errors when fitted and when left out.
    between = fitted if sample.inputs_recur else np.sqrt(fitted) * np.sqrt(means)
    offset[logged] += np.log(link.correction(sample, between))
    scaled = replace(teacher, offset=offset)
    stepped = _reweighted(link, teacher, sample, scaled.predict(sample.unit))
    if y.min() > 0:
        return link, stepped if not sample.inputs_recur and _beats(
            link, stepped, scaled, sample
        ) else scaled
    if sample.targets.shape[1] > 1 or sample.inputs_recur:
        return link, stepped
    # Among zeros, a few large values can pass for peaks, and a linear model is far safer.
    linear = _linear(link, teacher.columns, sample)
    bounded = stepped.predict(sample.unit).max() <= np.log(y.max())
    return link, stepped if bounded and _beats(link, stepped, linear, sample, 2) else linear


def _reweighted(link: Link, teacher: Teacher, sample: Sample, eta: Floats) -> Teacher:
    for _ in range(_REWEIGHTINGS):
        stepped = teacher.refitted(link.working(sample, eta), eta)
        eta = stepped.predict(sample.unit)
    return stepped


def _linear(link: Link, columns: Columns, sample: Sample) -> Teacher:
    """Tune a generalised linear model at the first Newton step from the mean."""
    eta = np.zeros_like(sample.targets)
    centred, offset = link.working(sample, eta).centred()
    tuned = polynomial(columns, centred.take(slice(FINE_ROWS)), 1, np.zeros(len(columns)))
    first = Teacher(columns, [Part.of(tuned, centred, np.arange(1))], offset, centred)
    return _reweighted(link, first, sample, np.log(first.predict(sample.unit).clip(-0.7) + 1))


def _beats(link: Link, teacher: Teacher, rival: Teacher, sample: Sample, errors: int = 1) -> bool:
    """Tell whether its deviance on the rows left out is lower by so many standard errors."""
    logged, loss = list(link.logged), TweedieLoss(np.ones(1), 0.0, np.ones(1), link.power)
    etas = (np.log(_left_out_means(own, sample)[:, logged].T) for own in (rival, teacher))
    gains = np.subtract(*(loss.deviance(eta, sample.amounts[:, logged].T) for eta in etas))
    return bool(np.sum(gains * sample.weights) > errors * np.linalg.norm(gains * sample.weights))


def _rough(columns: Columns, sample: Sample, tuning: Tuning) -> tuple[Teacher, tuple[Tuned, ...]]:
    centred, offset = sample.centred()
    forms = tune_roughly(columns, centred, tuning)
    return Teacher(
        columns, [Part.of(best_of(*forms), centred, np.arange(1))], offset, centred
    ), forms


def _left_out_means(teacher: Teacher, sample: Sample) -> Floats:
    eta = teacher.offset + teacher.sample.targets - teacher.left_out
    return np.exp(np.clip(eta, -300, np.log(sample.amounts.max(axis=0)) + 5))


def _best_power(sample: Sample, means: Floats, errors: Floats | None = None) -> tuple[float, float]:
    """Return the least misfit, and its power. With zeros, a power of 2 has no minimum."""
    y, means = sample.amounts[:, 0], means[:, 0]
    errors = y - means if errors is None else errors
    whole = np.unique(y)[:3] / np.unique(y)[:2].max()
    # A few rows leave the power in doubt. Amounts with zeros that are not counts are like claims.
    counted = np.allclose(whole, whole.round(), atol=1e-4)
    powers = _POWERS if y.min() > 0 else _POWERS[1:3] if counted else _POWERS[2:3]
    return min((_misfit(sample, errors, means ** (power / 2)), power) for power in powers)


def _misfit(sample: Sample, errors: Floats, sizes: Floats) -> float:
    """Return the negative log likelihood of Laplacian errors whose sizes are in this proportion."""
    typical = np.average(np.abs(errors) / sizes, weights=sample.weights) + 1e-6
    return float(len(errors) * np.log(typical) + sample.weights @ np.log(sizes))
