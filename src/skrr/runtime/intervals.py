"""The interval model: how far a regression's errors reach at each row."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.encoding import Encoding
from skrr.runtime.formula import Formula
from skrr.runtime.numpy_ops import NUMPY
from skrr.runtime.ops import Ops, Value

# Quantiles are kept at these log odds. Between and beyond them, they are linear in the log odds.
LEVELS = np.linspace(-6, 6, 25)
# A logistic variable's quantile, in standard deviations, is this times its log odds.
_LOGISTIC_SCALE = 0.55


@dataclass(frozen=True, eq=False)
class IntervalModel:
    """The log of the noise level is linear in a few features. Rows far from all anchors get more.

    Methods take rows that hold the `source` columns, and the model's eta for them.
    """

    space: Encoding  # in which distances are measured
    anchors: Floats  # each is the middle of a cluster of training rows, ...
    radii: Floats  # ... which reaches this far
    column_features: Encoding
    own_features: Encoding  # of eta, then of the distance to the nearest anchor
    weights: Floats  # (features, targets)
    quantiles: Floats  # (levels, targets): of the errors, where the noise level is 1
    far_error: Floats  # (targets,)
    floor: Floats | None = None  # (targets,): no bound is lower
    # (2, targets): a power p and a typical eta. Errors grow as exp(p * (eta - typical)).
    growth: Floats | None = None
    sparseness: Formula | None = None  # the log of what few training rows nearby add to the level

    @cached_property
    def source(self) -> Indices:
        return np.concatenate([encoding.source for encoding in self._encodings])

    def multipliers(self, coverage: float) -> tuple[Floats, Floats]:
        """Return the sizes of the lower and upper quantiles of each target, and the far error's."""
        if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
            raise ValueError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}")
        level = float(np.log1p(coverage) - np.log1p(-coverage))
        ends = [np.interp([-level, level], LEVELS, each) for each in self.quantiles.T]
        beyond = max(1, level / LEVELS[-1])
        return beyond * np.abs(ends), _LOGISTIC_SCALE * level * self.far_error

    def evened(self, deviations: Floats, growth: Floats | None) -> "IntervalModel":
        """Return intervals for symmetric errors of this size, which still widen far out."""
        return replace(
            self,
            column_features=Encoding.empty(),
            own_features=Encoding.empty(),
            weights=self.weights[:0],
            quantiles=np.outer(_LOGISTIC_SCALE * LEVELS, deviations),
            floor=None,
            growth=growth,
            sparseness=None,
        )

    def distances(self, values: Value, ops: Ops = NUMPY) -> tuple[Value, Value]:
        """Return how far each row is from the nearest anchor, and from any anchor's cluster."""
        if not len(self.space):
            return (ops.constant(np.zeros(1), values),) * 2
        points = self.space.encode(self._part(0, values, ops), ops)
        distances = ops.apply("sqrt", ops.distances(points, self.anchors))
        return ops.least(distances), ops.clip(ops.least(distances - self.radii), 0.0, np.inf)

    def log_noise(self, values: Value, eta: Value, nearest: Value, ops: Ops = NUMPY) -> Value:
        """Return the log of the factor on the quantiles, apart from their growth with eta."""
        total, count = ops.constant(np.zeros(len(self.far_error)), eta), len(self.column_features)
        if count:
            features = self.column_features.encode(self._part(1, values, ops), ops)
            total = total + features @ self.weights[:count]
        if len(self.own_features):
            own = ops.take(ops.join([eta, nearest]), self.own_features.source)
            total = total + self.own_features.encode(own, ops) @ self.weights[count:]
        if self.sparseness is not None:
            total = total + self.sparseness.predictor(self._part(2, values, ops), ops)
        return total

    def reaches(
        self, values: Value, eta: Value, ends: Floats, far: Floats, ops: Ops = NUMPY
    ) -> list[Value]:
        """Return how far errors reach, for each column of `ends`."""
        nearest, outside = self.distances(values, ops)
        # Squares are taken in units of the far error, so that they can neither overflow nor vanish.
        unit = np.where(far > 0, far, 1)
        noise = ops.apply("exp", self.log_noise(values, eta, nearest, ops))
        strange = ops.apply("log1p", outside * outside) * (far / unit)
        usual = [noise * (end / unit) for end in ends.T]
        reaches = [ops.apply("sqrt", own * own + strange * strange) * unit for own in usual]
        if self.growth is None:
            return reaches
        growth = ops.apply("exp", (eta - self.growth[1]) * self.growth[0])
        return [reach * growth for reach in reaches]

    def _part(self, index: int, values: Value, ops: Ops) -> Value:
        start = sum(map(len, self._encodings[:index]))
        return ops.take(values, np.arange(start, start + len(self._encodings[index])))

    @property
    def _encodings(self) -> list[Encoding]:
        more = [] if self.sparseness is None else [self.sparseness.encoding]
        return [self.space, self.column_features, *more]
