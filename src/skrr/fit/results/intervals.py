"""Fit a regression's spread to its errors on rows left out."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from skrr.fit.results.left_out import LeftOut
from skrr.fit.results.noise import fit_ramps
from skrr.runtime.arrays import Floats
from skrr.runtime.encoding import Encoding
from skrr.runtime.intervals import LEVELS, IntervalModel
from skrr.runtime.model import Model
from skrr.runtime.ops import squared_distances

_MOST_ANCHORS, _LEAST_MEMBERS, _MOST_COORDINATES = 16, 5, 24
# Under a very wide kernel all rows are near, so distances are stretched until they spread so far.
_LEAST_EXTENT = 0.5
_REACH = 1e6  # in training ranges: beyond it, intervals widen no more
_MOST_RAMP_CELLS = 10**5
# With this many rows, the two tails are estimated half apart and half as one.
_SKEW_ROWS = 200


def with_intervals(
    chosen: Model,
    others: list[Model],
    left_out: LeftOut,
    far_error: Floats,
    rng: np.random.Generator,
) -> tuple[list[Model], Floats | None]:
    """Return the chosen model and then the others, and the noise level of each row left out."""
    X, weights = left_out.examples.X, left_out.examples.weights
    if len(X) < 3:
        return [chosen, *others], None
    space = _space(chosen.formula.encoding, X)
    anchors, radii = _cluster(space.encode(X[:, space.source].astype(np.float64)), rng)
    none, n_targets = Encoding.empty(), len(far_error)
    unknown = np.empty((0, n_targets))
    spread = IntervalModel(space, anchors, radii, none, none, unknown, unknown, far_error)
    nearest = spread.distances(X[:, space.source].astype(np.float64))[0][:, 0]

    predictions = left_out.predictions(chosen)
    source = np.arange(X.shape[1]) if X.size <= _MOST_RAMP_CELLS else np.unique(space.source)
    variables = np.column_stack([X[:, source], _levels(chosen, predictions), nearest])
    errors = _relative(left_out.examples.y - predictions, far_error)
    ramps, ramp_weights, optimism = fit_ramps(variables, errors, weights, left_out.clusters)
    on_columns = ramps.source < len(source)
    by_columns, own = (ramps.subset(np.flatnonzero(side)) for side in (on_columns, ~on_columns))
    spread = replace(
        spread,
        column_features=replace(by_columns, source=source[by_columns.source]),
        own_features=replace(own, source=own.source - len(source)),
        weights=np.vstack([ramp_weights[on_columns], ramp_weights[~on_columns]]),
    )
    values = X[:, spread.source].astype(np.float64)

    def calibrated(model: Model) -> Model:
        predictions = left_out.predictions(model)
        errors = _relative(left_out.examples.y - predictions, far_error)
        # Tuning has seen these rows. The model's own estimate allows for that, and they do not.
        seen = np.sqrt(np.average(errors**2, axis=0, weights=weights)) + 1e-300
        errors *= np.clip(_relative(model.estimated_rmse, far_error) / seen, 1, 1.5)
        scores = (
            errors
            / np.exp(spread.log_noise(values, _levels(model, predictions), nearest[:, None]))
            * optimism
        )
        quantiles = np.column_stack([_quantiles(each, left_out) for each in scores.T])
        return replace(model, intervals=replace(spread, quantiles=_rounded(quantiles * far_error)))

    noise = np.exp(spread.log_noise(values, _levels(chosen, predictions), nearest[:, None]))
    return [calibrated(model) for model in (chosen, *others)], noise


def _levels(model: Model, predictions: Floats) -> Floats:
    """A mean that leaves a row out varies with that row's error alone, and would give it away."""
    return (
        predictions
        if model.n_centers
        else np.broadcast_to(model.formula.intercept, predictions.shape)
    )


def _relative(errors: Floats | None, unit: Floats) -> Floats:
    return np.asarray(errors) / np.where(unit > 0, unit, np.inf)


def _rounded(values: Floats) -> Floats:
    """Keep five digits, which halves what they take in a file."""
    return np.array([float(f"{value:.5g}") for value in values.flat]).reshape(values.shape)


def _space(encoding: Encoding, X: Floats) -> Encoding:
    """Return the model's main coordinates, followed far beyond where predictions stop."""
    variances = encoding.encode(X[:, encoding.source].astype(np.float64)).var(axis=0)
    main = np.sort(np.argsort(-variances, kind="stable")[:_MOST_COORDINATES])
    space, extent = encoding.subset(main), np.sqrt(variances[main].sum()) or 1
    reach = np.minimum(space.high - space.low, 1e300 / _REACH) * _REACH
    below, above = (1 / np.maximum(side * space.warp / 0.999, 1 / reach) for side in (1, -1))
    return replace(
        space,
        low=np.minimum(space.origin - below, space.low),
        high=np.maximum(space.origin + above, space.high),
        scale=space.scale * max(1, _LEAST_EXTENT / extent),
    )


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
    count = totals.sum() ** 2 / (totals @ totals)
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
