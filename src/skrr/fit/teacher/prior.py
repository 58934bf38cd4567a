"""A weak Gaussian prior on the teacher's parameters."""

import numpy as np

from skrr.data.prepared.ranges import WARP_LIMITS, Columns
from skrr.fit.teacher.likelihood import PLAIN, Form, scale_places
from skrr.runtime.arrays import Floats

# Standard deviations: of a column's own log scale, of the log scale that all columns share, and
# of a warp. A scale may then be a hundred times off its mean, and a warp about half a logarithm.
_OWN_SCALE, _SHARED_SCALE, _WARP = 2.0, 2.0, 1.0
# Means and standard deviations of logarithms. Noise may be anything down to rounding.
_NOISE, _AMPLITUDE, _GROUP_VARIANCE = (-3.0, 6.0), (-2.0, 5.0), (-3.0, 3.0)
_LEAST_LOG_NOISE = -32.0


class Prior:
    """Pulls each summand's log scales together, and each warp to between straight and balancing.

    Its independent factors are one for each parameter, then each summand's shared scale.
    `looseness` multiplies the spread of each column's own scale and warp, and `warps` pins those.
    """

    def __init__(
        self,
        columns: Columns,
        form: Form = PLAIN,
        looseness: float = 1.0,
        warps: Floats | None = None,
        grouped: bool = False,
    ) -> None:
        count, balancing = len(columns), columns.balancing_warps()
        self.form, self.warps, self._places = form, warps, scale_places(form, count)
        scales = [(-np.log(count) / 2 - 1, looseness * _OWN_SCALE, -12, 8)] * count
        if warps is None:
            spreads = looseness * (_WARP + np.abs(balancing) / 4)
            warped = [(*own, *WARP_LIMITS) for own in zip(balancing / 2, spreads, strict=True)]
        else:
            warped = [(own, 1e-6, own, own) for own in warps]
        rows = scales + warped + [*scales, (*_AMPLITUDE, -28, 12)] * (len(form) - 1)
        rows += [(*_GROUP_VARIANCE, -20, 8)] * (2 * grouped) + [(*_NOISE, _LEAST_LOG_NOISE, 12)]
        self.mean, spreads, self.low, self.high = np.array(rows).T.copy()
        self.precision = np.append(spreads, [_SHARED_SCALE] * len(form)) ** -2.0

    def gradient(self, parameters: Floats) -> Floats:
        offsets, own = parameters - self.mean, self.precision[0]
        sums = offsets[self._places].sum(axis=1, keepdims=True)
        offsets[self._places] -= own * sums / (own * self._places.shape[1] + self.precision[-1])
        return self.precision[: len(offsets)] * offsets

    def value(self, parameters: Floats) -> float:
        return float((parameters - self.mean) @ self.gradient(parameters) / 2)

    def to_factors(self, derivatives: Floats) -> Floats:
        """Turn derivatives by the parameters, on the last axis, into those by the factors."""
        return np.concatenate([derivatives, derivatives[..., self._places].sum(axis=-1)], axis=-1)

    def from_factors(self, step: Floats) -> Floats:
        """Turn a step of the factors into a step of the parameters."""
        own = step[: len(self.mean)].copy()
        own[self._places] += step[len(self.mean) :, None]
        return own
