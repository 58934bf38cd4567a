"""The operations that the model's formula is written in.

A value is a matrix with a row for each row of the table. Values take `+`, `-` and `*` with each
other, with numbers and with a constant for each column, and `@` with a constant matrix. A value of
one column broadcasts. All other arguments are constants. NumPy and each export supply them.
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

    def gaussian_sum(self, x: Value, centers: Centers, weights: Floats) -> Value:
        return self.gaussians(x, centers) @ weights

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
