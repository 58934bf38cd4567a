"""The marginal likelihood of exact kernel ridge regression, with its gradient and curvature.

The parameters are one vector: a log scale for each column, a warp for each column, two log
variances if the rows come in groups, and the log of the ratio of noise to signal. Those variances
are of a curve and of an offset that each group has to itself. Each target's amplitude is set to
its best value.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import get_blas_funcs

from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample
from skrr.papers.linalg import cholesky, inverse_triangle, solve_factored, solve_lower
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.ops import gaussian

# Single precision halves the time, and is safe while the ridge stays this far above rounding.
_SINGLE_PRECISION_RATIO = 2e-6
_CURVATURE_TARGETS = 3
_NUDGE = 1e-5  # of the warps, for a finite difference


def split(parameters: Floats, count: int) -> tuple[Floats, Floats, float]:
    """Return the scales and the warps of `count` columns, and the noise ratio."""
    return np.exp(parameters[:count]), parameters[count : 2 * count], float(np.exp(parameters[-1]))


def _weighted(kernel: Floats, weights: Floats) -> Floats:
    """Scale a kernel matrix's rows and columns by the roots of the weights."""
    np.fill_diagonal(kernel, 1)
    if (weights != 1).any():
        roots = np.sqrt(weights).astype(kernel.dtype)
        kernel *= roots
        kernel *= roots[:, None]
    return kernel


@dataclass(frozen=True)
class Slope:
    gradient: Floats
    curvature_root: Floats  # B, where B'B is the average information matrix


