"""Find rows that are not independent: near-copies, tight clusters, and runs in time."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from skrr.data.prepared.repeats import group_means, number_distinct
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.numpy_ops import squared_distances

_PROBES, _PROBED_CELLS = 128, 10**7
# Clusters are at most this wide, in ranges of a column, and this many times as far apart.
_WIDEST_CLUSTER, _LEAST_SEPARATION = 0.06, 4.0
_LEAST_CLUSTERS = 3
# Fewer rows cannot show a correlation, and a weaker one changes the error by under a tenth.
_LEAST_SERIAL_ROWS, _LEAST_CORRELATION = 60, 0.3
# A listing lingers near one place and then jumps, so the largest tenth of its steps make up most
# of their sum of squares. In a record they make up 0.44 of it, if they are normal.
_LISTED_SHARE = 0.6
_LEAST_RUN = 5  # rows; a column that is held for longer is a setting of each run, and no such sign
_BLOCKS = 12  # of a run in time: long enough to outlast the errors, and enough to average over


def find_clusters(unit: Floats, rng: np.random.Generator) -> Indices | None:
    """Number the rows by cluster, if a clear gap parts near-copies from true neighbours."""
    first, distinct = number_distinct(unit)
    points = unit[first]
    if (radius := _gap_in_distances(points, rng)) is None:
        return None
    # One point stands for each small cell, lest a large cluster make very many pairs.
    leaders, cells = number_distinct(np.floor(points * (np.sqrt(unit.shape[1]) / radius)))
    pairs = KDTree(points[leaders]).query_pairs(2 * radius, output_type="ndarray").T
    links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(leaders),) * 2)
    count, clusters = connected_components(links, directed=False)
    return clusters[cells][distinct].astype(np.intp) if count >= _LEAST_CLUSTERS else None


def _gap_in_distances(points: Floats, rng: np.random.Generator) -> float | None:
    """Return the largest distance after which there are hardly any, up to several times as far."""
    count = int(np.clip(_PROBED_CELLS // points.size, 16, _PROBES))
    probes = rng.permutation(len(points))[:count]
    squares = squared_distances(points[probes] - 0.5, points - 0.5)
    squares[np.arange(len(probes)), probes] = np.inf
    nearest = np.sqrt(np.abs(squares.min(axis=1)))
    close = np.sort(np.sqrt(np.abs(squares[squares < (_WIDEST_CLUSTER * _LEAST_SEPARATION) ** 2])))
    radii = _WIDEST_CLUSTER * 0.8 ** np.arange(70)
    within, farther = close.searchsorted([radii, _LEAST_SEPARATION * radii])
    copied = (nearest[:, None] < radii).mean(axis=0)
    # Where rows are spread evenly along a line, three times as many would be in the gap.
    found = radii[(copied >= 0.25) & (farther - within <= 0.05 * within)]
    return float(found[len(found) // 2]) if len(found) else None


def differ_within(clusters: Indices, unit: Floats, y: Floats) -> bool:
    """Tell whether the targets follow the small differences among the rows of a cluster."""
    ones = np.ones(len(y))
    x, y = (own - group_means(clusters, own, ones)[clusters] for own in (unit, y))
    spare = len(y) - (clusters.max() + 1) - x.shape[1]
    if spare < 3 or np.sum(y * y) < 1e-20:
        return False
    # A slope that all clusters share shows in a line, and one of their own in near neighbours.
    left = np.sum((y - x @ np.linalg.lstsq(x, y, rcond=1e-8)[0]) ** 2)
    rows = np.flatnonzero(np.bincount(clusters)[clusters] >= 5)[:2000]
    if len(rows):
        neighbours = KDTree(unit[rows]).query(unit[rows], 2)[1][:, 1]
        left = min(left, np.sum((y[rows] - y[rows][neighbours]) ** 2) / 2 * len(y) / len(rows))
    return bool(left < 0.25 * np.sum(y * y))


def serial_blocks(unit: Floats, y: Floats, dated: Indices) -> Indices | None:
    """Number blocks of consecutive rows, if each row's error follows that of the row before.

    `dated` are the columns that hold times. An order that comes from sorting by the target, or by
    any other column, is no such thing.
    """
    if len(y) < _LEAST_SERIAL_ROWS or np.abs(_lagged(y)).max() < 3 / np.sqrt(len(y)):
        return None
    undated = np.delete(unit, dated, axis=1)
    if _is_swept(np.hstack([undated, y])) or (not len(dated) and _is_listing(unit)):
        return None
    # A curve that is left in the residuals would hide the errors' own correlation.
    powers = [(unit - 0.5) ** power for power in range(1, 4)]
    design = np.hstack([np.ones((len(y), 1)), *powers])[:, : len(y) // 4]
    residuals = y - design @ np.linalg.lstsq(design, y, rcond=1e-8)[0]
    # Copies next to each other are no run in time.
    moved = np.append(True, np.abs(np.diff(unit, axis=0)).max(axis=1) > 0)
    if _lagged(residuals[moved]).max() < max(_LEAST_CORRELATION, 4 / np.sqrt(moved.sum())):
        return None
    return np.arange(len(y)) * _BLOCKS // len(y)


def _is_swept(values: Floats) -> bool:
    """Tell whether some column is sorted, or swept a few times, or there and back."""
    steps = _slow_steps(values)
    falls, rises = (steps < 0).sum(axis=0), (steps > 0).sum(axis=0)
    turns = np.count_nonzero(np.diff(np.sign(steps), axis=0), axis=0)
    return bool((np.minimum(np.minimum(falls, rises), turns) <= 0.02 * len(values)).any())


def _is_listing(unit: Floats) -> bool:
    """Tell whether most inputs linger and then jump, as in a list by town or by source."""
    steps = _slow_steps(unit)
    squares = np.sort(steps[:, (steps != 0).mean(axis=0) > 1 / _LEAST_RUN] ** 2, axis=0)
    jumps = squares[-len(steps) // 10 :].sum(axis=0) / squares.sum(axis=0)
    return bool(len(jumps) and np.median(jumps) > _LISTED_SHARE)


def _slow_steps(values: Floats) -> Floats:
    """Return the steps of the columns that follow the row before, which a rare flag does not."""
    return np.diff(values[:, _lagged(values) > _LEAST_CORRELATION], axis=0)


def _lagged(values: Floats) -> Floats:
    """Return each column's correlation with itself one row later."""
    values = values - values.mean(axis=0)
    return (values[1:] * values[:-1]).sum(axis=0) / ((values * values).sum(axis=0) + 1e-20)
