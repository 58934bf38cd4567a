"""Fit a regression's interval model to its errors on rows left out."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from skrr.data.prepared.targets import Targets
from skrr.fit.results.assembly import REACH
from skrr.fit.results.left_out import LeftOut
from skrr.fit.results.noise import fit_ramps
from skrr.fit.student.space import Space
from skrr.runtime.arrays import Floats
from skrr.runtime.encoding import Encoding
from skrr.runtime.formula import Formula, Trend
from skrr.runtime.intervals import LEVELS, IntervalModel
from skrr.runtime.model import Model
from skrr.runtime.numpy_ops import columns_of, gaussian, squared_distances
from skrr.runtime.ops import Centers

# An anchor is the mean of at least five rows, so that it gives none away.
_MOST_ANCHORS, _LEAST_MEMBERS, _MOST_COORDINATES = 16, 5, 24
# Under a very wide kernel all rows are near, so distances are stretched until they spread so far.
_LEAST_EXTENT = 0.5
_MOST_RAMP_CELLS = 10**5
# With this many rows, the two tails are estimated half apart and half as one.
_SKEW_ROWS = 200
# A gap wider than this share of the range could hide anything, however sure the teacher is.
_BRIDGED_SHARE = 0.21
_LEAST_SPARSENESS = 0.15  # a spread of the log deviation that is worth a formula


@dataclass(frozen=True)
class Probes:
    """The teacher's variance of a new target: all over the table's box, and then near its rows."""

    unit: Floats
    variance: Floats
    n_box: int


@dataclass(frozen=True)
class Geometry:
    """The space in which rows are near or far."""

    space: Space
    scales: Floats
    probes: Probes | None


def with_intervals(
    models: list[Model],
    left_out: LeftOut,
    targets: Targets,
    geometry: Geometry | None,
    power: float,
    rng: np.random.Generator,
) -> tuple[list[Model], Floats | None]:
    """Give each model intervals, shaped by the first's errors. Return its rows' noise levels too.

    Under a log link, the variance grows as this `power` of the mean.
    """
    chosen, examples = models[0], left_out.examples
    X, weights = examples.X, examples.weights
    if len(X) < 3:
        return models, None
    shared = _growing(_placed(chosen, X, targets, geometry, rng), chosen, left_out, power)
    nearest = shared.distances(columns_of(X, shared.source))[0]

    def scores(model: Model, intervals: IntervalModel) -> tuple[Floats, Floats]:
        """Return the errors in units of their noise level, and that level."""
        # Among like rows, a prediction that leaves one out varies with that row's error alone, and
        # would give it away. So ramps see the model's own eta, as they will for a new row.
        eta = left_out.fitted(model.formula)
        logs = intervals.log_noise(columns_of(X, intervals.source), eta, nearest)
        if intervals.growth is not None:
            logs = logs + intervals.growth[0] * (left_out.eta(model) - intervals.growth[1])
        errors = _relative(examples.y - left_out.predictions(model), intervals.far_error)
        return errors * np.exp(-logs), np.exp(logs)

    source = np.arange(X.shape[1]) if X.size <= _MOST_RAMP_CELLS else np.unique(shared.space.source)
    variables = np.column_stack([X[:, source], left_out.fitted(chosen.formula), nearest])
    ramps, slopes, optimism = fit_ramps(
        variables, scores(chosen, shared)[0], weights, left_out.clusters
    )
    on_columns = ramps.source < len(source)
    by_columns, own = (ramps.subset(np.flatnonzero(side)) for side in (on_columns, ~on_columns))
    shared = replace(
        shared,
        column_features=replace(by_columns, source=source[by_columns.source]),
        own_features=replace(own, source=own.source - len(source)),
        weights=np.vstack([slopes[on_columns], slopes[~on_columns]]),
    )

    def calibrated(model: Model) -> Model:
        if model.formula.logarithmic != chosen.formula.logarithmic:
            return with_intervals([model], left_out, targets, None, power, rng)[0][0]
        # Tuning has seen these rows. The model's own estimate allows for that, and they do not.
        errors = _relative(examples.y - left_out.predictions(model), targets.spread)
        seen = np.sqrt(np.average(errors**2, axis=0, weights=weights)) + 1e-300
        factors = np.clip(_relative(model.estimated_rmse, targets.spread) / seen, 1, 1e12)
        scaled = scores(model, shared)[0] * factors * optimism
        quantiles = np.column_stack([_quantiles(each, left_out) for each in scaled.T])
        return replace(
            model, intervals=replace(shared, quantiles=_rounded(quantiles * shared.far_error))
        )

    return list(map(calibrated, models)), scores(chosen, shared)[1]


def _placed(
    chosen: Model, X: Floats, targets: Targets, geometry: Geometry | None, rng: np.random.Generator
) -> IntervalModel:
    """Return an interval model that knows where the rows lie, and nothing yet of their errors."""
    none, unknown = Encoding.empty(), np.empty((0, len(targets.mean)))
    floor = np.where(targets.low >= 0, 0.0, -np.inf) if (targets.low >= 0).any() else None
    blank = IntervalModel(
        none, np.empty((1, 0)), np.zeros(1), none, none, unknown, unknown, targets.spread, floor
    )
    if geometry is None or not len(chosen.source):
        return blank
    space, scales = geometry.space, geometry.scales
    spreads = scales * space.points(space.columns.to_unit(X)).std(axis=0)
    used = np.flatnonzero(np.isin(space.columns.source, chosen.source))
    main = np.sort(used[np.argsort(-spreads[used], kind="stable")[:_MOST_COORDINATES]])
    space = space.subset(main)
    gain = scales[main] * max(1, _LEAST_EXTENT / (np.linalg.norm(spreads[main]) or 1))
    encoding = space.encoding(gain, 0 * gain, np.outer([-REACH, REACH], np.ones(len(main))))
    points, probes = encoding.of_table(X), geometry.probes
    anchors, radii = _cluster(points, rng)
    if probes is None:
        return replace(blank, space=encoding, anchors=anchors, radii=radii)
    probed, logs = gain * space.points(probes.unit), np.zeros((len(probes.unit), len(targets.mean)))
    logs[:, targets.varying] = (
        np.log(probes.variance / np.median(probes.variance[probes.n_box :], axis=0)) / 2
    )
    # Where the teacher is about as sure as it is at its rows, a row is not strange.
    sure = np.sqrt(np.abs(squared_distances(probed[logs.max(axis=1) < np.log(1.5)], anchors)))
    widest = radii + _BRIDGED_SHARE * np.linalg.norm(gain)
    np.maximum.at(radii, sure.argmin(axis=1), sure.min(axis=1))
    radii = _rounded(np.minimum(radii, widest))
    sparseness = (
        _sparseness(encoding, anchors, probed, logs)
        if logs.std(axis=0).max() > _LEAST_SPARSENESS
        else None
    )
    return replace(blank, space=encoding, anchors=anchors, radii=radii, sparseness=sparseness)


def _sparseness(encoding: Encoding, anchors: Floats, probed: Floats, logs: Floats) -> Formula:
    """Fit the teacher's log deviation by a Gaussian at each anchor and a parabola per column."""
    apart = np.sort(np.abs(squared_distances(anchors, anchors)), axis=1)[
        :, -1 if len(anchors) < 3 else 2
    ]
    gain = (max(np.median(apart), probed.var(axis=0).sum() / 4) + 1e-30) ** -0.5
    probed, anchors, width = gain * probed, _rounded(gain * anchors, 3), len(encoding)
    design = np.hstack([gaussian(probed, anchors), probed, probed**2])
    means = design.mean(axis=0)
    design -= means
    ridge = 1e-3 * np.diag((design**2).sum(axis=0) + 1e-9)
    weights = _rounded(np.linalg.solve(design.T @ design + ridge, design.T @ logs), 3)
    powers = np.vstack([np.eye(width), 2 * np.eye(width)]).astype(np.intp)
    return Formula(
        intercept=_rounded(logs.mean(axis=0) - means @ weights, 3),
        encoding=encoding.scaled(np.full(width, gain)),
        trend=Trend(powers, weights[len(anchors) :]),
        centers=Centers(anchors),
        weights=weights[: len(anchors)],
        bounds=_rounded(np.quantile(logs, [0.05, 1], axis=0), 3),
    )


