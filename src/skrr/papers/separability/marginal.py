"""What each column says about the target by itself, in time linear in the rows."""

import numpy as np

from skrr.data.rows.engine import current_engine
from skrr.papers.separability.ranks import to_waves
from skrr.runtime.arrays import Floats

_WAVES = 6  # enough for an effect that turns five times
_CHUNK_CELLS = 2**16


def marginal_scores(probes: Floats, target: Floats) -> Floats:
    """Return what `neighbour_scores` tends to with no columns in the kernel."""
    products = probes.T @ target
    diagonal = np.sum(target**2, axis=1) @ (probes * probes)
    return (np.sum(products**2, axis=1) - diagonal) / np.sqrt(2 * np.sum((target.T @ target) ** 2))


def best_wave_scores(positions: Floats, target: Floats) -> Floats:
    """Return each column's best wave. Higher ones count for less, being rarer in real effects."""
    scores = wave_scores(positions, target)
    return np.max(scores / np.sqrt(np.arange(1, len(scores) + 1))[:, None], axis=0)


def wave_scores(positions: Floats, target: Floats) -> Floats:
    """Return the marginal scores of each column's first cosine waves, as waves by columns.

    The first shows a trend, the second a U, and the rest effects that turn several times.
    """
    step = max(8, _CHUNK_CELLS // len(target))

    def score_from(start: int) -> Floats:
        waves = to_waves(positions[start : start + step], _WAVES)
        return marginal_scores(waves.reshape(-1, len(target)).T, target).reshape(_WAVES, -1)

    return np.hstack(current_engine().threads.each(score_from, range(0, len(positions), step)))
