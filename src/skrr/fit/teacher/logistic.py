"""Kernel logistic regression of each class against the rest, with approximate leave-one-out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.special import expit

from skrr.data.prepared.groups import members_of
from skrr.papers.linalg import cholesky, solve_factored, solve_lower
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.numpy_ops import gaussian

LINEAR = 0.0  # as a sharpness: the points themselves are the features
_CANDIDATES, _MOST_CENTERS, _NEGLIGIBLE_PIVOT = 600, 300, 1e-4
_AMPLITUDES = (1, 4, 16, 64, 256, 1024, 4096)  # variances of the logits, before any row is seen
_INTERCEPT_PRECISION = 0.01
_MOST_STEPS, _LEAST_GAIN = 12, 0.15
_LEAST_CURVATURE = 1e-4  # rows with less than this are left out of the Hessian


@dataclass(frozen=True)
class Logistic:
    sharpness: float  # multiplies the points
    centers: Floats
    weights: Floats  # the intercept is the last row
    left_out: Floats  # each row's logits, had it and its group not been seen

    def predict(self, points: Floats) -> Floats:
        linear = self.sharpness == LINEAR
        kernel = points if linear else gaussian(self.sharpness * points, self.centers)
        return kernel @ self.weights[:-1] + self.weights[-1]


def fit_logistic_path(
    points: Floats, wanted: Floats, weights: Floats, groups: Indices | None, sharpness: float
) -> Iterator[Logistic]:
    """Yield fits under ever weaker penalties. `wanted` has a column of probabilities for each."""
    centers, lower, kernel = points[:0], np.eye(points.shape[1]), points.T
    if sharpness != LINEAR:
        candidates = sharpness * points[:_CANDIDATES]
        lower, pivots, rank, _ = dpstrf(
            gaussian(candidates, candidates), _NEGLIGIBLE_PIVOT, lower=1
        )
        centers = candidates[pivots[: min(rank, _MOST_CENTERS)] - 1]
        lower = np.asfortranarray(lower[: len(centers), : len(centers)])
        kernel = gaussian(centers, sharpness * points)
    # In these features, the kernel's own norm is the plain ridge penalty.
    features, rank = np.vstack([solve_lower(lower, kernel), np.ones(len(points))]), len(lower)
    features = np.ascontiguousarray(features.T, dtype=np.float32)
    solutions = np.zeros((wanted.shape[1], rank + 1), np.float32)
    shares = np.clip(np.average(wanted, axis=0, weights=weights), 1e-6, 1 - 1e-6)
    solutions[:, -1] = np.log(shares / (1 - shares))
    for amplitude in _AMPLITUDES:
        precision = (sharpness or 0.7) ** 2 / amplitude
        ridge = np.append(np.full(rank, precision), _INTERCEPT_PRECISION).astype(np.float32)
        left_out = np.empty(wanted.shape)
        for index, target in enumerate(wanted.T):
            problem = _Problem(features, target, weights, ridge)
            solutions[index], left_out[:, index] = problem.solve(solutions[index], groups)
        found = solutions.T.astype(np.float64)
        dual = np.vstack([solve_lower(lower, found[:-1], transposed=True), found[-1]])
        yield Logistic(sharpness, centers, dual, left_out)


@dataclass(frozen=True)
class _Problem:
    features: Floats
    target: Floats
    weights: Floats
    ridge: Floats

    def loss(self, solution: Floats) -> float:
        logits = self.features @ solution
        losses = np.logaddexp(0, logits) - self.target * logits
        return float(self.weights @ losses + self.ridge @ solution**2 / 2)

    def solve(self, solution: Floats, groups: Indices | None) -> tuple[Floats, Floats]:
        """Take Newton steps. Return the solution, and the logits with each group left out."""
        for remaining in reversed(range(_MOST_STEPS)):
            logits = self.features @ solution
            found = expit(logits)
            residuals = (self.weights * (self.target - found)).astype(np.float32)
            curvature = (self.weights * found * (1 - found)).astype(np.float32)
            curvature[curvature < _LEAST_CURVATURE] = 0
            active = np.flatnonzero(curvature)
            scaled = self.features[active] * np.sqrt(curvature[active, None])
            hessian = (scaled.T @ scaled).astype(np.float64)
            hessian.flat[:: len(hessian) + 1] += self.ridge + 1e-6 * hessian.diagonal()
            factor = cholesky(hessian, overwrite=True).astype(np.float32)
            gradient = residuals @ self.features - self.ridge * solution
            step = solve_factored(factor, gradient)
            if step @ gradient / 2 < _LEAST_GAIN or not remaining:
                break
            solution = self._shortened(solution, step)
        change = self.features @ step
        whitened = solve_lower(factor, self.features.T).T
        shift = _shifts(whitened, curvature, residuals - curvature * change, groups)
        return solution, logits + change - shift

    def _shortened(self, solution: Floats, step: Floats) -> Floats:
        before = self.loss(solution)
        trials = (solution + step / 2**halvings for halvings in range(12))
        return next((trial for trial in trials if self.loss(trial) < before), solution)


def _shifts(
    whitened: Floats, curvature: Floats, residuals: Floats, groups: Indices | None
) -> Floats:
    """Return how far each row's logit has been drawn by its own group, after one Newton step."""
    leverage = np.einsum("ij,ij->i", whitened, whitened)
    shifts = leverage * residuals / np.maximum(1 - leverage * curvature, 1e-3)
    for rows in [] if groups is None else members_of(groups):
        if len(rows) > 1:
            block = (whitened[rows] @ whitened[rows].T).astype(np.float64)
            system = 1.001 * np.eye(len(rows)) - block * curvature[rows]
            shifts[rows] = np.linalg.solve(system, block @ residuals[rows])
    return shifts
