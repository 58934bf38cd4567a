"""Try a polynomial trend, in place of the teacher's Gaussian and beside it."""

import numpy as np

from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.likelihood import Form, Likelihood, noise_only_value
from skrr.fit.teacher.newton import Tuned, best_noise, best_of, descend, evaluate
from skrr.fit.teacher.prior import Prior
from skrr.fit.teacher.summands import GAUSSIAN
from skrr.runtime.arrays import Floats

_LARGEST_DEGREE = 6  # beyond which a Gaussian does as well
# Degrees race on so many rows: enough for a quartic in four columns, at a fifth of the cost.
_RACING_ROWS = 120
_TELLING_EVIDENCE, _EXACT_LOG_NOISE = 10.0, -16.0
# A column is tried as its logarithm if it spans this ratio; under a log link, if it is positive.
_LEAST_RATIO, _LEAST_RATIO_IF_LOGGED = 10.0, 1.1
_HOPEFUL_SHARE = 0.8  # of the Gaussian's evidence: what freeing the warps might make up for


def with_trend(gaussian: Tuned, warps: Floats | None, logged: bool) -> list[Tuned]:
    """Return rivals to a tuned Gaussian: a polynomial, and a sum of the two.

    A polynomial first keeps each column straight, or as an exact logarithm. It pays nothing for
    warps then, so a line comes out as a line.
    """
    columns, sample = gaussian.likelihood.columns, gaussian.likelihood.sample
    logarithms = columns.logarithms(_LEAST_RATIO_IF_LOGGED if logged else _LEAST_RATIO)
    fixed = [warps] if warps is not None else [0 * logarithms, logarithms][: 1 + logarithms.any()]
    head = sample.take(slice(_RACING_ROWS))
    trend = _race(gaussian, head, fixed)
    if len(head) < len(sample):
        # The two are compared on the same few rows, before the trend is given more.
        rival = evaluate(gaussian.likelihood.parameters, columns, head).value
        if trend.evidence + 3 < _HOPEFUL_SHARE * (
            noise_only_value(head) - rival - gaussian.freedom
        ):
            return [_summed(gaussian, gaussian)]
        trend = trend.on(sample)
    if trend.is_exact:
        return [trend]
    trend = _climb(trend)
    if warps is None and trend.evidence > _HOPEFUL_SHARE * gaussian.evidence:
        free = _as_form(trend, trend.prior.form, None, trend.likelihood.parameters)
        trend = _climb(free) if free.evidence > trend.evidence else trend
    if trend.is_exact:
        return [trend]
    sums = [_summed(gaussian, best_of(gaussian, trend))]
    # On few rows, an exact fit by a sum may be far from either's. Replicates would show the noise.
    if len(head) == len(sample) and not sample.replicates:
        sums.append(_exact_sum(gaussian, trend.prior.warps, 4))
    return [trend, best_of(*sums)]


def polynomial(columns: Columns, sample: Sample, degree: int, warps: Floats | None) -> Tuned:
    """Tune a polynomial of one degree from a plain start."""
    prior = Prior(columns, (degree,), warps=warps, grouped=sample.groups is not None)
    start = prior.mean + (np.arange(len(prior.mean)) < len(columns))
    return descend(best_noise(start, columns, sample, prior.form), prior)


def _exact_sum(gaussian: Tuned, warps: Floats | None, degree: int) -> Tuned:
    count = len(gaussian.likelihood.columns)
    prior = Prior(
        gaussian.likelihood.columns,
        (degree, GAUSSIAN),
        warps=warps,
        grouped=gaussian.likelihood.sample.groups is not None,
    )
    start = prior.mean.copy()
    start[:count] += 1
    start[2 * count : 3 * count] += 1.5
    start[3 * count], start[-1] = -4, _EXACT_LOG_NOISE
    return _as_form(gaussian, prior.form, warps, start)


def _race(gaussian: Tuned, sample: Sample, warpings: list[Floats]) -> Tuned:
    """Start each degree under each warping at its best noise level, and tune the likeliest."""
    columns, count = gaussian.likelihood.columns, len(gaussian.likelihood.columns)
    logs = gaussian.likelihood.parameters[:count] * (gaussian.evidence > _TELLING_EVIDENCE)
    # The highest power shows only where the points' length is of order 1.
    scales = np.exp(np.maximum(logs - logs.max(), -3) / 2)
    logs, rest = np.log(scales / np.linalg.norm(scales)), gaussian.prior.mean[2 * count :]
    starts: list[Likelihood] = []
    for warps in warpings:
        own: list[Likelihood] = []
        for degree in range(1, _LARGEST_DEGREE + 1):
            own.append(best_noise(np.r_[logs, warps, rest], columns, sample, (degree,)))
            # An even or an odd function gains only at every other degree.
            if degree > 3 and own[-1].value > own[-2].value > own[-3].value:
                break
        starts += own
    best = None
    for fit in sorted(starts, key=lambda fit: fit.value)[: len(warpings) + 1]:
        prior = Prior(columns, fit.form, warps=fit.warps, grouped=sample.groups is not None)
        tuned = descend(fit, prior, best)
        best = best_of(best or tuned, tuned)
    assert best is not None
    return best


def _climb(best: Tuned) -> Tuned:
    """Raise the degree while that pays."""
    while (degree := best.prior.form[0]) < _LARGEST_DEGREE and not best.is_exact:
        higher = _as_form(best, (degree + 1,), best.prior.warps, best.likelihood.parameters)
        if higher.evidence < best.evidence:
            break
        best = higher
    return best


def _summed(gaussian: Tuned, first: Tuned) -> Tuned:
    """Add to the better one a small share of the other kind, to take up what it leaves."""
    count, parameters = len(gaussian.likelihood.columns), first.likelihood.parameters
    if first is not gaussian:
        form = (*first.prior.form, GAUSSIAN)
        added = np.append(np.maximum(gaussian.likelihood.parameters[:count], -2), parameters[-1])
    else:
        form, added = (GAUSSIAN, 1), np.append(gaussian.prior.mean[:count], 0)
    return _as_form(first, form, first.prior.warps, np.insert(parameters, 2 * count, added))


def _as_form(tuned: Tuned, form: Form, warps: Floats | None, start: Floats) -> Tuned:
    """Tune another form, for as long as it may beat this one."""
    columns, sample = tuned.likelihood.columns, tuned.likelihood.sample
    prior = Prior(columns, form, warps=warps, grouped=sample.groups is not None)
    first = evaluate(np.clip(start, prior.low, prior.high), columns, sample, form)
    return descend(first, prior, tuned)
