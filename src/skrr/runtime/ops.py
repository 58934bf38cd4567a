"""The operations that the model's formula is written in, and NumPy's version of them.

A value is a matrix with a row for each row of the table. Values take `+`, `-` and `*` with each
other, with numbers and with a constant for each column, and `@` with a constant matrix. A value of
one column broadcasts. All other arguments are constants. An export supplies the same operations.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import factorial
from typing import Any, TypeAlias

import numpy as np

from skrr.runtime.arrays import Floats, Indices

Value: TypeAlias = Any
_FEW_ROWS = 200  # below which the cost of a call counts for more than that of the arithmetic
_SINE = [(-1) ** k / factorial(2 * k + 1) for k in range(10)]  # exact to 3e-16 up to pi / 2


@dataclass(frozen=True, eq=False)
class Centers:
    """Places from which distances are measured: the sum over d of precisions_kd (x_d - c_kd)^2."""

    positions: Floats  # (centres, coordinates)
    precisions: Floats | None = None  # the same shape; None stands for ones

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def exponents(self) -> Floats:
        """The matrix that takes a row's (x, x^2, 1) to minus its squared distances.

        With no precisions, one sum of squares stands in place of x^2.
        """
        c, ones = self.positions.T, np.ones((1, len(self)), self.positions.dtype)
        s = ones if self.precisions is None else self.precisions.T
        return np.concatenate([2 * s * c, -s, -(s * c * c).sum(axis=0, keepdims=True)])


class Ops(ABC):
    @abstractmethod
    def constant(self, values: Floats, like: Value) -> Value:
        """Return the same values in each row."""

    @abstractmethod
    def take(self, x: Value, columns: Indices) -> Value: ...

    @abstractmethod
    def join(self, parts: Sequence[Value]) -> Value: ...

    @abstractmethod
    def put(self, x: Value, columns: Indices, part: Value) -> Value:
        """Return x with some columns replaced. The old x may be used no more."""

    @abstractmethod
    def clip(self, x: Value, low: Floats | float, high: Floats | float) -> Value: ...

    @abstractmethod
    def apply(self, function: str, x: Value) -> Value:
        """Apply "exp", "log", "log1p", "sqrt", "abs" or "tanh"."""

    @abstractmethod
    def least(self, x: Value) -> Value:
        """Return each row's smallest value, as one column."""

    @abstractmethod
    def softmax(self, x: Value) -> Value: ...

    @abstractmethod
    def fill_gaps(self, x: Value, inputs: Value, fills: Floats) -> Value:
        """Return x, with `fills` wherever `inputs` are missing. The old x may be used no more."""

    @abstractmethod
    def look_up(self, codes: Value, tables: Sequence[Floats]) -> Value:
        """Return the entry of each column's table that a code numbers, or else the last."""

    @abstractmethod
    def interpolate(self, x: Value, curves: Floats) -> Value:
        """Follow each column's curve, a row of values at 0, 1, 2 and so on, which x lies within."""

    @abstractmethod
    def distances(self, x: Value, centers: Floats, power: int = 2, exact: bool = False) -> Value:
        """Return the sums of |x - c|^power. Unless `exact`, those near 0 may lose digits."""

    @abstractmethod
    def gaussians(self, x: Value, centers: Centers) -> Value:
        """Return exp(-squared distance) to each centre."""

    def cosine(self, turns: Value, doublings: Floats) -> Value:
        """Return cos(2 pi turns), for up to 2^doublings turns of each column either way.

        The cosine is even about every half turn, so the line can be folded in two again and again.
        """
        x = self.clip(turns, -(2.0**doublings), 2.0**doublings)
        x = self.clip(x, 0.0, np.inf) * 2.0 - x
        for half in 2.0 ** np.arange(doublings.max() - 1, -2, -1):
            x = self.clip(x, 0.0, 2 * half)  # only to show fixed point the range
            x = self.clip(x, -np.inf, half) * 2.0 - x
        angle = self.clip(x, 0.0, 0.5) * (-2 * np.pi) + np.pi / 2
        square, series = angle * angle, _SINE[-1]
        for coefficient in _SINE[-2::-1]:
            series = square * series + coefficient
        return angle * series

    def polynomial(
        self, x: Value, step: Value | None, factors: Indices, coefficients: Floats
    ) -> Value:
        """Return a polynomial at x, plus its derivative along `step`.

        A column of `factors` lists the columns of x that one term multiplies, counted from 1 and
        padded with 0.
        """
        x = self.join([self.constant(np.ones(1), x), x])
        terms, slopes = self.take(x, factors[0]), None
        if step is not None:
            step = self.join([self.constant(np.zeros(1), step), step])
            slopes = self.take(step, factors[0])
        for columns in factors[1:]:
            factor = self.take(x, columns)
            if slopes is not None:
                slopes = slopes * factor + terms * self.take(step, columns)
            terms = terms * factor
        return (terms if slopes is None else terms + slopes) @ coefficients


