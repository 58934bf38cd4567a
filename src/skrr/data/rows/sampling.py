"""How large a sample the search for a model needs, and how to draw one from parts."""

from typing import Any

import numpy as np

from skrr.runtime.arrays import Indices

MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 100_000, 5 * 10**6, 5000
_MOST_LABELS = 1000


def sample_size(width: int) -> int:
    """Return how many rows of a table the search takes. The rest serve to refine its model."""
    return min(MOST_ROWS, max(_LEAST_ROWS, _MOST_CELLS // max(width, 1)))


def share_out(counts: list[int], size: int, rng: np.random.Generator) -> list[int]:
    """Return how many rows of each part fall in a uniform sample of the whole."""
    drawn = rng.choice(sum(counts), min(size, sum(counts)), replace=False, shuffle=False)
    return list(
        np.bincount(
            np.searchsorted(np.cumsum(counts), drawn, "right"), minlength=len(counts)
        ).tolist()
    )


def draw(count: int, size: int, seed: Any) -> Indices:
    """Return a uniform sample of so many rows, in their own order."""
    return np.sort(np.random.default_rng(seed).choice(count, min(size, count), replace=False))


def first_of_each(labels: Any, known: Any = ()) -> Indices:
    """Return the first row of each label that is not known, so that no class goes unsampled."""
    distinct, first = np.unique(labels, return_index=True)
    return first[~np.isin(distinct, known)][:_MOST_LABELS]
