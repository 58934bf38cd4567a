"""Dual numbers: the formula's operations, on values that carry their derivatives along."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.numpy_ops import NUMPY
from skrr.runtime.ops import Centers, Ops, Value

# Each function's derivative, from its argument x and its result y.
_DERIVATIVES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "exp": lambda x, y: y,
    "log": lambda x, y: 1 / x,
    "log1p": lambda x, y: 1 / (1 + x),
    "sqrt": lambda x, y: 0.5 / np.where(y > 0, y, np.inf),  # a kernel is level at its centre
    "abs": lambda x, y: np.sign(x),
    "tanh": lambda x, y: 1 - y * y,
}


@dataclass(frozen=True, eq=False)
class Dual:
    value: Floats  # (rows, columns)
    slopes: Floats  # (directions, rows, columns)

    __array_ufunc__ = None  # so that an array on the left of an operator leaves the work to this

    def __add__(self, other: Value) -> "Dual":
        if isinstance(other, Dual):
            return Dual(self.value + other.value, self.slopes + other.slopes)
        value = self.value + other
        return Dual(value, np.broadcast_to(self.slopes, (len(self.slopes), *value.shape)))

    def __mul__(self, other: Value) -> "Dual":
        if not isinstance(other, Dual):
            return Dual(self.value * other, self.slopes * other)
        return Dual(self.value * other.value, self.slopes * other.value + self.value * other.slopes)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Value) -> "Dual":
        return self + other * -1.0

    def __rsub__(self, other: Value) -> "Dual":
        return self * -1.0 + other

    def __matmul__(self, matrix: Floats) -> "Dual":
        return Dual(self.value @ matrix, self.slopes @ matrix)


class DualOps(Ops):
    def constant(self, values: Floats, like: Dual) -> Dual:
        zeros = np.zeros((*like.slopes.shape[:2], len(values)))
        return Dual(NUMPY.constant(values, like.value), zeros)

    def take(self, x: Dual, columns: Indices) -> Dual:
        return Dual(x.value[:, columns], x.slopes[:, :, columns])

    def join(self, parts: Sequence[Dual]) -> Dual:
        slopes = np.concatenate([part.slopes for part in parts], axis=2)
        return Dual(NUMPY.join([part.value for part in parts]), slopes)

    def put(self, x: Dual, columns: Indices, part: Dual) -> Dual:
        slopes = x.slopes.copy()
        slopes[:, :, columns] = part.slopes
        return Dual(NUMPY.put(x.value, columns, part.value), slopes)

    def clip(self, x: Dual, low: Floats | float, high: Floats | float) -> Dual:
        value = NUMPY.clip(x.value, low, high)
        return Dual(value, x.slopes * (value == x.value))

    def apply(self, function: str, x: Dual) -> Dual:
        value = NUMPY.apply(function, x.value)
        return Dual(value, x.slopes * _DERIVATIVES[function](x.value, value))

    def cosine(self, turns: Dual, doublings: Floats) -> Dual:
        held = self.clip(turns, -(2.0**doublings), 2.0**doublings)
        rates = -2 * np.pi * np.sin(2 * np.pi * (held.value % 1))
        return Dual(NUMPY.cosine(held.value, doublings), held.slopes * rates)

    def least(self, x: Dual) -> Dual:
        places = x.value.argmin(axis=1)[None, :, None]
        return Dual(NUMPY.least(x.value), np.take_along_axis(x.slopes, places, axis=2))

    def softmax(self, x: Dual) -> Dual:
        shares = NUMPY.softmax(x.value)
        return Dual(shares, shares * (x.slopes - np.vecdot(x.slopes, shares)[:, :, None]))

    def fill_gaps(self, x: Dual, inputs: Dual, fills: Floats) -> Dual:
        slopes = np.where(np.isnan(inputs.value), 0, x.slopes)
        return Dual(NUMPY.fill_gaps(x.value, inputs.value, fills), slopes)

    def look_up(self, codes: Dual, tables: Sequence[Floats]) -> Dual:
        return Dual(NUMPY.look_up(codes.value, tables), np.zeros(codes.slopes.shape))

    def interpolate(self, x: Dual, curves: Floats) -> Dual:
        knots = np.trunc(np.fmin(x.value, curves.shape[1] - 2))
        rises = NUMPY.interpolate(knots + 1, curves) - NUMPY.interpolate(knots, curves)
        return Dual(NUMPY.interpolate(x.value, curves), x.slopes * rises)

    def distances(self, x: Dual, centers: Floats, power: int = 2, exact: bool = False) -> Dual:
        offsets = x.value[:, :, None] - centers.T
        rates = np.sign(offsets) if power == 1 else 2 * offsets
        slopes = np.einsum("dij,ijk->dik", x.slopes, rates, optimize=True)
        return Dual(NUMPY.distances(x.value, centers, power, exact), slopes)

    def gaussians(self, x: Dual, centers: Centers) -> Dual:
        s = np.ones(centers.positions.shape) if centers.precisions is None else centers.precisions
        slopes = x.slopes @ (s * centers.positions).T - (x.slopes * x.value) @ s.T
        values = NUMPY.gaussians(x.value, centers)
        return Dual(values, slopes * (2 * values))


def jacobian(function: Callable[[Value, Ops], Value], values: Floats, source: Indices) -> Floats:
    """Differentiate by each different column in `source`: (rows, those columns, outputs)."""
    seeds = (np.unique(source)[:, None, None] == source) * np.ones((len(values), 1))
    return function(Dual(values, seeds), DualOps()).slopes.swapaxes(0, 1)
