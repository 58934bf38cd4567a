"""Search a box for the places where a student's slope is lowest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skrr.fit.student.model import Student
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.formula import factors_of
from skrr.runtime.numpy_ops import NUMPY

_DRAWS = 2048  # of each kind of point
# How many descents start, and their steps. A quick search serves until it finds nothing more.
QUICK, THOROUGH = (192, 24), (1536, 60)
_DELTA = 1e-5  # for differences: near the cube root of the rounding error


@dataclass(frozen=True, eq=False)
class Box:
    """Values of u that rows in the training range can have. Matrices have a column for each."""

    points: Floats
    low: Floats
    high: Floats  # each point's own ends, which are the same for a category
    rng: np.random.Generator

    @classmethod
    def of(
        cls, student: Student, unit: Floats, tables: dict[int, Floats], owners: Indices
    ) -> "Box":
        """Draw points anywhere, on faces and corners, on rows of `unit`, and about the centres.

        `tables` has the values of the coordinates that categories make. Those with the same owner
        are of one column.
        """
        rng, space = np.random.default_rng(0), student.space
        width, columns = len(space), space.columns
        ends = np.outer(np.ones(width), [-1, 1]) if student.curves is None else student.curves
        low, high = ends.min(axis=1), ends.max(axis=1)
        reach = np.repeat([1, 1.5, 3, 20], _DRAWS)[:, None]
        points = [(low + high + (high - low) * reach * rng.uniform(-1, 1, (len(reach), width))) / 2]
        points.append(student.encode(unit[:_DRAWS]))
        if student.n_centers:
            which = rng.integers(student.n_centers, size=_DRAWS)
            spread = (student.precisions[which] * student.centers.shape[1]) ** -0.5
            z = student.centers[which] + spread * rng.normal(size=spread.shape)
            matrix = student.projection if student.is_rotated else np.diag(student.projection)
            near = points[0][: len(z)]
            points.append(near + (z - near @ matrix) @ np.linalg.pinv(matrix))
        drawn = np.vstack(points).astype(np.float64)
        low, high = (np.tile(end.astype(np.float64), (len(drawn), 1)) for end in (low, high))
        codes = {owners[at]: rng.integers(len(own), size=len(drawn)) for at, own in tables.items()}
        for at, table in tables.items():
            rows = np.zeros((len(table), space.kept.max() + 1))
            shares = (table - columns.low[at]) / (columns.high[at] - columns.low[at])
            rows[:, space.kept[at]] = shares.clip(0, 1)
            low[:, at] = high[:, at] = student.encode(rows)[codes[owners[at]], at]
        return cls(drawn.clip(low, high).T, low.T, high.T, rng)


def slopes_of_design(student: Student, u: Floats, at: int) -> Floats:
    """Return the derivative of each centre and term along one coordinate."""
    delta = _DELTA * np.eye(len(u))[:, [at]]
    return (student.design(u + delta) - student.design(u - delta)) / (2 * _DELTA)


def lowest_slopes(
    student: Student, output: int, at: int, sign: int, box: Box, effort: tuple[int, int]
) -> tuple[Floats, Floats]:
    """Return local minima of sign times the slope along a coordinate, and their values."""
    gradient = _gradient(student, sign * student.weights[:, output])
    order = np.argsort(gradient(box.points)[at])
    # The lowest points may all lie in one valley, so as many others start too.
    count, steps = effort
    starts = np.append(order[: count // 2], box.rng.choice(order, count // 2))
    u, low, high = box.points[:, starts], box.low[:, starts], box.high[:, starts]
    delta, sizes = _DELTA * np.eye(len(u))[:, [at]], np.full(count, 0.1)

    def measure(u: Floats) -> tuple[Floats, Floats]:
        here, beside = np.hsplit(gradient(np.hstack([u, u + delta])), 2)
        down = (here - beside) * (high - low)
        down *= np.where(down > 0, u < high, u > low)
        return here[at], down * (high - low) / (np.linalg.norm(down, axis=0) + 1e-300)

    slopes, down = measure(u)
    for _ in range(steps):
        tried = (u + sizes * down).clip(low, high)
        found, onward = measure(tried)
        better = found < slopes
        u, down = np.where(better, tried, u), np.where(better, onward, down)
        slopes, sizes = np.minimum(found, slopes), sizes * np.where(better, 1.3, 0.4)
    order = np.argsort(slopes)
    distinct = order[np.unique(u[:, order].round(2), axis=1, return_index=True)[1]]
    return u[:, distinct], slopes[distinct]


def _gradient(student: Student, weights: Floats) -> Callable[[Floats], Floats]:
    count, width = student.n_centers, student.centers.shape[1]
    terms, coordinates = np.nonzero(student.powers)
    lowered = np.eye(len(student.space), dtype=np.intp)[coordinates]
    factors = factors_of(student.powers[terms] - lowered)
    sizes = (weights[count:-1] * student.gains)[terms] * student.powers[terms, coordinates]
    coefficients, exponents = lowered * sizes[:, None], student.exponents * weights[:count]

    def gradient(u: Floats) -> Floats:
        total = NUMPY.polynomial(u.T, None, factors, coefficients).T
        if not count:
            return total
        lifted, kernels = student.kernel(u)
        sums, projection = exponents @ kernels, student.projection
        by_z = sums[:width] + 2 * lifted[:width] * sums[width:-1]
        return total + (projection @ by_z if student.is_rotated else projection[:, None] * by_z)

    return gradient