class NumpyOps(Ops):
    def constant(self, values: Floats, like: Floats) -> Floats:
        filled = np.empty((len(like), len(values)), order="F")
        filled[:] = values
        return filled

    def take(self, x: Floats, columns: Indices) -> Floats:
        return x.T.take(columns, axis=0).T  # whole columns copy far faster than cells

    def join(self, parts: Sequence[Floats]) -> Floats:
        return np.concatenate([part.T for part in parts]).T

    def put(self, x: Floats, columns: Indices, part: Floats) -> Floats:
        x[:, columns] = part
        return x

    def clip(self, x: Floats, low: Floats | float, high: Floats | float) -> Floats:
        clipped = np.maximum(x, low)
        return np.minimum(clipped, high, out=clipped)

    def apply(self, function: str, x: Floats) -> Floats:
        return getattr(np, function)(x)

    def least(self, x: Floats) -> Floats:
        return x.min(axis=1, keepdims=True)

    def softmax(self, x: Floats) -> Floats:
        logits = np.ascontiguousarray(x.T)  # sums over a few classes are far faster this way
        odds = np.exp(logits - logits.max(axis=0))
        return (odds / odds.sum(axis=0)).T

    def fill_gaps(self, x: Floats, inputs: Floats, fills: Floats) -> Floats:
        np.copyto(x, fills, where=np.isnan(inputs))
        return x

    def look_up(self, codes: Floats, tables: Sequence[Floats]) -> Floats:
        entries = np.empty_like(codes)
        for index, table in enumerate(tables):
            own, last = codes[:, index], len(table) - 1
            listed = (own >= 0) & (own < last) & (own == np.floor(own))
            entries[:, index] = table[np.where(listed, own, last).astype(np.intp)]
        return entries

    def interpolate(self, x: Floats, curves: Floats) -> Floats:
        knots = np.fmin(x, curves.shape[1] - 2).astype(np.intp)  # fmin passes over a gap
        shares = x - knots
        knots += np.arange(0, curves.size, curves.shape[1])
        left = curves.take(knots)
        return left + shares * (curves.take(knots + 1) - left)

    def distances(self, x: Floats, centers: Floats, power: int = 2, exact: bool = False) -> Floats:
        if power == 2 and not exact:
            return np.abs(squared_distances(centers, x)).T
        total = np.zeros((len(x), len(centers)))
        for own, center_values in zip(x.T, centers.T, strict=True):
            differences = np.subtract.outer(own, center_values)
            total += np.abs(differences, out=differences) if power == 1 else differences**2
        return total

    def gaussians(self, x: Floats, centers: Centers) -> Floats:
        values = _lifted(x, centers.precisions is None).T @ centers.exponents
        values.clip(-largest_exponent(values.itemsize), 0, out=values)
        return np.exp(values, out=values)

    def cosine(self, turns: Floats, doublings: Floats) -> Floats:
        return np.cos(2 * np.pi * (self.clip(turns, -(2.0**doublings), 2.0**doublings) % 1))

    def polynomial(
        self, x: Floats, step: Floats | None, factors: Indices, coefficients: Floats
    ) -> Floats:
        # Most blocks lie within the training range, and take no step.
        step = step if step is not None and np.count_nonzero(step) else None
        return super().polynomial(x, step, factors, coefficients)


class _CompleteOps(NumpyOps):
    """For rows that are known to have no gaps."""

    def fill_gaps(self, x: Floats, inputs: Floats, fills: Floats) -> Floats:
        return x


NUMPY, NUMPY_COMPLETE = NumpyOps(), _CompleteOps()


def gaussian(rows: Floats, centers: Floats) -> Floats:
    """Return exp(-|row - center|^2) for every pair."""
    return NUMPY.gaussians(rows, Centers(centers))


def squared_distances(rows: Floats, centers: Floats) -> Floats:
    """Return |row - center|^2 for every pair, by one matrix product."""
    if len(rows) < len(centers):  # lifting centres is the slower, so the fewer serve as those
        return -Centers(rows).exponents.T @ _lifted(centers)
    return _lifted(rows).T @ -Centers(centers).exponents


def largest_exponent(itemsize: int) -> float:
    """Return the e for which exp(-e) is far below the rounding error of a float of this size.

    Kernel values are floored there: smaller ones would change nothing, but their products
    become subnormal numbers, on which processors are many times slower.
    """
    return 20.0 if itemsize == 4 else 60.0


def _lifted(rows: Floats, summed: bool = True) -> Floats:
    """Return (x, x^2, 1), with a column for each row."""
    width = rows.shape[1]
    lifted = np.empty((width + (1 if summed else width) + 1, len(rows)), rows.dtype)
    lifted[:width] = rows.T
    if not summed:
        np.square(lifted[:width], out=lifted[width:-1])
    elif len(rows) < _FEW_ROWS:
        np.vecdot(rows, rows, out=lifted[-2])
    else:
        np.einsum("ij,ij->j", lifted[:-2], lifted[:-2], out=lifted[-2])
    lifted[-1] = 1
    return lifted
