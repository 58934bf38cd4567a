"""Choose the next runs of an experiment by the teacher: Bayesian optimisation, or exploration."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import erfcx

from skrr.data.prepared.ranges import Columns, find_columns
from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.model import Part, Teacher
from skrr.fit.teacher.tuning import Tuning, tune
from skrr.runtime.arrays import Floats, Indices

_LEAST_RUNS = 3  # fewer say nothing about a length scale
# The search scores points all over the box and about the best run. Then it scatters points ever
# more closely about the leaders, which needs no gradient and suits categories too.
_SPREAD_POINTS, _NEARBY_POINTS, _LEADERS, _FOLLOWERS = 1000, 300, 5, 40
_RADII = (0.1, 0.03, 0.01, 0.003, 0.001)
_APART = 0.1  # of a side of the box: the least distance between runs that are made together
_NEGLIGIBLE = 1e-8  # of the target's spread: with no more to gain, a run had better explore

_Score = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Box:
    """Where runs may be made. The search moves in shares of each side, from 0 to 1."""

    low: Floats
    high: Floats
    levels: Indices  # how many categories each column has; 0 for numbers

    def runs(self, shares: Floats) -> Floats:
        codes = np.minimum(np.floor(shares * self.levels), self.levels - 1)
        numbers = np.minimum(self.low + shares * (self.high - self.low), self.high)
        return np.where(self.levels > 0, codes, numbers)

    def shares(self, runs: Floats) -> Floats:
        sides = np.where(self.high > self.low, self.high - self.low, np.inf)
        middles = (runs + 0.5) / np.maximum(self.levels, 1)
        return np.where(self.levels > 0, middles, (runs - self.low) / sides)

    def holds(self, runs: Floats) -> Floats:
        return np.all((self.low <= runs) & (runs <= self.high), axis=1)

    def finite(self, runs: Floats) -> Floats:
        """Give each category an indicator."""
        flags = [runs[:, [at]] == np.arange(count) for at, count in enumerate(self.levels)]
        return np.hstack([runs[:, self.levels == 0], *flags])


def choose_runs(
    X: Floats, y: Floats, box: Box, count: int, explore: bool, rng: np.random.Generator
) -> Floats:
    """Return runs that may lower y most, or teach most. A run whose y is NaN is under way."""
    # The teacher's columns span the box too, and not just where runs have gathered.
    across = box.runs(np.linspace(0, 1, 101)[:, None])
    ends = box.finite(np.vstack([X, across]))
    columns = find_columns(np.linspace(ends.min(axis=0), ends.max(axis=0), 101))

    def unit(runs: Floats) -> Floats:
        return columns.to_unit(box.finite(runs))

    done = ~np.isnan(y)
    teacher = _teach(columns, unit(X[done]), y[done], rng)
    made, waiting = X[done], X[~done]
    for _ in range(count):
        known = np.vstack([made, waiting])
        believer = teacher and _believing(teacher, unit(waiting))
        run = None
        if believer and not explore:
            run = _most_promising(believer, unit, box, known, waiting, rng)
        run = _least_known(believer, unit, box, known, rng) if run is None else run
        waiting = np.vstack([waiting, run])
    return waiting[-count:]


def _teach(columns: Columns, unit: Floats, y: Floats, rng: np.random.Generator) -> Teacher | None:
    if len(np.unique(unit, axis=0)) < _LEAST_RUNS or not np.ptp(y):
        return None
    y = (y - y.mean())[:, None] / np.ptp(y)
    rows, offset = Sample.of(unit, y / y.std(), 0 * y, np.ones(len(y))).merged(rng).centred()
    # Columns stay straight: runs gather about the optimum, and a warp would follow them there.
    tuned = tune(columns, rows, Tuning(trend=True), warps=np.zeros(len(columns)))
    return Teacher(columns, [Part.of(tuned, rows, np.arange(1))], offset, rows)


def _believing(teacher: Teacher, unit: Floats) -> Teacher:
    """Take runs under way to come out as predicted (the "kriging believer")."""
    if not len(unit):
        return teacher
    old, (part,) = teacher.sample, teacher.parts
    targets = np.vstack([old.targets, teacher.predict(unit) - teacher.offset])
    weights = np.append(old.weights, np.ones(len(unit)))
    rows = Sample.of(np.vstack([old.unit, unit]), targets, 0 * targets, weights)
    return replace(teacher, parts=[Part.of(part.tuned, rows, part.targets)], sample=rows)


def _most_promising(
    teacher: Teacher,
    unit: Callable[[Floats], Floats],
    box: Box,
    known: Floats,
    waiting: Floats,
    rng: np.random.Generator,
) -> Floats | None:
    """Return the run with the greatest expected improvement, unless that is negligible."""
    # A noisy run may have been lucky, so the teacher's word is taken for the best so far.
    inside = known[box.holds(known)]
    inside = inside if len(inside) else box.runs(np.full((1, known.shape[1]), 0.5))
    means = teacher.predict(unit(inside))[:, 0]

    def score(runs: Floats) -> Floats:
        points = unit(runs)
        gains, std = means.min() - teacher.predict(points), np.sqrt(teacher.variance(points))
        apart = _distances(box, runs, waiting) >= _APART
        return np.where(apart, log_expected_improvement(gains, std)[:, 0], -np.inf)

    run, best = _maximise(score, box, inside[means.argmin()], rng)
    return run if best > np.log(_NEGLIGIBLE) else None


def _least_known(
    teacher: Teacher | None,
    unit: Callable[[Floats], Floats],
    box: Box,
    known: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Distance counts beside uncertainty, for a teacher that fits exactly is sure everywhere."""

    def score(runs: Floats) -> Floats:
        std = 1 if teacher is None else np.sqrt(teacher.variance(unit(runs))[:, 0])
        return std * _distances(box, runs, known)

    return _maximise(score, box, known[-1], rng)[0]


def log_expected_improvement(gain: Floats, std: Floats) -> Floats:
    """Return log E[max(g, 0)] for a normal g, which keeps its order far out in the tail."""
    z = np.abs(gain / std)
    tail = np.maximum(1 - z * np.sqrt(np.pi / 2) * erfcx(z / np.sqrt(2)), 1e-16)
    beyond = np.log(std * tail / np.sqrt(2 * np.pi)) - z * z / 2
    with np.errstate(divide="ignore"):
        return np.logaddexp(np.log(np.maximum(gain, 0)), beyond)


def _distances(box: Box, runs: Floats, others: Floats) -> Floats:
    return cdist(box.shares(runs), box.shares(others)).min(axis=1, initial=np.inf)


def _maximise(
    score: _Score, box: Box, near: Floats, rng: np.random.Generator
) -> tuple[Floats, float]:
    radii = 10 ** rng.uniform(-3, -0.5, (_NEARBY_POINTS, 1))
    nearby = box.shares(near) + radii * rng.normal(size=(_NEARBY_POINTS, len(near)))
    points = np.vstack([rng.random((_SPREAD_POINTS, len(near))), nearby.clip(0, 1)])
    for radius in _RADII:
        leaders = points[np.argsort(-score(box.runs(points)), kind="stable")[:_LEADERS]]
        followers = rng.normal(leaders.repeat(_FOLLOWERS, axis=0), radius).clip(0, 1)
        points = np.vstack([leaders, followers])
    scores = score(runs := box.runs(points))
    return runs[scores.argmax()], float(scores.max())
