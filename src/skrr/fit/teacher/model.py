"""The teacher: an exact Gaussian process, which the small model learns from."""

from dataclasses import dataclass, replace

import numpy as np

from skrr.data.prepared.groups import solve_within_groups
from skrr.data.prepared.ranges import Columns
from skrr.data.prepared.sample import Sample
from skrr.fit.teacher.likelihood import Likelihood
from skrr.fit.teacher.newton import FINE_ROWS, Tuned, evaluate
from skrr.fit.teacher.summands import GAUSSIAN
from skrr.fit.teacher.tuning import Tuning, tune
from skrr.runtime.arrays import Floats, Indices

_MOST_PARTS = 8  # each costs a tuning of its own
_TELLING_EVIDENCE = 10.0  # below which the scales are mostly luck
_PLAIN_GROUP_EFFECT = 1.1


@dataclass(frozen=True)
class Part:
    """The process of some of the targets."""

    targets: Indices
    tuned: Tuned
    fit: Likelihood  # on all the teacher's rows
    left_out: Floats  # each row's residual when it is left out, with its group
    group_effect: float  # the factor on the squared error when a row's group goes with it

    @classmethod
    def of(cls, tuned: Tuned, sample: Sample, targets: Indices) -> "Part":
        fit = tuned.likelihood
        if len(sample) > len(fit.sample):
            fit = evaluate(fit.parameters, fit.columns, sample, fit.form)
        residuals = solve_within_groups(fit.inverse, fit.dual, sample.groups)[0]
        alone = solve_within_groups(fit.inverse, fit.dual, None)[0]
        effect = float(np.sum(residuals**2) / (np.sum(alone**2) + 1e-300))
        return cls(targets, tuned, fit, residuals / np.sqrt(sample.weights)[:, None], effect)

    @property
    def scales(self) -> Floats:
        """Inverse length scales for one Gaussian that stands in for the summands."""
        gaussian, scales = np.equal(self.fit.form, GAUSSIAN), self.fit.scales
        if not gaussian.any():
            return 0.5 * scales[0] / np.linalg.norm(scales[0])
        return np.sqrt(np.average(scales[gaussian] ** 2, 0, self.fit.shares()[gaussian]))

    @property
    def relevance(self) -> Floats:
        """About how much each column matters, beside the one that matters most."""
        scales = self.fit.scales
        shares = self.fit.shares() @ (scales / scales.max(axis=1, keepdims=True)) ** 2
        return np.sqrt(shares / shares.max())


@dataclass(frozen=True)
class Teacher:
    """Parts that share their warps. Methods take rows as `Columns.to_unit` gives them."""

    columns: Columns
    parts: list[Part]
    offset: Floats
    sample: Sample  # less the offset

    @property
    def warps(self) -> Floats:
        return self.parts[0].fit.warps

    @property
    def evidence(self) -> float:
        return max(part.tuned.evidence for part in self.parts)

    @property
    def scales(self) -> Floats:
        """For standardised columns: fine enough for all the parts."""
        return np.max([part.scales for part in self._telling], axis=0)

    @property
    def relevance(self) -> Floats:
        return np.max([part.relevance for part in self._telling], axis=0)

    @property
    def degree(self) -> int:
        return max(max(part.fit.form) for part in self.parts)

    @property
    def groups_differ(self) -> bool:
        """Whether a row is plainly harder to predict without its group than without itself."""
        return any(part.group_effect > _PLAIN_GROUP_EFFECT for part in self.parts)

    @property
    def left_out(self) -> Floats:
        """The leave-one-out residuals, as rows by targets."""
        return self._in_order([part.left_out for part in self.parts])

    def revived_scales(self, share: float) -> Floats:
        """Return scales for many more rows to start from, none under a share of the typical one."""
        if self.evidence < _TELLING_EVIDENCE:
            return np.exp(self.parts[0].tuned.prior.mean[: len(self.columns)])
        return np.maximum(self.scales, share * np.sqrt(np.mean(self.scales**2)))

    def refitted(self, sample: Sample, near: Floats) -> "Teacher":
        """Solve for other targets with the same kernel, and their noise about `near`."""
        noise, parts = sample.mean_square(sample.targets - near) / self.noise, []
        sample, offset = sample.centred()
        for part in self.parts:
            fit, rows = part.fit, sample.only_targets(part.targets)
            parameters = np.append(
                fit.parameters[:-1], np.log(fit.noise * max(noise[part.targets].mean(), 1))
            )
            tuned = replace(
                part.tuned, likelihood=evaluate(parameters, self.columns, rows, fit.form)
            )
            parts.append(Part.of(tuned, rows, part.targets))
        return Teacher(self.columns, parts, offset, sample)

    def standardise(self, unit: Floats) -> Floats:
        return self.columns.standardise(unit, self.warps)

    def predict(self, unit: Floats) -> Floats:
        points = self.standardise(unit)
        return self.offset + self._in_order([part.fit.predict(points) for part in self.parts])

    def variance(self, unit: Floats) -> Floats:
        """Return the variance of the predictions, noise aside."""
        points = self.standardise(unit)
        return self._in_order([part.fit.variance(points) for part in self.parts])

    @property
    def noise(self) -> Floats:
        """The variance of each target in a row of weight 1."""
        return self._in_order([part.fit.noise * part.fit.signal[None] for part in self.parts])[0]

    @property
    def _telling(self) -> list[Part]:
        return [part for part in self.parts if part.tuned.evidence > 0] or self.parts

    def _in_order(self, by_parts: list[Floats]) -> Floats:
        order = np.argsort(np.concatenate([part.targets for part in self.parts]))
        return np.hstack(by_parts)[:, order]


def fit_teacher(columns: Columns, sample: Sample, tuning: Tuning) -> Teacher:
    """Tune and solve. Time is cubic in the rows."""
    sample, offset = sample.centred()
    tuned, every = tune(columns, sample, tuning), np.arange(len(offset))
    if len(offset) == 1 or not tuning.separate:
        return Teacher(columns, [Part.of(tuned, sample, every)], offset, sample)
    # Under one kernel, the most precise target would decide which columns count for all.
    shared, parts = Part.of(tuned, sample.take(slice(FINE_ROWS)), every), []
    by_error = np.argsort((shared.left_out**2).sum(axis=0), kind="stable")
    for own in np.array_split(by_error, min(len(offset), _MOST_PARTS)):
        rows = sample.only_targets(own)
        tuned = tune(columns, rows, replace(tuning, rough=()), shared.fit.warps)
        parts.append(Part.of(tuned, rows, own))
    return Teacher(columns, parts, offset, sample)
