"""The model's formula, written once for NumPy and for every export.

    u   = encode(x)
    v   = clip(u, edges)
    z   = v @ rotation
    eta = clip(intercept + trend(v, u - v) + sum_k weights_k kernel(z, center_k), bounds)
    y   = link(eta)

Every part but the intercept is optional.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.encoding import Encoding
from skrr.runtime.kernels import Kernel
from skrr.runtime.numpy_ops import NUMPY, NUMPY_COMPLETE, ONE_ROW, columns_of
from skrr.runtime.ops import Centers, Ops, Value


@dataclass(frozen=True, eq=False)
class Trend:
    """A polynomial in the coordinates."""

    powers: Indices  # (terms, coordinates)
    coefficients: Floats  # (terms, outputs)

    def __len__(self) -> int:
        return len(self.powers)

    @cached_property
    def factors(self) -> Indices:
        return factors_of(self.powers)


def factors_of(powers: Indices) -> Indices:
    """List each term's coordinates down a column, as `Ops.polynomial` takes them."""
    places = np.arange(powers.sum(axis=1).max(initial=1))[:, None, None]
    ends = powers.cumsum(axis=1)
    return np.where(places[:, 0] < powers.sum(axis=1), (ends <= places).sum(axis=2) + 1, 0)


@dataclass(frozen=True, eq=False)
class Formula:
    """The outputs are the targets, or a logit for each class (of two, only for the second)."""

    intercept: Floats  # (outputs,)
    encoding: Encoding = field(default_factory=Encoding.empty)
    # (2, coordinates). Beyond these the centres see no change, and the trend follows its tangent.
    edges: Floats | None = None
    trend: Trend | None = None
    rotation: Floats | None = None  # (the leading coordinates, the centres' coordinates)
    centers: Centers | None = None  # with no rotation, in the leading coordinates
    weights: Floats | None = None  # (centres, outputs)
    kernel: Kernel = field(default_factory=Kernel)
    bounds: Floats | None = None  # (2, outputs), which may be infinite
    logarithmic: tuple[int, ...] = ()  # the outputs that have a log link

    @property
    def n_centers(self) -> int:
        return 0 if self.centers is None else len(self.centers)

    @property
    def n_terms(self) -> int:
        return 0 if self.trend is None else len(self.trend)

    @property
    def n_numbers(self) -> int:
        """How many numbers a prediction reads. Positions and powers are not counted."""
        arrays = [self.intercept, self.edges, self.rotation, self.weights]
        arrays += [] if self.trend is None else [self.trend.coefficients]
        arrays += [] if self.centers is None else [self.centers.positions, self.centers.precisions]
        bounds = 0 if self.bounds is None else int(np.isfinite(self.bounds).sum())
        return self.encoding.n_numbers + bounds + sum(own.size for own in arrays if own is not None)

    def predictor(self, values: Value, ops: Ops = NUMPY) -> Value:
        """Return eta, for rows that hold the encoding's `source` columns."""
        if not len(self.encoding):
            return self.bounded(ops.constant(self.intercept, values), ops)
        if ops is NUMPY_COMPLETE and len(values) == 1 and self.kernel.form == "gaussian":
            return self.predictor(values[0], ONE_ROW)[None]
        return self.at_points(self.encoding.encode(values, ops), ops)

    def at_points(self, points: Value, ops: Ops = NUMPY) -> Value:
        """Return eta, for rows that have been encoded."""
        held = points if self.edges is None else ops.clip(points, self.edges[0], self.edges[1])
        eta: Value = self.intercept
        if self.trend is not None:
            step = None if self.edges is None else points - held
            eta = ops.polynomial(held, step, self.trend.factors, self.trend.coefficients) + eta
        if self.centers is not None and self.weights is not None:
            z = held if self._leading is None else ops.take(held, self._leading)
            z = z if self.rotation is None else z @ self.rotation
            eta = self.kernel.weighted(ops, z, self.centers, self.weights) + eta
        return self.bounded(eta, ops)

    def link(self, eta: Value, ops: Ops = NUMPY) -> Value:
        """Turn a regression's eta into its predictions."""
        if not self.logarithmic:
            return eta
        if len(self.logarithmic) == len(self.intercept):
            return ops.apply("exp", eta)
        columns = np.array(self.logarithmic)
        return ops.put(eta * 1.0, columns, ops.apply("exp", ops.take(eta, columns)))

    def outputs(self, values: Value, ops: Ops = NUMPY) -> Value:
        """Return a regression's predictions, or a classifier's logits."""
        return self.link(self.predictor(values, ops), ops)

    def of_table(self, X: Floats) -> Floats:
        """Return eta, for rows that hold all the columns."""
        return self.predictor(columns_of(X, self.encoding.source))

    def mixed(self, matrix: Floats) -> "Formula":
        """Return the formula of eta @ matrix, with neither bounds nor a link."""
        trend = self.trend and Trend(self.trend.powers, self.trend.coefficients @ matrix)
        weights = None if self.weights is None else self.weights @ matrix
        linear = replace(self, bounds=None, logarithmic=())
        return replace(linear, intercept=self.intercept @ matrix, trend=trend, weights=weights)

    def only_link(self, logarithmic: tuple[int, ...]) -> "Formula":
        """Return a formula with just the link of these outputs, and bounds that keep it finite."""
        linked, bounds = np.isin(np.arange(len(self.intercept)), logarithmic), None
        if logarithmic and self.bounds is not None:
            bounds = np.where(linked, self.bounds, [[-np.inf], [np.inf]])
        return Formula(0 * self.intercept, bounds=bounds, logarithmic=logarithmic)

    def bounded(self, eta: Value, ops: Ops) -> Value:
        return eta if self.bounds is None else ops.clip(eta, self.bounds[0], self.bounds[1])

    @cached_property
    def _leading(self) -> Indices | None:
        """The coordinates that the centres see, unless those are all."""
        assert self.centers is not None
        count = self.centers.positions.shape[1] if self.rotation is None else len(self.rotation)
        whole = count == len(self.encoding) or self.kernel.form == "precomputed"
        return None if whole else np.arange(count)
