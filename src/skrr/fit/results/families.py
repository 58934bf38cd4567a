"""Learn how units differ, as a linear mixed model: each has coefficients of its own.

Their mean is the typical unit, and the leading eigenvectors of their covariance are the modes. One
regression of all the rows would not do: it takes the units' differences for noise, so it stops at
too few terms, and it bends at the ends of a bounded target.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.groups import members_of
from skrr.data.prepared.table import Prepared
from skrr.fit.losses import SquaredLoss
from skrr.fit.results.assembly import write_formula
from skrr.fit.student.model import Student
from skrr.fit.student.ridge import RidgeSystem
from skrr.fit.student.terms import candidate_terms
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.family import Family
from skrr.runtime.formula import Formula
from skrr.runtime.model import Model

_MOST_UNITS, _MOST_ROWS = 100, 200  # of each: these place a variance to 15%, and bound the time
_DEGREE, _MOST_TERMS = 6, 36  # higher powers go wild between a bench's set points
_ROWS_PER_TERM = 5  # with fewer, the terms would take the noise for their own
_SAME_LEVEL = 0.04  # readings of one set point lie within this of each other, where a range is 2
_MOST_MODES = 8  # for each target: more than a production line has points to find
_NEGLIGIBLE = 0.1  # of the noise's variance: what all dropped terms may add, or one dropped mode
# A warp also changes the curve between set points, where no row can judge it. So warps and centres
# replace a plain polynomial only if they halve the noise's variance.
_CLEAR_GAIN = 0.5**0.5
_PRICE = 3.0  # of a mode's coefficient: above Akaike's 2, which the luckiest direction can reach
_NOISE_FACTORS = np.geomspace(0.5, 200, 300)  # fewer modes leave more to the noise
_ROUNDS = 40  # of expectation-maximisation
_LEAST_NOISE = 1e-12  # as a share of the variance, which keeps exact tables solvable


def learn_family(student: Student, table: Prepared, formula: Formula) -> Family | None:
    """Return None if the units do not differ. `formula` is the student's, and tells the link."""
    examples = table.examples
    if examples.groups is None or not student.used.any():
        return None
    units = [rows[:: -(-len(rows) // _MOST_ROWS)] for rows in members_of(examples.groups)]
    units = sorted(units, key=len, reverse=True)[:_MOST_UNITS]
    examples, ends = examples.take(np.concatenate(units)), np.cumsum(list(map(len, units)))[:-1]

    def fit(start: Student, logged: list[int]) -> Family:
        eta = examples.y.astype(np.float64)
        eta[:, logged] = np.log(eta[:, logged])
        return replace(
            _fit(start, replace(examples, y=eta), ends, table), logarithmic=tuple(logged)
        )

    # The student's link, warps and centres were chosen against the units' scatter, so each must
    # prove itself within a unit.
    student = student.only(np.flatnonzero(student.used))
    straight = replace(student.space, warps=0 * student.space.warps)
    plain = Student.of_terms(straight, student.powers[:0], 1)
    family = fit(plain, [])
    if logged := [at for at in formula.logarithmic if examples.y[:, at].min() > 0]:
        # Times the geometric mean, the noise of a logarithm compares as the likelihoods do.
        noise = fit(plain, logged).noise[logged] * np.exp(
            np.log(examples.y[:, logged]).mean(axis=0)
        )
        logged = np.array(logged)[noise < family.noise[logged]].tolist()
        family = fit(plain, logged) if logged else family
    rival = fit(student, logged)
    family = rival if (rival.noise < _CLEAR_GAIN * family.noise).any() else family
    return family if len(family) and len(family.formula.encoding) else None


def _fit(student: Student, examples: Examples, ends: Indices, table: Prepared) -> Family:
    """The examples' targets are eta, and each unit's rows end where `ends` says."""
    space = student.space
    unit = np.zeros((len(examples), space.kept.max() + 1))
    unit[:, space.kept] = space.columns.to_unit(examples.X)
    student, basis = _with_basis(student, unit)
    design = student.design(student.encode(unit).T).T @ basis
    roots = np.sqrt(examples.weights / examples.weights.mean())[:, None]

    means, modes, spreads, noise = [], [], [], []
    for own in examples.y.T:
        middle, scale = own.mean(), np.ptp(own) / 4  # about the deviation, with no overflow
        rows = np.c_[design, (own - middle) / (scale or 1)] * roots
        weights, variance = _fit_target(rows, ends)
        weights = weights[:, : None if scale else 1]
        spreads.append(scale * np.sqrt(np.mean((rows[:, :-1] @ weights[:, 1:]) ** 2, axis=0)))
        noise.append(scale * np.sqrt(variance))
        means.append(scale * weights[:, :1])
        means[-1][-1] += middle
        modes.append(scale * weights[:, 1:])
    student = replace(student, weights=basis @ np.hstack(means + modes))
    student = student.without(np.flatnonzero(~student.weights[:-1].any(axis=1)))
    free = np.isin(
        np.arange(unit.shape[1]), space.kept[~table.expansion.is_tabled[space.columns.source]]
    )
    weights = student.weights
    student = replace(student, weights=weights / np.abs(weights).max())  # whose squares are finite
    formula = write_formula(student, Formula(weights[-1]), weights[:-1], unit, free)
    owners = np.repeat(np.arange(len(modes)), [own.shape[1] for own in modes])
    formula = table.expansion.restore_formula(formula)
    return Family(formula, owners, np.concatenate(spreads), np.array(noise))


def with_family(family: Family | None) -> Callable[[Model], Model]:
    """Return a function that gives the family to any model that reads all of its columns."""

    def told(model: Model) -> Model:
        covered = family and np.isin(family.formula.encoding.source, model.source).all()
        return replace(model, family=family) if covered else model

    return told


def _with_basis(student: Student, unit: Floats) -> tuple[Student, Floats]:
    """Add terms. A matrix takes the design to each output's sum of centres, the terms and ones."""
    points = student.space.points(unit)
    levels = np.array([_count_levels(own) for own in points.T])
    terms = candidate_terms(np.ones(len(levels)), levels, 1)
    terms = terms[terms.sum(axis=1) <= _DEGREE][: min(_MOST_TERMS, len(unit) // _ROWS_PER_TERM)]
    student = student.with_more(np.empty((0, len(levels))), terms)
    count, every = student.n_centers, np.eye(len(student.weights))
    sums = every[:, :count] @ student.weights[:count, : None if count else 0]
    return student, np.hstack([sums, every[:, count:]])


def _count_levels(values: Floats) -> int:
    values, count, at = np.sort(values), 0, 0
    while at < len(values):
        count, at = count + 1, int(values.searchsorted(values[at] + _SAME_LEVEL))
    return count


def _fit_target(rows: Floats, ends: Indices) -> tuple[Floats, float]:
    """Return the weights of the mean and of each mode, side by side, and the noise's variance.

    `rows` hold the design, whose last column is for the intercept, and then the target.
    """
    weights, noise = _mixed_model(rows, ends)
    gram = rows[:, :-1].T @ rows[:, :-1]
    system = RidgeSystem.of(gram, gram @ weights, noise)
    prices = np.ones(len(gram) - 1)
    order, rises = system.deletions(SquaredLoss(np.array([noise]), noise), prices)
    # Each term has also taken about two rows' worth of noise for its own.
    spare = order[(rises - 2).cumsum() <= _NEGLIGIBLE * len(rows)]
    kept, noise = _mixed_model(np.delete(rows, spare, axis=1), ends)
    weights = np.zeros((len(gram), kept.shape[1]))
    weights[np.delete(np.arange(len(gram)), spare)] = kept
    return weights, noise


def _mixed_model(rows: Floats, ends: Indices) -> tuple[Floats, float]:
    """As `_fit_target`, with all the columns."""
    # In an orthonormal basis, a coefficient's variance is what it adds to a prediction's.
    _, sizes, axes = np.linalg.svd(rows[:, :-1] / np.sqrt(len(rows)), full_matrices=False)
    seen = sizes > 1e-7 * sizes[0]
    whitening = axes[seen].T / sizes[seen]
    parts = np.split(np.c_[rows[:, :-1] @ whitening, rows[:, -1]], ends)
    sums = np.array([own.T @ own for own in parts])
    grams, cross, identity = sums[:, :-1, :-1], sums[:, :-1, -1:], np.eye(seen.sum())
    penalty = whitening[:-1].T @ whitening[:-1]  # weights are about 1, as a student's are

    mean = cross.sum(axis=0) / len(rows)
    noise = max(sums[:, -1, -1].sum() / len(rows) - float(np.sum(mean**2)), _LEAST_NOISE)
    covariance = noise * identity / len(identity)
    for _ in range(_ROUNDS):
        # With each unit's own coefficients integrated out, the mean is found by least squares.
        damping = np.linalg.inv(noise * identity + grams @ covariance)
        mean = np.linalg.solve(
            (damping @ grams).sum(axis=0) + penalty, (damping @ cross).sum(axis=0)
        )
        own, doubts = covariance @ damping @ (cross - grams @ mean), noise * covariance @ damping
        covariance = (own @ own.mT + (doubts + doubts.mT) / 2).mean(axis=0)
        left = sum(
            np.sum((part @ np.append(mean + each, -1)) ** 2)
            for part, each in zip(parts, own, strict=True)
        )
        noise = max(float(left + np.sum(doubts * grams)) / len(rows), _LEAST_NOISE)

    count, (variances, modes) = len(parts), np.linalg.eigh(covariance)
    kept = np.flatnonzero(variances > _NEGLIGIBLE * noise)[::-1][: min(_MOST_MODES, count - 1)]
    modes, noises = modes[:, kept] * np.sqrt(variances[kept]), noise * _NOISE_FACTORS
    squares = float(np.sum((rows[:, -1:] - rows[:, :-1] @ whitening @ mean) ** 2))
    # Some of the modes are chance. Each must pay for its coefficients in likelihood.
    scores = len(rows) * np.log(noises) + squares / noises
    scores = np.array(
        [
            scores + _change(modes[:, :rank], grams, cross - grams @ mean, noises)
            for rank in range(len(kept) + 1)
        ]
    )
    rank, level = divmod(int(scores.argmin()), len(noises))
    noise = max(noises[level], noise + _beyond_modes(own[:, :, 0], rank))
    # A new unit differs from the units' mean by a little more than they do.
    modes = modes[:, :rank] * np.sqrt((count + 1) / (count - 1))
    return whitening @ np.hstack([mean, modes]), noise


def _change(modes: Floats, grams: Floats, cross: Floats, noises: Floats) -> Floats:
    """Return what modes add to minus twice the log likelihood at each noise, with their price."""
    sizes, axes = np.linalg.eigh(modes.T @ grams @ modes)
    sizes, seen = np.abs(sizes).reshape(-1, 1), (axes.mT @ modes.T @ cross).reshape(-1, 1)
    changes = np.log1p(sizes / noises) - seen**2 / (sizes + noises) / noises
    return changes.sum(axis=0) + _PRICE * modes.size


def _beyond_modes(own: Floats, n_modes: int) -> float:
    """Return the mean square of what each unit has beyond the modes of the others."""
    total = 0.0
    for at, unit in enumerate(own):
        middle = (others := np.delete(own, at, axis=0)).mean(axis=0)
        modes = np.linalg.svd(others - middle, full_matrices=False)[2][: min(n_modes, len(own) - 2)]
        total += np.sum((unit - middle - modes.T @ (modes @ (unit - middle))) ** 2)
    return total / len(own)
