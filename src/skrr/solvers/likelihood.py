"""The marginal likelihood of exact kernel ridge regression, with its gradient and curvature.

The parameters are one vector: a log scale for each column, a bend for each column, and the log
of the ratio of noise to signal. Each target's amplitude is set to its best value.
"""

from dataclasses import dataclass

import numpy as np

from skrr.model.arrays import Floats
from skrr.model.kernels import gaussian
from skrr.solvers.columns import Columns
from skrr.solvers.linalg import cholesky, inverse_triangle, solve_factored, solve_lower
from skrr.solvers.sample import Sample

# Single precision halves the time, and is safe while the ridge stays this far above rounding.
_SINGLE_PRECISION_RATIO = 2e-6
_CURVATURE_TARGETS = 3


def split(parameters: Floats) -> tuple[Floats, Floats, float]:
    """Return the scales, the bends and the noise ratio."""
    count = len(parameters) // 2
    return np.exp(parameters[:count]), parameters[count:-1], float(np.exp(parameters[-1]))


def _weighted_kernel(points: Floats, weights: Floats) -> Floats:
    """Return the kernel matrix with its rows and columns scaled by the roots of the weights."""
    kernel = gaussian(points, points)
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
    inverse_diagonal: Floats


class Likelihood:
    """The dense model at one setting of the parameters. `value` is the negative log likelihood."""

    def __init__(self, parameters: Floats, columns: Columns, sample: Sample) -> None:
        self.parameters, self.columns, self.sample = parameters, columns, sample
        scales, bends, self.noise = split(parameters)
        self.points = scales * columns.bend(sample.unit, bends)
        # Rounding errors grow with the number of rows and with the points' squared length.
        reach = max(1.0, float((self.points**2).sum(axis=1).mean()) / 10)
        single = self.noise > _SINGLE_PRECISION_RATIO * sample.weights.sum() * reach
        dtype = np.float32 if single else np.float64
        self._kernel = _weighted_kernel(self.points.astype(dtype), sample.weights)
        ridged = self._kernel.copy()
        ridged.flat[:: len(sample) + 1] += self.noise
        self.factor = cholesky(ridged, overwrite=True)
        self._targets = (np.sqrt(sample.weights)[:, None] * sample.targets).astype(dtype)
        self.dual = solve_factored(self.factor, self._targets)

        self._replicated = sample.replicates * sample.replicate_noise / self.noise
        self._count = len(sample) + sample.replicates
        squares = (self._targets * self.dual).sum(axis=0, dtype=np.float64) + self._replicated
        self._amplitudes = np.maximum(squares, 1e-30) / self._count
        log_determinant = 2 * np.log(self.factor.diagonal()).sum(dtype=np.float64)
        log_determinant += sample.replicates * parameters[-1]
        self.value = float((self._count * np.log(self._amplitudes) + log_determinant).sum() / 2)

    def slope(self) -> Slope:
        """Return the derivatives, at about twice the cost of the value."""
        dtype, n_targets = self.dual.dtype, self.dual.shape[1]
        scales, bends, _ = split(self.parameters)
        bend, unit = self.columns.bend, self.sample.unit
        by_bend = scales * (bend(unit, bends + 1e-3) - bend(unit, bends - 1e-3)) / 2e-3
        # A parameter moves one coordinate u of the points at the rate v, and so changes the
        # kernel's entry (i, k) by the factor -2 (u_i - u_k) (v_i - v_k).
        u, v = self.points.astype(dtype), np.hstack([self.points, by_bend]).astype(dtype)

        lower = inverse_triangle(self.factor).T
        inverse_diagonal = lower.diagonal().astype(np.float64)
        np.fill_diagonal(lower, 0)
        lower *= self._kernel
        ones = np.ones((len(u), 1), dtype)
        trace_terms = self._pair_sums(lower, u, v, ones) + self._pair_sums(lower.T, u, v, ones)
        gradient = n_targets * np.append(
            trace_terms.sum(axis=0, dtype=np.float64),
            self.noise * inverse_diagonal.sum() + self.sample.replicates,
        )

        roots = []
        for target, amplitude in enumerate(self._amplitudes):
            dual, replicated = self.dual[:, [target]], self._replicated[target]
            changes = np.hstack([self._pair_sums(self._kernel, u, v, dual), self.noise * dual])
            gradient -= dual[:, 0] @ changes / amplitude
            gradient[-1] -= replicated / amplitude
            if target < _CURVATURE_TARGETS:
                roots.append(self._curvature_root(changes, target))
        root = np.vstack(roots) * np.sqrt(n_targets / len(roots))
        return Slope(gradient / 2, root, inverse_diagonal)

    @staticmethod
    def _pair_sums(matrix: Floats, u: Floats, v: Floats, vector: Floats) -> Floats:
        """Return the sum over k of -2 matrix[i, k] (u_i - u_k) (v_i - v_k) vector[k]."""
        twice = np.hstack([u, u])
        products = matrix @ (vector * np.hstack([np.ones_like(vector), v, twice * v]))
        by_one, by_v, by_both = np.split(products, [1, 1 + v.shape[1]], axis=1)
        by_u = np.tile(by_v[:, : u.shape[1]], 2)  # v's first half is u
        return -2 * (twice * (v * by_one - by_v) - v * by_u + by_both)

    def _curvature_root(self, changes: Floats, target: int) -> Floats:
        whitened = solve_lower(self.factor, np.hstack([changes, self._targets[:, [target]]]))
        replicates_row = np.zeros(whitened.shape[1])
        replicates_row[-2:] = np.sqrt(self._replicated[target])
        whitened = np.vstack([whitened, replicates_row]) / np.sqrt(self._amplitudes[target])
        root, along = whitened[:, :-1], whitened[:, -1]
        # The amplitude follows the other parameters, which takes away the curvature along y.
        return (root - np.outer(along, along @ root / self._count)) / np.sqrt(2)


def noise_only_value(sample: Sample) -> float:
    """Return the negative log likelihood of the model in which the targets are pure noise."""
    count = len(sample) + sample.replicates
    squares = sample.weights @ sample.targets**2 + sample.replicates * sample.replicate_noise
    return float(count * np.log(np.maximum(squares, 1e-30) / count).sum() / 2)
