"""A weak Gaussian prior on the teacher's parameters."""

import numpy as np

from skrr.data.prepared.ranges import LARGEST_WARP, Columns
from skrr.runtime.arrays import Floats

# Standard deviations: of a column's own log scale, of the log scale that all columns share,
# of a warp, and of the log noise ratio.
_OWN_SCALE, _SHARED_SCALE, _WARP, _NOISE = 2.0, 2.0, 1.0, 5.0
_LEAST_NOISE = 1e-10
_GROUP_VARIANCE, _GROUP_SPREAD = -3.0, 3.0  # the mean and standard deviation of its logarithm


class Prior:
    """Pulls the log scales together, and each warp to between straight and balancing.

    Its independent factors are one for each parameter, then the scale that the columns share.
    `looseness` multiplies the spread of each column's own scale and warp, and `warps` pins those.
    """

    def __init__(
        self,
        columns: Columns,
        looseness: float = 1.0,
        warps: Floats | None = None,
        grouped: bool = False,
    ) -> None:
        self._count = count = len(columns)
        balancing, ones = columns.balancing_warps(), np.ones(count)
        groups = np.ones(2 * grouped)
        self.mean = np.r_[
            (-np.log(count) / 2 - 1) * ones, balancing / 2, _GROUP_VARIANCE * groups, -3.0
        ]
        own = looseness * np.r_[_OWN_SCALE * ones, _WARP + np.abs(balancing) / 4]
        self.precision = np.r_[own, _GROUP_SPREAD * groups, _NOISE, _SHARED_SCALE] ** -2.0
        self.low = np.r_[-12 * ones, -LARGEST_WARP * ones, -20 * groups, np.log(_LEAST_NOISE)]
        self.high = np.r_[5 * ones, LARGEST_WARP * ones, 8 * groups, 8.0]
        if warps is not None:
            pinned = slice(count, 2 * count)
            self.mean[pinned] = self.low[pinned] = self.high[pinned] = warps
            self.precision[pinned] = 1e12

    def gradient(self, parameters: Floats) -> Floats:
        offsets, own = parameters - self.mean, self.precision[0]
        shared = own * offsets[: self._count].sum() / (own * self._count + self.precision[-1])
        offsets[: self._count] -= shared
        return self.precision[:-1] * offsets

    def value(self, parameters: Floats) -> float:
        return float((parameters - self.mean) @ self.gradient(parameters) / 2)

    def to_factors(self, derivatives: Floats) -> Floats:
        """Turn derivatives by the parameters, on the last axis, into those by the factors."""
        shared = derivatives[..., : self._count].sum(axis=-1, keepdims=True)
        return np.concatenate([derivatives, shared], axis=-1)

    def from_factors(self, step: Floats) -> Floats:
        """Turn a step of the factors into a step of the parameters."""
        return np.concatenate([step[: self._count] + step[-1], step[self._count : -1]])
