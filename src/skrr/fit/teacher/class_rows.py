"""What a sample needs when its targets are the standardised indicators of classes."""

from dataclasses import replace

import numpy as np

from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.newton import FINE_ROWS
from skrr.runtime.arrays import Indices

_TUNING_ROWS_EACH, _MOST_PROMOTED_SHARE = 50, 0.6


def labels_of(sample: Sample) -> Indices:
    """Number each row's commonest class."""
    targets = sample.targets
    labels = targets.argmax(axis=1) if targets.shape[1] > 1 else targets[:, 0] > 0
    return np.unique(labels, return_inverse=True)[1]


def unmerged(sample: Sample, given: Sample, rng: np.random.Generator) -> Sample:
    """Restore the given rows. Where inputs recur, a row's copies are fair evidence about it."""
    order = rng.permutation(np.lexsort((given.weights, *given.targets.T, sample.members)))
    unit, weights = sample.unit[sample.members], given.weights / given.weights.mean()
    return replace(given, unit=unit, weights=weights, inputs_recur=True).take(order)


def promote_rare_classes(sample: Sample, rng: np.random.Generator) -> Sample:
    """Bring some rows of each rare class into the head, on which the scales are tuned."""
    labels, places = labels_of(sample), np.arange(len(sample), dtype=np.float64)
    quota = min(_TUNING_ROWS_EACH, FINE_ROWS // 2 // (int(labels.max()) + 1))
    for label in np.flatnonzero(
        np.bincount(labels[:FINE_ROWS], minlength=labels.max() + 1) < quota
    ):
        rows = np.flatnonzero(labels == label)
        rows = rows[: min(quota, int(np.ceil(_MOST_PROMOTED_SHARE * len(rows))))]
        places[rows] = rng.uniform(0, FINE_ROWS // 2, len(rows))
    return sample.take(np.argsort(places, kind="stable"))
