"""The dense model that the small one learns from."""

from dataclasses import dataclass, replace

import numpy as np

from skrr.model.arrays import Floats, Indices
from skrr.model.kernels import gaussian
from skrr.solvers.columns import Columns
from skrr.solvers.likelihood import split
from skrr.solvers.linalg import inverse_triangle
from skrr.solvers.sample import Sample
from skrr.solvers.tuning import FINE_ROWS, evaluate, tune

_MOST_GROUPS = 8


@dataclass(frozen=True)
class Part:
    """Exact kernel ridge regression of some of the targets, with a centre at each row."""

    targets: Indices
    scales: Floats
    bends: Floats
    noise: float
    dual: Floats
    left_out: Floats  # each row's residual when it is left out
    variances: Floats  # of those residuals, up to a factor, had the row its first weight
    evidence: float
    freedom: float


@dataclass(frozen=True)
class DenseModel:
    """Parts that share their bends, in a space whose scales are fine enough for them all."""

    parts: list[Part]
    scales: Floats
    bends: Floats
    points: Floats
    offset: Floats
    sample: Sample  # as it was fitted: less the offset, and with outlying rows weighted down

    def predict(self, points: Floats) -> Floats:
        predictions = np.tile(self.offset, (len(points), 1))
        for part in self.parts:
            ratios = part.scales / self.scales
            centers = self.points * ratios
            for start in range(0, len(points), 128):
                kernel = gaussian(points[start : start + 128] * ratios, centers)
                predictions[start : start + 128, part.targets] += kernel @ part.dual
        return predictions

    @property
    def left_out(self) -> Floats:
        """The leave-one-out residuals, as rows by targets."""
        order = np.argsort(np.concatenate([part.targets for part in self.parts]))
        return np.hstack([part.left_out for part in self.parts])[:, order]


def fit_dense(columns: Columns, sample: Sample, trust: Floats) -> DenseModel:
    """Tune and solve, with the weights multiplied by `trust`. Time is cubic in the rows."""
    weights = sample.weights * trust
    offset = np.average(sample.targets, axis=0, weights=weights)
    sample = replace(sample, targets=sample.targets - offset, weights=weights)
    shared = _fit_part(columns, sample, trust, np.arange(len(offset)))
    parts = [shared]
    if len(offset) > 1:
        # Under one kernel, the most precise target would decide which columns count for all.
        by_error = np.argsort(sample.mean_square(shared.left_out), kind="stable")
        groups = np.array_split(by_error, min(len(offset), _MOST_GROUPS))
        parts = [_fit_part(columns, sample, trust, group, shared.bends) for group in groups]
    scales = np.max([part.scales for part in parts if part.evidence > 0] or [shared.scales], axis=0)
    points = scales * columns.bend(sample.unit, shared.bends)
    return DenseModel(parts, scales, shared.bends, points, offset, sample)


def _fit_part(
    columns: Columns, sample: Sample, trust: Floats, targets: Indices, bends: Floats | None = None
) -> Part:
    sample = sample.only_targets(targets)
    tuned = tune(columns, sample, bends)
    fit, inverse_diagonal = tuned.likelihood, tuned.slope.inverse_diagonal[:, None]
    if len(sample) > FINE_ROWS:
        fit = evaluate(fit.parameters, columns, sample)
        inverse_diagonal = inverse_triangle(fit.factor).diagonal()[:, None]
    scales, bends, noise = split(fit.parameters)
    weights = sample.weights[:, None]
    return Part(
        targets=targets,
        scales=scales,
        bends=bends,
        noise=noise,
        dual=np.sqrt(weights) * fit.dual,
        left_out=fit.dual / inverse_diagonal / np.sqrt(weights),
        variances=(np.maximum(1 / inverse_diagonal - noise, 0) + noise * trust[:, None]) / weights,
        evidence=tuned.evidence,
        freedom=tuned.freedom,
    )
