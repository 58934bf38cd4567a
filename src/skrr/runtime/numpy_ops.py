"""The formula's operations in NumPy. A block is fastest with each column in one piece."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.ops import Centers, Ops

_FEW_ROWS = 256  # below which the cost of a call counts for more than that of the arithmetic
_TILE_VALUES = 2**16  # of the kernel at a time, which then stay in the processor's cache
_CACHE_LINE = 64  # bytes
_ONE = np.ones(1)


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
        return x.clip(low, high)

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
        x, count = x.T, curves.shape[1]
        knots = np.floor(x.clip(0, count - 2))
        with np.errstate(invalid="ignore"):  # a gap's place is any, for it is filled later
            places = knots.astype(np.intp)
        places += np.arange(0, curves.size, count)[:, None]
        flat = curves.ravel()
        values = (flat[1:] - flat[:-1]).take(places, mode="clip") * (x - knots)
        values += flat.take(places, mode="clip")
        return values.T

    def distances(self, x: Floats, centers: Floats, power: int = 2, exact: bool = False) -> Floats:
        if power == 2 and not exact:
            return np.abs(squared_distances(centers, x)).T
        total = np.zeros((len(x), len(centers)))
        for own, center_values in zip(x.T, centers.T, strict=True):
            differences = np.subtract.outer(own, center_values)
            total += np.abs(differences, out=differences) if power == 1 else differences**2
        return total

    def gaussians(self, x: Floats, centers: Centers) -> Floats:
        return _decayed(_lifted(x, centers.precisions is None).T @ centers.exponents)

    def gaussian_sum(self, x: Floats, centers: Centers, weights: Floats) -> Floats:
        if len(x) < _FEW_ROWS:
            return super().gaussian_sum(x, centers, weights)
        lifted, sums = (
            _lifted(x, centers.precisions is None).T,
            np.empty((len(x), weights.shape[1])),
        )
        step = max(16, _TILE_VALUES // len(centers))
        tile = aligned(min(step, len(x)), len(centers))
        for start in range(0, len(x), step):
            rows = lifted[start : start + step]
            kernel = _decayed(np.matmul(rows, centers.exponents, out=tile[: len(rows)]))
            np.matmul(kernel, weights, out=sums[start : start + step])
        return sums

    def cosine(self, turns: Floats, doublings: Floats) -> Floats:
        return np.cos(2 * np.pi * (self.clip(turns, -(2.0**doublings), 2.0**doublings) % 1))

    def polynomial(
        self, x: Floats, step: Floats | None, factors: Indices, coefficients: Floats
    ) -> Floats:
        if len(x) < _FEW_ROWS:
            step = step if step is not None and np.count_nonzero(step) else None
            return super().polynomial(x, step, factors, coefficients)
        sums = _term_by_term(x, factors, coefficients)
        # Most rows lie within the training range, and take no step.
        if step is not None and len(rows := np.flatnonzero((step != 0).any(axis=1))):
            sums[rows] = super().polynomial(x[rows], step[rows], factors, coefficients)
        return sums


class _CompleteOps(NumpyOps):
    """For rows that are known to have no gaps."""

    def fill_gaps(self, x: Floats, inputs: Floats, fills: Floats) -> Floats:
        return x


class _OneRowOps(_CompleteOps):
    """For one row as a vector, on which NumPy's calls cost a third of what they do on a matrix."""

    def constant(self, values: Floats, like: Floats) -> Floats:
        return values

    def take(self, x: Floats, columns: Indices) -> Floats:
        return x[columns]

    def put(self, x: Floats, columns: Indices, part: Floats) -> Floats:
        x[columns] = part
        return x

    def clip(self, x: Floats, low: Floats | float, high: Floats | float) -> Floats:
        return np.minimum(np.maximum(x, low), high)

    def look_up(self, codes: Floats, tables: Sequence[Floats]) -> Floats:
        pairs = zip(codes.tolist(), tables, strict=True)
        return np.array(
            [own[int(at) if 0 <= at < len(own) and not at % 1 else -1] for at, own in pairs]
        )

    def interpolate(self, x: Floats, curves: Floats) -> Floats:
        knots, each = np.minimum(x, curves.shape[1] - 2).astype(np.intp), np.arange(len(x))
        left = curves[each, knots]
        return left + (x - knots) * (curves[each, knots + 1] - left)

    def gaussian_sum(self, x: Floats, centers: Centers, weights: Floats) -> Floats:
        squares = [x.dot(x), 1.0] if centers.precisions is None else np.concatenate([x * x, _ONE])
        exponents = np.concatenate([x, squares]).dot(centers.exponents)
        return np.exp(np.maximum(exponents, -largest_exponent(8))).dot(weights)

    def polynomial(
        self, x: Floats, step: Floats | None, factors: Indices, coefficients: Floats
    ) -> Floats:
        if step is not None and np.count_nonzero(step):
            return Ops.polynomial(self, x, step, factors, coefficients)
        table = np.concatenate([_ONE, x])[factors]
        terms = table[0]
        for at in range(1, len(table)):
            terms = terms * table[at]
        return terms.dot(coefficients)


NUMPY, NUMPY_COMPLETE, ONE_ROW = NumpyOps(), _CompleteOps(), _OneRowOps()


def columns_of(table: Floats, columns: Indices) -> Floats:
    """Return some columns in double precision, each in one piece."""
    return table.T[columns].astype(np.float64, copy=False).T


def gaussian(rows: Floats, centers: Floats) -> Floats:
    """Return exp(-|row - center|^2) for every pair."""
    return NUMPY.gaussians(rows, Centers(centers))


def squared_distances(rows: Floats, centers: Floats) -> Floats:
    """Return |row - center|^2 for every pair, by one matrix product."""
    if len(rows) < len(centers):  # lifting centres is the slower, so the fewer serve as those
        return -Centers(rows).exponents.T @ _lifted(centers)
    return _lifted(rows).T @ -Centers(centers).exponents


def aligned(rows: int, columns: int, dtype: Any = np.float64) -> Floats:
    """Return an empty matrix that starts at a cache line, where vector code is a fifth faster."""
    size = rows * columns * np.dtype(dtype).itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(rows, columns)


def largest_exponent(itemsize: int) -> float:
    """Return the e for which exp(-e) is far below the rounding error of a float of this size.

    Kernel values are floored there: smaller ones would change nothing, but their products
    become subnormal numbers, on which processors are many times slower.
    """
    return 20.0 if itemsize == 4 else 60.0


def _decayed(exponents: Floats) -> Floats:
    exponents.clip(-largest_exponent(exponents.itemsize), 0, out=exponents)
    return np.exp(exponents, out=exponents)


def _term_by_term(x: Floats, factors: Indices, coefficients: Floats) -> Floats:
    """Return a polynomial of many rows, with no copy made of any factor."""
    columns, is_linear = np.ascontiguousarray(x.T), np.count_nonzero(factors, axis=0) == 1
    slopes = np.zeros((len(columns), coefficients.shape[1]))
    np.add.at(slopes, factors[0, is_linear] - 1, coefficients[is_linear])
    sums = columns.T @ slopes
    if not is_linear.all():
        table, terms = [1.0, *columns], np.empty((np.count_nonzero(~is_linear), len(x)))
        for term, (first, *others) in zip(terms, factors.T[~is_linear].tolist(), strict=True):
            np.multiply(table[first], table[others[0] if others else 0], out=term)
            for at in filter(None, others[1:]):
                term *= table[at]
        sums += terms.T @ coefficients[~is_linear]
    return sums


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