class Likelihood:
    """The teacher at one setting of the parameters. `value` is the negative log likelihood."""

    def __init__(
        self, parameters: Floats, columns: Columns, sample: Sample, outline: Floats | None = None
    ) -> None:
        """Where all columns share a scale, the `outline` of the points saves warping them again."""
        self.parameters, self.columns, self.sample = parameters, columns, sample
        self.scales, self.warps, self.noise = split(parameters, len(columns))
        points = self.points if outline is None else self.scales[0] * outline
        variances = np.exp(parameters[2 * len(columns) : -1]).tolist()
        # Rounding errors grow with the number of rows and with the points' squared length.
        reach = max(1.0, float((points**2).sum(axis=1).mean()) / 10) * (1 + sum(variances))
        single = self.noise > _SINGLE_PRECISION_RATIO * sample.weights.sum() * reach
        dtype = np.float32 if single else np.float64
        roots = np.sqrt(sample.weights)[:, None].astype(dtype)
        points = points.astype(dtype)
        self._kernel = _weighted(gaussian(points, points), sample.weights)
        self._within_groups = []
        if sample.groups is not None:
            same = sample.groups[:, None] == sample.groups
            curve, offset = (
                variances[0] * self._kernel * same,
                variances[1] * roots * roots.T * same,
            )
            self._kernel += curve
            self._within_groups = [curve, offset]
        ridged = self._kernel + offset if variances else self._kernel.copy()
        ridged.flat[:: len(sample) + 1] += self.noise
        self.factor = cholesky(ridged, overwrite=True)
        self._targets = (roots * sample.targets).astype(dtype)
        self.dual = solve_factored(self.factor, self._targets)

        telling = _telling(sample)
        self._targets, self._dual = self._targets[:, telling], self.dual[:, telling]
        self._replicated = sample.replicates * sample.replicate_noise[telling] / self.noise
        self._count = len(sample) + sample.replicates
        squares = (self._targets * self._dual).sum(axis=0, dtype=np.float64) + self._replicated
        self._amplitudes = np.maximum(squares, 1e-30) / self._count
        log_determinant = 2 * np.log(self.factor.diagonal()).sum(dtype=np.float64)
        log_determinant += sample.replicates * parameters[-1]
        self.value = float((self._count * np.log(self._amplitudes) + log_determinant).sum() / 2)

    @cached_property
    def points(self) -> Floats:
        return self.scales * self.columns.warp(self.sample.unit, self.warps)

    @cached_property
    def inverse(self) -> Floats:
        """The lower triangle of the inverse of the covariance matrix."""
        return inverse_triangle(self.factor)

    def predict(self, points: Floats) -> Floats:
        dual = np.sqrt(self.sample.weights)[:, None] * self.dual
        return kernel_product(points, self.points, dual)

    def slope(self) -> Slope:
        """Return the derivatives, at about twice the cost of the value."""
        nudged = self.scales * self.columns.warp(self.sample.unit, self.warps + _NUDGE)
        # A parameter moves one coordinate u of the points at the rate v, and so changes the
        # kernel's entry (i, k) by the factor -2 (u_i - u_k) (v_i - v_k).
        u = self.points.astype(self.dual.dtype)
        v = np.concatenate([u, (nudged - self.points) / _NUDGE], axis=1, dtype=u.dtype)
        pull = self._pull()
        diagonal = pull.diagonal().astype(np.float64)
        gradient = np.empty(len(self.parameters))
        for at, part in enumerate(self._within_groups, start=v.shape[1]):
            gradient[at] = np.vdot(pull.T, part) - diagonal @ part.diagonal() / 2
        replicated = (self.sample.replicates - self._replicated / self._amplitudes).sum()
        gradient[-1] = (self.noise * diagonal.sum() + replicated) / 2
        gradient[: v.shape[1]] = self._by_coordinates(pull, u, v)
        return Slope(gradient, self._curvature_root(u, v))

    def _pull(self) -> Floats:
        """Return the lower triangle of twice the gradient by the covariance matrix."""
        scaled = self._dual / np.sqrt(self._amplitudes).astype(self.dual.dtype)
        syrk = get_blas_funcs("syrk", (scaled,))
        return syrk(-1, scaled, beta=scaled.shape[1], c=self.inverse, lower=1)

    def _by_coordinates(self, pull: Floats, u: Floats, v: Floats) -> Floats:
        """Return the gradient for the scales and the warps."""
        np.fill_diagonal(pull, 0)
        pull *= self._kernel.T
        symm = get_blas_funcs("symm", (pull,))
        products = symm(1, pull, np.hstack([np.ones_like(u[:, :1]), u]), lower=1)
        spread = _twice(u * products[:, :1] - products[:, 1:])
        return -2 * (v * spread).sum(axis=0, dtype=np.float64)

    def _changes(self, u: Floats, v: Floats, dual: Floats) -> Floats:
        """Return the derivative of the covariance matrix by each parameter, times `dual`."""
        tiled = _twice(u)
        products = self._kernel @ (dual * np.hstack([np.ones_like(dual), v, tiled * v]))
        width = v.shape[1]
        by_one, by_v, by_both = products[:, :1], products[:, 1:-width], products[:, -width:]
        by_u = _twice(by_v[:, : u.shape[1]])  # v's first half is u
        moved = -2 * (tiled * (v * by_one - by_v) - v * by_u + by_both)
        return np.hstack([moved, *(part @ dual for part in self._within_groups), self.noise * dual])

    def _curvature_root(self, u: Floats, v: Floats) -> Floats:
        roots = []
        for target, amplitude in enumerate(self._amplitudes[:_CURVATURE_TARGETS]):
            changes = self._changes(u, v, self._dual[:, [target]])
            whitened = solve_lower(self.factor, np.hstack([changes, self._targets[:, [target]]]))
            replicates_row = np.zeros(whitened.shape[1])
            replicates_row[-2:] = np.sqrt(self._replicated[target])
            whitened = np.vstack([whitened, replicates_row]) / np.sqrt(amplitude)
            root, along = whitened[:, :-1], whitened[:, -1]
            # The amplitude follows the other parameters, which takes away the curvature along y.
            roots.append(root - np.outer(along, along @ root / self._count))
        return np.vstack(roots) * np.sqrt(len(self._amplitudes) / len(roots) / 2)


def _twice(columns: Floats) -> Floats:
    """Repeat what belongs to each coordinate: once for its scale, and once for its warp."""
    return np.concatenate([columns, columns], axis=1)


def outline_of(points: Floats) -> Floats:
    """Return points with the same lengths and distances, and not far more coordinates than rows."""
    if points.shape[1] <= 2 * len(points):
        return points
    spectrum, vectors = np.linalg.eigh(points @ points.T)
    return vectors * np.sqrt(np.maximum(spectrum, 0))


def kernel_product(points: Floats, centers: Floats, weights: Floats) -> Floats:
    """Return the kernel times the weights, a few rows at a time."""
    starts = range(0, len(points), 128)
    return np.vstack([gaussian(points[at : at + 128], centers) @ weights for at in starts])


def noise_only_value(sample: Sample) -> float:
    """Return the negative log likelihood of the model in which the targets are pure noise."""
    count = len(sample) + sample.replicates
    squares = sample.weights @ sample.targets**2 + sample.replicates * sample.replicate_noise
    return float(count * np.log(np.maximum(squares[_telling(sample)], 1e-30) / count).sum() / 2)


def _telling(sample: Sample) -> Indices | slice:
    """Return the targets that vary in these rows. One that does not would call for no noise."""
    if sample.targets.shape[1] == 1:
        return slice(None)
    varying = np.flatnonzero(np.ptp(sample.targets, axis=0))
    return varying if len(varying) else slice(None)