def _growing(
    intervals: IntervalModel, chosen: Model, left_out: LeftOut, power: float
) -> IntervalModel:
    """Under a log link, errors are measured at a typical prediction and grow from there."""
    if not (logged := list(chosen.formula.logarithmic)):
        return intervals
    eta, far = left_out.fitted(chosen.formula)[:, logged], intervals.far_error.copy()
    growth = np.zeros((2, len(far)))
    growth[0, logged], growth[1, logged] = power / 2, np.median(eta, axis=0)
    far[logged] = np.exp(growth[1, logged]) * np.clip(eta.std(axis=0), 0.1, 1)
    return replace(intervals, growth=growth, far_error=far)


def _relative(errors: Floats | None, unit: Floats) -> Floats:
    return np.asarray(errors) / np.where(unit > 0, unit, np.inf)


def _rounded(values: Floats, digits: int = 5) -> Floats:
    """Keep a few digits, which more than halves what they take in a file."""
    return np.reshape([float(f"{own:.{digits}g}") for own in values.ravel().tolist()], values.shape)


def _cluster(points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return the middles and radii of clusters, none so small that its middle gives a row away."""
    count = int(np.clip(len(points) // (2 * _LEAST_MEMBERS), 1, _MOST_ANCHORS))
    anchors = points[rng.choice(len(points), count, replace=False)]
    for _ in range(5):
        members = np.eye(len(anchors))[squared_distances(points, anchors).argmin(axis=1)]
        sizes = members.sum(axis=0)
        large = sizes >= min(_LEAST_MEMBERS, sizes.max())
        anchors = (members.T @ points)[large] / sizes[large, None]
    anchors = np.unique(anchors.round(2), axis=0) if points.shape[1] else anchors[:1]
    distances = np.sqrt(np.abs(squared_distances(points, anchors)))
    owners, nearest = distances.argmin(axis=1), distances.min(axis=1)
    owned = np.unique(owners)
    # A stray row must not vouch for all the space between itself and its cluster.
    radii = [min(own.max(), 4 * own.mean()) for own in (nearest[owners == at] for at in owned)]
    return anchors[owned], _rounded(np.array(radii))


def _quantiles(scores: Floats, left_out: LeftOut) -> Floats:
    """Return the quantiles of a new row's score, which has an equal chance of each rank."""
    weights = left_out.examples.weights
    totals = np.bincount(left_out.clusters, weights)
    count = float(totals.sum() ** 2 / (totals @ totals))
    # Scores of one cluster count as one as far as they move together.
    together = np.sum(np.bincount(left_out.clusters, weights * scores) ** 2 / totals)
    together /= weights @ scores**2 + 1e-300
    rows = weights.sum() ** 2 / (weights @ weights)
    count = max(2.0, 1 / (together / count + (1 - together) / rows))

    def by_rank(values: Floats, weights: Floats, count: float) -> Floats:
        order = np.argsort(values, kind="stable")
        middles = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
        levels = logit((middles * count + 0.5) / (count + 1))
        beyond = np.maximum(
            np.maximum(LEVELS / min(levels[0], -0.5), LEVELS / max(levels[-1], 0.5)), 1
        )
        return np.interp(LEVELS, levels, values[order]) * beyond

    mirrored = by_rank(np.append(scores, -scores), np.tile(weights, 2), 2 * count)
    skew = count / (count + _SKEW_ROWS)
    quantiles = skew * by_rank(scores, weights, count) + (1 - skew) * mirrored
    # An interval always holds its own prediction.
    return np.where(quantiles * LEVELS > 0, quantiles, 0)
