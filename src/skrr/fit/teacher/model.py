"""The teacher that the small one learns from."""

from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.groups import solve_within_groups
from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.likelihood import kernel_product
from skrr.fit.teacher.prior import Prior
from skrr.fit.teacher.tuning import FINE_ROWS, Tuning, evaluate, tune
from skrr.runtime.arrays import Floats, Indices

_MOST_PARTS, _TELLING_EVIDENCE = 8, 10.0
_PLAIN_GROUP_EFFECT = 1.1


@dataclass(frozen=True)
class Part:
    """Exact kernel ridge regression of some of the targets, with a centre at each row."""

    targets: Indices
    scales: Floats
    warps: Floats
    noise: float
    dual: Floats
    left_out: Floats  # each row's residual when it is left out, with its group
    variances: Floats  # of those residuals, up to a factor, had the row its first weight
    evidence: float
    freedom: float
    group_effect: float  # the factor on the squared error when a row's group goes with it


@dataclass(frozen=True)
class Teacher:
    """Parts that share their warps, in a space whose scales are fine enough for them all."""

    columns: Columns
    parts: list[Part]
    scales: Floats
    warps: Floats
    points: Floats
    offset: Floats
    sample: Sample  # as it was fitted: less the offset, and with outlying rows weighted down

    def revived(self, share: float = 0.0) -> "Teacher":
        """Return scales for many more rows to start from, none under a share of the typical one."""
        scales = np.maximum(self.scales, share * np.sqrt(np.mean(self.scales**2)))
        if max(part.evidence for part in self.parts) < _TELLING_EVIDENCE:  # nothing has shown yet
            scales = np.exp(Prior(self.columns).mean[: len(scales)])
        return replace(self, scales=scales, points=self.points * (scales / self.scales))

    def encode(self, unit: Floats) -> Floats:
        """Map unit columns to the model's space."""
        return self.scales * self.columns.warp(unit, self.warps)

    def predict(self, points: Floats) -> Floats:
        predictions = np.tile(self.offset, (len(points), 1))
        for part in self.parts:
            ratios = part.scales / self.scales
            centers = self.points * ratios
            predictions[:, part.targets] += kernel_product(points * ratios, centers, part.dual)
        return predictions

    @property
    def groups_differ(self) -> bool:
        """Whether a row is plainly harder to predict without its group than without itself."""
        return any(part.group_effect > _PLAIN_GROUP_EFFECT for part in self.parts)

    @property
    def left_out(self) -> Floats:
        """The leave-one-out residuals, as rows by targets."""
        order = np.argsort(np.concatenate([part.targets for part in self.parts]))
        return np.hstack([part.left_out for part in self.parts])[:, order]


def fit_teacher(
    columns: Columns, sample: Sample, tuning: Tuning, trust: Floats | float = 1.0
) -> Teacher:
    """Tune and solve, with the weights multiplied by `trust`. Time is cubic in the rows."""
    weights = sample.weights * trust
    offset = np.average(sample.targets, axis=0, weights=weights)
    sample = replace(sample, targets=sample.targets - offset, weights=weights)
    shared = _fit_part(columns, sample, tuning, trust, np.arange(len(offset)))
    parts = [shared]
    if len(offset) > 1 and tuning.separate:
        # Under one kernel, the most precise target would decide which columns count for all.
        by_error = np.argsort(sample.mean_square(shared.left_out), kind="stable")
        shares = np.array_split(by_error, min(len(offset), _MOST_PARTS))
        parts = [_fit_part(columns, sample, tuning, trust, own, shared.warps) for own in shares]
    scales = np.max([part.scales for part in parts if part.evidence > 0] or [shared.scales], axis=0)
    points = scales * columns.warp(sample.unit, shared.warps)
    return Teacher(columns, parts, scales, shared.warps, points, offset, sample)


def _fit_part(
    columns: Columns,
    sample: Sample,
    tuning: Tuning,
    trust: Floats | float,
    targets: Indices,
    warps: Floats | None = None,
) -> Part:
    sample = sample.only_targets(targets)
    tuned = tune(columns, sample, tuning, warps)
    fit = tuned.likelihood
    if len(sample) > FINE_ROWS:
        fit = evaluate(fit.parameters, columns, sample)
    residuals, variances = solve_within_groups(fit.inverse, fit.dual, sample.groups)
    alone = solve_within_groups(fit.inverse, fit.dual, None)[0]
    roots = np.sqrt(sample.weights)[:, None]
    return Part(
        targets=targets,
        scales=fit.scales,
        warps=fit.warps,
        noise=fit.noise,
        dual=roots * fit.dual,
        left_out=residuals / roots,
        variances=(np.maximum(variances - fit.noise, 0) + fit.noise * trust)[:, None] / roots**2,
        evidence=tuned.evidence,
        freedom=tuned.freedom,
        group_effect=float(np.sum(residuals**2) / (np.sum(alone**2) + 1e-300)),
    )
