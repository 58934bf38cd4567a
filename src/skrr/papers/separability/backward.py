"""Backward elimination by the gradient of the criterion."""

import numpy as np

from skrr.papers.separability.marginal import wave_scores
from skrr.papers.separability.pairs import neighbour_scores
from skrr.papers.separability.ranking import (
    MOST_COMPARED,
    Ranking,
    Report,
    find_copies,
    squared_correlations,
)
from skrr.papers.separability.ranks import Ranked
from skrr.runtime.arrays import Floats, Indices

_DROPPED_SHARE = 0.2  # in each round, so that the rounds grow as the log of the columns
# With this few columns left, each has its U-shaped wave in the kernel too.
_FEW_COLUMNS = 12
# The U counts for less than the trend, but for more where a few codes may have no order.
CURVE_WEIGHT, _LEVELS_WEIGHT = 0.25, 0.4
# Columns that led the last round weigh more in the next, so that partners lift each other.
_REINFORCEMENT = 0.25
# A smooth kernel can miss an effect that turns, so a clear one earns its column some credit.
_TURNING_WEIGHT, _TURNING_NOISE = 0.25, 8.0
# Unless the search ends this many times above noise, its leaders get a second look.
_DECISIVE, _RETRIED = 2.0, 2
# A column is redundant if so many leaders explain this share of it, beyond chance.
_MOST_LEADERS, _EXPLAINED_SHARE = 10, 0.1
# Correlated columns share a gradient, by this power of their number. Pairs cost, so only of few.
_CROWDED_COLUMNS, _CROWDING = 100, 0.25


def eliminate(table: Ranked, report: Report, share: float = _DROPPED_SHARE) -> Ranking:
    """Drop the weakest share of the columns, again and again.

    A column's score is the highest gradient at which it, or any weaker column, was dropped.
    """
    curves = wave_scores(table.positions, table.target)[1:]
    order, scores, copies = _eliminate(table, np.arange(table.width), curves, report, share)
    above_noise = 2 + np.sqrt(2 * np.log(table.width))  # the largest of so many normals, and some
    if len(order) > _RETRIED and scores[1] < _DECISIVE * above_noise:
        order, scores = _retry(table, order, scores, curves)

    # A column that the clear leaders explain adds little to them, but is of more use than noise.
    if len(leaders := order[scores > above_noise][:_MOST_LEADERS]):
        scores[(scores < above_noise) & _explained_by(table, leaders)[order]] = above_noise
    places = np.argsort(-scores, kind="stable")
    return Ranking(order[places], scores[places], copies, above_noise)


def _eliminate(
    table: Ranked, alive: Indices, curves: Floats, report: Report, share: float = _DROPPED_SHARE
) -> tuple[Indices, Floats, dict[int, int]]:
    """Return the columns from the last dropped to the first, their scores, and the copies."""
    scores = np.zeros(len(alive))
    dropped, dropped_scores = [], []
    copies: dict[int, int] | None = None
    while len(alive):
        scores = _round(table, alive, scores, curves)
        order = np.argsort(scores, kind="stable")
        alive, scores = alive[order], scores[order]
        if copies is None and len(alive) <= MOST_COMPARED:
            copies = find_copies(table, alive[::-1])
            distinct = ~np.isin(alive, list(copies))
            alive, scores = alive[distinct], scores[distinct]
        count = max(1, int(share * len(alive))) if len(alive) > 2 else 2
        dropped.append(alive[:count])
        dropped_scores.append(scores[:count])
        alive, scores = alive[count:], scores[count:]
        report(1 - np.log1p(len(alive)) / np.log1p(table.width))
    scores = np.maximum.accumulate(np.concatenate(dropped_scores))
    return np.concatenate(dropped)[::-1], scores[::-1], copies or {}


def _retry(table: Ranked, order: Indices, scores: Floats, curves: Floats) -> tuple[Indices, Floats]:
    """Bring back each leader's best partner, which may have been dropped too early."""
    probes, again = table.waves[0].T, list(order[:_RETRIED])
    for leader in order[:_RETRIED]:
        points = table.waves[:, leader].T * np.sqrt([1, CURVE_WEIGHT], dtype=np.float32)
        gains = neighbour_scores(points, probes, table.target)[0][order[_RETRIED:]]
        again.append(order[_RETRIED + gains.argmax()])
    head, head_scores, _ = _eliminate(table, np.unique(again), curves, lambda done: None)
    leaders = head[:_RETRIED]
    if head_scores[0] <= scores[0] or set(leaders) == set(order[:_RETRIED]):
        return order, scores
    rest = ~np.isin(order, leaders)
    scores = np.minimum.accumulate(np.r_[head_scores[:_RETRIED], scores[rest]])
    return np.r_[leaders, order[rest]], scores


def _explained_by(table: Ranked, leaders: Indices) -> Floats:
    """Tell for each column whether the leaders explain much more of it than chance would."""
    waves = table.waves[0]
    basis = np.linalg.qr(waves[leaders].T)[0]
    shares = np.sum((waves @ basis) ** 2, axis=1) / np.vecdot(waves, waves)
    chance = 2 * (len(leaders) + 2 * np.log(table.width)) / len(basis)
    return shares > _EXPLAINED_SHARE + chance


def _round(table: Ranked, alive: Indices, before: Floats, curves: Floats) -> Floats:
    few = len(alive) <= _FEW_COLUMNS
    curved = np.flatnonzero(table.few_levels[alive] | few)
    owners = np.r_[: len(alive), curved]
    probes = table.waves[0][alive]
    if len(curved):
        weights = np.where(table.few_levels[alive[curved]], _LEVELS_WEIGHT, CURVE_WEIGHT)
        second = table.waves[1][alive[curved]] * np.sqrt(weights, dtype=np.float32)[:, None]
        probes = np.vstack([probes, second])
    points = probes
    if not few and before.std() > 0:
        leads = np.clip((before - before.mean()) / before.std(), -3, 3)
        points = probes * np.exp(_REINFORCEMENT * leads / 2, dtype=np.float32)[owners, None]

    scores: Floats = np.bincount(owners, neighbour_scores(points.T, probes.T, table.target)[0])
    # A column whose second wave is not in the kernel still gets credit for it, as if it were.
    outside = np.delete(np.arange(len(alive)), curved)
    scores[outside] += CURVE_WEIGHT * curves[0, alive[outside]]
    scores += _TURNING_WEIGHT * np.maximum(curves[:, alive].max(axis=0) - _TURNING_NOISE, 0)
    if len(alive) <= _CROWDED_COLUMNS:
        chance = 3 / len(table.target)
        crowd = np.maximum(squared_correlations(table, alive) - chance, 0).sum(axis=1)
        scores = np.where(scores > 0, scores / np.maximum(crowd, 1) ** _CROWDING, scores)
    return scores
