"""The cycles that a column offers: those of the calendar, or one that the user gives."""

import numpy as np
from scipy.special import fdtrc

from skrr.runtime.arrays import Floats
from skrr.runtime.encoding import Cycle

DAY = 86_400.0
WEEK, YEAR = 7 * DAY, 365.2425 * DAY
MONDAY = 4 * DAY  # the first in 1970
# A cycle is followed for a lifetime beyond the training dates, or for so many times its range.
_YEARS_BEYOND, _RANGES_BEYOND = 40, 64
# On fewer turns than these, a cycle cannot be told from a trend.
_LEAST_TURNS = 1.5
_HARMONICS = 3  # enough to show two peaks in a day
_FALSE_ALARM = 1e-3  # for each of up to 18 tests, so one idle date in fifty gets a wave
_ROUNDING = 1e-12  # of the target's variance: what is left by an exact fit
# A day's flag rises in these minutes before midnight. So every whole hour is clear of the slope,
# even in single precision, which has a date to two minutes.
_RISE_MINUTES = (50, 10)

# A cosine, and the limits that it is held within. Narrow ones make it a flag.
Wave = tuple[Cycle, tuple[float, float]]
_FREE = (-np.inf, np.inf)


def wrapping(values: Floats, period: float) -> list[Wave]:
    """Return a cosine and a sine, which together tell the place within a turn."""
    return _circle(values, period, _RANGES_BEYOND * max(np.ptp(values), period))


def helpful(seconds: Floats, residuals: Floats) -> list[Wave]:
    """Return those of a date's waves that explain some of the residuals, by forward selection.

    The fit could ignore an idle wave, but on few rows it would pay for it in error and in bytes.
    """
    offers, chosen = _offers(seconds), []
    basis = np.full((len(seconds), 1), len(seconds) ** -0.5)
    while offers:
        residuals = residuals - basis @ (basis.T @ residuals)
        added = [_beyond(basis, shapes) for _, shapes in offers]
        chances = [_log_chance(own, residuals, basis.shape[1]) for own in added]
        if chances[best := int(np.argmin(chances))] > np.log(_FALSE_ALARM):
            break
        waves, basis = offers.pop(best)[0], np.hstack([basis, added[best]])
        chosen += [wave for wave in waves if wave not in chosen]
    return chosen


def _offers(seconds: Floats) -> list[tuple[list[Wave], Floats]]:
    """Return the hour, the season and weekdays, where dates show them, and the effects to test."""
    span, offers = np.ptp(seconds), []
    reach = span + _YEARS_BEYOND * YEAR
    has_hours = span >= _LEAST_TURNS * DAY and np.ptp(seconds % DAY) > 0
    hours = _circle(seconds, DAY, reach) if has_hours else []
    if has_hours:
        offers.append((hours, _harmonics(seconds, DAY)))
    if span >= _LEAST_TURNS * YEAR:
        offers.append((_circle(seconds, YEAR, reach), _harmonics(seconds, YEAR)))
    # The middle and the length of the weekend, and of each day.
    days = [(MONDAY + 6 * DAY, 2), *((MONDAY + (day + 0.5) * DAY, 1) for day in range(7))]
    for middle, length in days if span >= _LEAST_TURNS * WEEK else ():
        cycle, limits = flag = _flag(seconds, middle, length, reach)
        raised = cycle.of(seconds)[:, None] > np.mean(limits)
        offers.append(([flag], raised * 1.0))
        if has_hours:  # a day may differ in its shape, and not in its mean
            offers.append(([flag, *hours], raised * offers[0][1]))
    return offers


def _harmonics(seconds: Floats, period: float) -> Floats:
    angles = 2 * np.pi * np.outer(seconds / period % 1, np.arange(1, _HARMONICS + 1))
    return np.hstack([np.cos(angles), np.sin(angles)])


def _beyond(basis: Floats, shapes: Floats) -> Floats:
    """Return orthonormal columns for what the shapes add to a basis."""
    U, values, _ = np.linalg.svd(shapes - basis @ (basis.T @ shapes), full_matrices=False)
    return U[:, values > 1e-6]


def _log_chance(added: Floats, residuals: Floats, used: int) -> float:
    """The F test, of the target that gains most."""
    count, spare = added.shape[1], len(added) - used - added.shape[1]
    if not count or spare < 1:
        return 0.0
    gains = np.sum((added.T @ residuals) ** 2, axis=0)
    left = np.maximum(np.sum(residuals**2, axis=0) - gains, _ROUNDING * len(added))
    ratio = np.max(gains / count / (left / spare))
    # Of effects that are all beyond doubt, the largest for its freedom comes first.
    chance = fdtrc(count, spare, ratio)
    return float(np.log(chance) if chance > 1e-300 else -700 - ratio)


def _circle(values: Floats, period: float, reach: float) -> list[Wave]:
    return [(_cycle(values, period, peak, reach), _FREE) for peak in (0, period / 4)]


def _flag(seconds: Floats, middle: float, days: int, reach: float) -> Wave:
    """A weekly cosine is above some level for just these days about its peak."""
    early, slope = 60 * np.mean(_RISE_MINUTES), 30 * np.ptp(_RISE_MINUTES)
    low, high = np.cos(2 * np.pi * (days * DAY / 2 + np.array([slope, -slope])) / WEEK)
    return _cycle(seconds, WEEK, middle - early, reach), (low, high)


def _cycle(values: Floats, period: float, peak: float, reach: float) -> Cycle:
    """Count turns from a peak among the values, which keeps the most digits."""
    peak += period * np.round((np.median(values) - peak) / period)
    return Cycle(period, float(peak), int(np.ceil(np.log2(reach / period))))
