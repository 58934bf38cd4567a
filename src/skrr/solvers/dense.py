"""The dense model that the small one learns from."""

from dataclasses import dataclass, replace

import numpy as np

from skrr.model.arrays import Floats
from skrr.model.kernels import gaussian
from skrr.solvers.columns import Columns
from skrr.solvers.likelihood import split, weighted_kernel
from skrr.solvers.linalg import inverse_triangle
from skrr.solvers.sample import Sample
from skrr.solvers.tuning import FINE_ROWS, evaluate, tune


@dataclass(frozen=True)
class DenseModel:
    """Exact kernel ridge regression, with a centre at each row."""

    scales: Floats
    bends: Floats
    points: Floats
    dual: Floats
    offset: Floats
    sample: Sample  # as it was fitted: less the offset, and with outlying rows weighted down
    left_out: Floats  # each row's residual when it is left out
    variances: Floats  # of those residuals, up to a factor, had the row its first weight
    evidence: float
    freedom: float

    def predict(self, points: Floats) -> Floats:
        blocks = np.array_split(points, 1 + len(points) // 128)
        products = [gaussian(block, self.points) @ self.dual for block in blocks]
        return np.vstack(products) + self.offset


def fit_dense(columns: Columns, sample: Sample, trust: Floats) -> DenseModel:
    """Tune and solve, with the weights multiplied by `trust`. Time is cubic in the rows."""
    weights = sample.weights * trust
    offset = np.average(sample.targets, axis=0, weights=weights)
    sample = replace(sample, targets=sample.targets - offset, weights=weights)
    tuned = tune(columns, sample)
    fit, inverse_diagonal = tuned.likelihood, tuned.slope.inverse_diagonal
    if len(sample) > FINE_ROWS:
        fit = evaluate(fit.parameters, columns, sample)
        inverse_diagonal = inverse_triangle(fit.factor).diagonal()
    if sample.targets.shape[1] == 1:
        dual, left_out = fit.dual, fit.dual / inverse_diagonal[:, None]
    else:
        dual, left_out = _solve_each_target(fit.points, sample)
    roots = np.sqrt(weights)[:, None]
    scales, bends, noise = split(fit.parameters)
    return DenseModel(
        scales=scales,
        bends=bends,
        points=fit.points,
        dual=roots * dual,
        offset=offset,
        sample=sample,
        left_out=left_out / roots,
        variances=(np.maximum(1 / inverse_diagonal - noise, 0) + noise * trust) / weights,
        evidence=tuned.evidence,
        freedom=tuned.freedom,
    )


def _solve_each_target(points: Floats, sample: Sample) -> tuple[Floats, Floats]:
    """Give each target the noise ratio that suits it, so that a noisy one spoils no other.

    Return the dual weights and the weighted leave-one-out residuals.
    """
    spectrum, vectors = np.linalg.eigh(weighted_kernel(points, sample.weights))
    rotated = vectors.T @ (np.sqrt(sample.weights)[:, None] * sample.targets)
    noises = np.logspace(-10, 4, 57)[:, None]
    inverses = 1 / (np.maximum(spectrum, 0) + noises)
    squares = inverses @ rotated**2 + sample.replicates * sample.replicate_noise / noises
    values = (len(sample) + sample.replicates) * np.log(np.maximum(squares, 1e-30))
    values += sample.replicates * np.log(noises) - np.log(inverses).sum(axis=1, keepdims=True)
    chosen = inverses[values.argmin(axis=0)].T
    dual = vectors @ (chosen * rotated)
    return dual, dual / (vectors**2 @ chosen)
