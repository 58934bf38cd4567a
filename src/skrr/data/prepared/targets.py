"""The targets' location and spread, and the way to and from standard units."""

from dataclasses import dataclass

import numpy as np

from skrr.data.prepared.ranges import snap, varies
from skrr.runtime.arrays import Floats, Indices

_LEAST_AMOUNT = 1e-100  # of the mean; a smaller one counts as 0, for its square would underflow


@dataclass(frozen=True)
class Targets:
    mean: Floats
    spread: Floats  # 0 for a constant target
    low: Floats
    high: Floats
    varying: Indices

    def standardise(self, y: Floats) -> Floats:
        """Return the targets that vary, in standard units."""
        return snap((y - self.mean)[:, self.varying] / self.spread[self.varying])

    def amounts(self, y: Floats) -> Floats:
        """Return the targets that vary as multiples of their mean; 1 for any that is signed."""
        y, mean, positive = y[:, self.varying], self.mean[self.varying], self.low[self.varying] >= 0
        multiples = np.where(positive, y, 1.0) / np.where(positive, mean, 1)
        return np.where(multiples > 1e-12, snap(multiples), multiples * (multiples > _LEAST_AMOUNT))

    def rescale(self, values: Floats) -> Floats:
        """Turn differences in the varying targets' standard units into all targets' own."""
        rescaled = np.zeros((*values.shape[:-1], len(self.mean)))
        rescaled[..., self.varying] = values * self.spread[self.varying]
        return rescaled


def describe_targets(y: Floats, weights: Floats) -> Targets:
    varying = varies(y)
    low, high = y.min(axis=0).astype(np.float64), y.max(axis=0).astype(np.float64)
    span = high - low
    # Working in shares of the range keeps the squares of huge or tiny targets representable.
    shares = (y - low) / np.where(span > 0, span, 1)
    mean = np.average(shares, axis=0, weights=weights)
    spread = np.sqrt(np.average((shares - mean) ** 2, axis=0, weights=weights))
    return Targets(low + span * mean, span * spread * varying, low, high, np.flatnonzero(varying))
