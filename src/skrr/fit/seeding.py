"""Where to put candidate centres, and where to question a teacher."""

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.numpy_ops import squared_distances

_NEIGHBOURS = 5
# New rows also fall outside the old ones, where a model that is never asked goes astray.
_OVERSHOOT = 0.4


def pairwise_distances(points: Floats) -> Floats:
    """Return the squared distances between the points of a bounded sample."""
    single = points.astype(np.float32)
    distances = np.abs(squared_distances(single, single))
    np.fill_diagonal(distances, 0)
    return distances


def spread_out(distances: Floats, weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Draw up to `count` different points by k-means++, each favoured by its weight."""
    nearest = np.full(len(weights), distances.max() + 1.0)
    chosen: list[int] = []
    for draw in rng.random(count):
        odds = np.cumsum(weights * nearest)
        if odds[-1] == 0:
            break
        chosen.append(int(odds.searchsorted(draw * odds[-1], side="right")))
        np.minimum(nearest, distances[chosen[-1]], out=nearest)
    return np.array(chosen, dtype=np.intp)


def neighbour_pairs(
    distances: Floats, count: int, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Take the points in turn, `count` in all, and pair each with a near neighbour or itself."""
    reach = min(_NEIGHBOURS, len(distances) - 1)
    nearest = np.argpartition(distances, reach, axis=1)[:, : reach + 1]
    origins = np.arange(count) % len(distances)
    return origins, nearest[origins, rng.integers(reach + 1, size=count)]


def blend(first: Floats, second: Floats, rng: np.random.Generator) -> Floats:
    """Draw a point from the box that each pair of points spans, widened a little."""
    return first + rng.uniform(-_OVERSHOOT, 1 + _OVERSHOOT, first.shape) * (second - first)
