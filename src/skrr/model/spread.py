"""How far a regression's errors reach at each row, from which its intervals follow."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from skrr.model.arrays import Floats, Indices
from skrr.model.encoding import Encoding
from skrr.model.kernels import squared_distances

# Quantiles are kept at these log odds. Between and beyond them, they are linear in the log odds.
LEVELS = np.linspace(-6, 6, 25)
# A logistic variable's quantile, in standard deviations, is this times its log odds.
_LOGISTIC_SCALE = 0.55


@dataclass(frozen=True, eq=False)
class Spread:
    """The noise level is the exponential of a sum of ramps. Rows far from all anchors get more."""

    space: Encoding  # in which distances are measured
    anchors: Floats  # each is the middle of a cluster of training rows, ...
    radii: Floats  # ... which reaches this far
    column_ramps: Encoding
    own_ramps: Encoding  # over the predictions, then the distance to the nearest anchor
    weights: Floats  # (ramps, targets)
    quantiles: Floats  # (levels, targets): of the errors, where all ramps are 0
    far_error: Floats  # (targets,)

    @property
    def source(self) -> Indices:
        """The columns that `bounds` takes, in this order."""
        return np.concatenate([self.space.source, self.column_ramps.source])

    def multipliers(self, coverage: float) -> tuple[Floats, Floats]:
        """Return the sizes of the lower and upper quantiles of each target, and the far error's."""
        if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
            raise ValueError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}")
        level = float(np.log1p(coverage) - np.log1p(-coverage))
        ends = [np.interp([-level, level], LEVELS, each) for each in self.quantiles.T]
        beyond = max(1, level / LEVELS[-1])
        return beyond * np.abs(ends), _LOGISTIC_SCALE * level * self.far_error

    def distances(self, values: Floats) -> tuple[Floats, Floats]:
        """Return how far each row is from the nearest anchor, and from any anchor's cluster."""
        points = self.space.encode(values[:, : len(self.space.source)])
        distances = squared_distances(self.anchors, points)
        np.sqrt(np.abs(distances, out=distances), out=distances)
        nearest = distances.min(axis=0)
        distances -= self.radii[:, None]
        return nearest, np.maximum(distances.min(axis=0), 0)

    def noise(self, values: Floats, predictions: Floats, nearest: Floats) -> Floats:
        """Return the factor on the quantiles, for each row and target."""
        own = np.column_stack([predictions, nearest])[:, self.own_ramps.source]
        by_columns = self.column_ramps.encode(values[:, len(self.space.source) :])
        return np.exp(np.hstack([by_columns, self.own_ramps.encode(own)]) @ self.weights)

    def bounds(self, values: Floats, predictions: Floats, ends: Floats, far: Floats) -> Floats:
        """Return intervals as (rows, targets, 2), given what `multipliers` returned."""
        nearest, outside = self.distances(values)
        usual = self.noise(values, predictions, nearest)[:, :, None] * ends
        strange = np.log1p(outside**2)[:, None, None] * far[:, None]
        return predictions[:, :, None] + np.hypot(usual, strange) * [-1, 1]
