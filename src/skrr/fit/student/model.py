"""The small model as training holds it, with its gradient.

The kernel's exponent is linear in (z, z^2, 1). So one matrix product gives every exponent, and one
more gives every derivative. Matrices have a column for each row, as long rows are the faster.
Functions that take `u` work on any device.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skrr.data.rows.blocks import beside, namespace
from skrr.data.rows.exponential import bounded_exp
from skrr.fit.student.space import Space
from skrr.runtime.arrays import Array, Floats, Indices
from skrr.runtime.formula import factors_of
from skrr.runtime.numpy_ops import NUMPY
from skrr.runtime.ops import Centers

# Terms share the centres' ridge penalty. A factor makes a line's far weaker, as a sharp linear
# boundary needs, and one that falls with the degree holds high powers back.
TERM_GAIN, _HIGHER_GAIN = 64.0, 8.0


@dataclass(frozen=True, eq=False)
class Student:
    space: Space
    # Takes u to the centres' space z: a matrix, or a scale for each coordinate (0 hides it).
    projection: Floats
    centers: Floats
    powers: Indices  # (terms, coordinates)
    weights: Floats  # of the centres, then the terms, then the intercept
    log_precisions: Floats | None = None  # for each centre and each of its coordinates
    # For each coordinate, u at evenly spaced points from -1 to 1. Without these, u is the point.
    curves: Floats | None = None

    @classmethod
    def of_terms(cls, space: Space, powers: Indices, n_outputs: int) -> "Student":
        weights = np.zeros((len(powers) + 1, n_outputs))
        return cls(space, np.zeros(len(space)), np.empty((0, len(space))), powers, weights)

    @property
    def n_centers(self) -> int:
        return len(self.centers)

    @property
    def is_rotated(self) -> bool:
        return self.projection.ndim == 2

    @cached_property
    def seen(self) -> Array:
        """Whether the centres see each coordinate."""
        return self.projection.reshape(len(self.space), -1).any(axis=1) & bool(self.n_centers)

    @cached_property
    def used(self) -> Array:
        return self.seen | self.powers.any(axis=0)

    @property
    def curved(self) -> Array:
        """Whether each coordinate's curve is more than a line."""
        if self.curves is None:
            return np.zeros(len(self.space), dtype=bool)
        return np.abs(np.diff(self.curves, 2)).max(axis=1) > 1e-5 * np.abs(self.curves).max(axis=1)

    @cached_property
    def prices(self) -> Floats:
        """How many numbers each centre and each term stores."""
        width = self.centers.shape[1] if self.is_rotated else np.count_nonzero(self.projection)
        own = width * (1 + (self.log_precisions is not None))
        return self.weights.shape[1] + np.repeat([own, 0.0], [self.n_centers, len(self.powers)])

    @cached_property
    def gains(self) -> Floats:
        """The factor on each term."""
        degrees = self.powers.sum(axis=1)
        return np.where(degrees == 1, TERM_GAIN, _HIGHER_GAIN / degrees**2)

    def without(self, deleted: Indices) -> "Student":
        """Delete some of the centres and terms, numbered as the weights are."""
        kept = np.delete(np.arange(len(self.weights)), deleted)
        centers, terms = kept[kept < self.n_centers], kept[kept >= self.n_centers][:-1]
        return replace(
            self,
            centers=self.centers[centers],
            log_precisions=None if self.log_precisions is None else self.log_precisions[centers],
            powers=self.powers[terms - self.n_centers],
            weights=self.weights[kept],
        )

    def with_more(self, u: Floats, powers: Indices) -> "Student":
        """Add centres at these places, and those terms that it lacks, with no weight."""
        known = set(map(bytes, self.powers))
        powers = powers[[bytes(own) not in known for own in powers]]
        places = [self.n_centers] * len(u) + [len(self.weights) - 1] * len(powers)
        centers, logs = self.project(u.T).T, self.log_precisions
        return replace(
            self,
            centers=np.vstack([self.centers, centers]),
            log_precisions=None if logs is None else np.vstack([logs, 0 * centers]),
            powers=np.vstack([self.powers, powers]),
            weights=np.insert(self.weights, places, 0, axis=0),
        )

    def only(self, kept: Indices) -> "Student":
        """Return the student of some of the coordinates, without the terms that need others."""
        needy = np.delete(self.powers, kept, axis=1).any(axis=1)
        own = self.without(self.n_centers + np.flatnonzero(needy))
        inner = slice(None) if self.is_rotated else kept
        return replace(
            own,
            space=self.space.subset(kept),
            projection=self.projection[kept],
            centers=self.centers[:, inner],
            log_precisions=None if self.log_precisions is None else self.log_precisions[:, inner],
            powers=own.powers[:, kept],
            curves=None if self.curves is None else self.curves[kept],
        )

    def encode(self, unit: Floats) -> Floats:
        """Return u, with a row for each row."""
        points = self.space.points(unit)
        if self.curves is None:
            return points
        return NUMPY.interpolate(
            (points.clip(-1, 1) + 1) * (self.curves.shape[1] - 1) / 2, self.curves
        )

    def project(self, u: Array) -> Array:
        projection = beside(self.projection, u)
        return projection.T @ u if self.is_rotated else projection[:, None] * u

    def kernel(self, u: Array) -> tuple[Array, Array]:
        """Return (z, z^2, 1), and each centre's kernel."""
        xp, z = namespace(u), self.project(u)
        lifted = xp.concat([z, z * z, xp.ones_like(u[:1, :])])
        return lifted, bounded_exp(beside(self.exponents.T, u) @ lifted, overwrite=True)

    def terms(self, u: Array) -> Array:
        """Return the terms, and then a row of ones for the intercept."""
        xp = namespace(u)
        table = xp.concat([xp.ones_like(u[:1, :]), u])
        first, *others = (beside(own, u, xp.int64) for own in self._factors)
        product = xp.take(table, first, axis=0)
        product *= beside(np.concatenate([self.gains, [1]])[:, None], u)
        for factors in others:
            product *= xp.take(table, factors, axis=0)
        return product

    def design(self, u: Array) -> Array:
        terms = self.terms(u)
        return namespace(u).concat([self.kernel(u)[1], terms]) if self.n_centers else terms

    def outputs(self, u: Array) -> Array:
        own, count = beside(self.weights.T, u), self.n_centers
        trend = own[:, count:] @ self.terms(u)
        return trend + own[:, :count] @ self.kernel(u)[1] if count else trend

    @cached_property
    def precisions(self) -> Floats:
        logs = self.log_precisions
        return np.ones_like(self.centers) if logs is None else np.exp(logs)

    @cached_property
    def exponents(self) -> Floats:
        return Centers(self.centers, self.precisions).exponents

    def by_centers(self, sums: Floats) -> tuple[Floats, Floats]:
        """Turn a gradient by `exponents.T` into those by the centres and their log precisions."""
        width, c = self.centers.shape[1], self.centers
        linear, square, constant = sums[:, :width], sums[:, width:-1], sums[:, -1:]
        moment = linear - constant * c
        return 2 * self.precisions * moment, self.precisions * (c * (linear + moment) - square)

    @cached_property
    def _factors(self) -> Indices:
        return factors_of(np.concatenate([self.powers, np.zeros((1, len(self.space)), np.intp)]))
