"""The task of predicting quantities."""

from dataclasses import dataclass, field, replace

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.groups import error_of_mean
from skrr.data.prepared.sample import Sample
from skrr.data.prepared.table import Prepared
from skrr.data.prepared.targets import Targets, describe_targets
from skrr.fit.losses import Loss, SquaredLoss, TweedieLoss
from skrr.fit.results.left_out import LeftOut
from skrr.fit.tasks import Task, Tutor
from skrr.fit.teacher.estimate import estimate_error
from skrr.fit.teacher.links import Link, fit_linked
from skrr.fit.teacher.plans import make_plans
from skrr.fit.teacher.set_points import between_set_points
from skrr.fit.teacher.summands import GAUSSIAN
from skrr.fit.teacher.tuning import Tuning
from skrr.fit.teacher.typos import find_typos
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.formula import Formula
from skrr.runtime.model import Model

# No squared error under this share of the target's variance is worth more bytes.
NEGLIGIBLE_ERROR = 1e-8
# Penalties, in units of the squared error. Without one, weights cancel and go wild off the data.
_DISTILLED_PENALTY, _DIRECT_PENALTY = 0.03, 0.3
_MOST_CENTERS = 256  # about ten kilobytes
_LARGEST_GROWTH = 40.0  # of eta past the largest target, which keeps the exponential finite


@dataclass(frozen=True)
class Regression(Task):
    targets: Targets
    link: Link = field(default_factory=Link)
    small_size = 8

    @classmethod
    def of(cls, table: Prepared) -> "Regression":
        return cls(describe_targets(table.examples.y, table.examples.weights))

    def teach(self, table: Prepared, rng: np.random.Generator) -> Tutor | None:
        if not len(self.targets.varying):
            return None
        y, tuning = table.examples.y, Tuning(trend=True)
        plans = make_plans(
            table, self.targets.standardise(y), self.targets.amounts(y), False, tuning, rng
        )
        if not plans:
            return None
        plan, sample = plans[0], plans[0].sample
        link, teacher = fit_linked(plan.columns, plan.taught_rows(), plan.tuning)
        teacher = between_set_points(teacher)
        task, taught = replace(self, link=link), teacher.sample
        if not plan.is_covered_by(teacher):
            error = taught.mean_square(teacher.left_out) + taught.scatter
            if GAUSSIAN in teacher.parts[0].fit.form and error.max() < 1:
                # A student that cannot fit every row should spend itself where errors are large.
                task = replace(task, link=replace(link, power=min(link.power, 1.0)))
            return Tutor(task, plan, teacher, teacher.predict, error, error)
        estimate = estimate_error(teacher, plan.tuning, None if link.logged else plan.crossed)
        answers, error = teacher.predict(taught.unit), estimate.error
        shift = estimate.left_out - taught.to_given(answers)
        if sample.inputs_recur:  # new rows will repeat these, so none is ever left out
            gaps = answers - teacher.offset - taught.targets
            error, shift = taught.repeat_error + taught.mean_square(gaps), 0 * shift
        typical = np.minimum(estimate.typical_error, taught.repeat_error)
        useful = shift if estimate.beats_mean else None
        return Tutor(task, plan, teacher, teacher.predict, error, typical, useful)

    def typos(self, examples: Examples, tutor: Tutor, doubted: Indices) -> Indices:
        # Far enough out to be judged, and near enough for squares to stay finite.
        reach, logged = 1e12 * self.targets.spread, list(self.link.logged)
        y = examples.y.clip(self.targets.low - reach, self.targets.high + reach)
        targets, amounts = self.coded(y), self.targets.amounts(y)[:, logged]
        positive = self.targets.amounts(self.targets.low[None])[0, logged] > 0
        targets[:, logged] = np.log(np.maximum(amounts + ~positive, 1e-300))

        def residuals(eta: Floats) -> Floats:
            errors, mean = targets - eta, np.exp(eta[:, logged].clip(-30, 30))
            pearson = (amounts - mean) / mean ** (self.link.power / 2)
            errors[:, logged] = np.where(positive, errors[:, logged], pearson)
            return errors

        unit, zeros = tutor.plan.columns.to_unit(examples.X), ~examples.y.any(axis=1)
        return find_typos(tutor.teacher, unit, targets, examples.weights, residuals, doubted, zeros)

    def loss(self, error: Floats, distilled: bool) -> Loss:
        unit = np.maximum(error, NEGLIGIBLE_ERROR)
        penalty = (_DISTILLED_PENALTY if distilled else _DIRECT_PENALTY) * float(unit.min())
        if distilled or not self.link.logged:
            return SquaredLoss(unit, penalty)
        return TweedieLoss(unit, penalty, self._logged.astype(np.float64), self.link.power)

    def observed(self, sample: Sample) -> Floats:
        return np.where(self._logged, sample.amounts, sample.targets)

    def coded(self, y: Floats) -> Floats:
        return np.where(self._logged, self.targets.amounts(y), self.targets.standardise(y))

    def confidence(self, answers: Floats) -> Floats:
        return self.link.weights(answers)

    def most_centers(self, n_rows: int) -> int:
        return _MOST_CENTERS

    def constant(self, table: Prepared) -> Model:
        examples, targets = table.examples, self.targets
        count = max(2.0, examples.weights.sum() ** 2 / (examples.weights @ examples.weights))
        error = targets.spread * np.sqrt((count + 1) / (count - 1))
        if examples.groups is not None:
            y = targets.standardise(examples.y)
            error = targets.rescale(np.sqrt(error_of_mean(y, examples.weights, examples.groups)))
        rows, width = examples.X.shape
        model = Model(Formula(targets.mean), rows, width, importances=np.zeros(width))
        return replace(model, estimated_rmse=error)

    def outputs(self, weights: Floats) -> tuple[Formula, Floats]:
        targets, weights = self.targets, self.left_out_shift(weights)
        logged = targets.varying[self._logged]
        intercept = targets.mean.copy()
        intercept[logged] = np.log(intercept[logged])
        bounds = np.array([np.where(targets.low >= 0, 0, -np.inf), np.full(len(intercept), np.inf)])
        bounds[0, logged] = -np.inf
        bounds[1, logged] = np.minimum(np.log(targets.high[logged]) + _LARGEST_GROWTH, 700)
        formula = Formula(
            intercept + weights[-1],
            bounds=bounds if np.isfinite(bounds).any() else None,
            logarithmic=tuple(logged.tolist()),
        )
        return formula, weights[:-1]

    def left_out_shift(self, shift: Floats) -> Floats:
        rescaled = self.targets.rescale(shift)
        rescaled[..., self.targets.varying[self._logged]] = shift[..., self._logged]
        return rescaled

    def rated(self, model: Model, deviance: Floats, left_out: LeftOut, optimism: float) -> Model:
        examples, spread = left_out.examples, self.targets.spread
        errors = (examples.y - left_out.predictions(model)) / np.where(spread > 0, spread, np.inf)
        # The rows themselves show what merging near-copies has hidden, and a link's errors in y.
        seen = np.average(errors**2, axis=0, weights=examples.weights)[self.targets.varying]
        squares = np.where(self._logged, optimism * seen, np.maximum(deviance, seen))
        return replace(model, estimated_rmse=self.targets.rescale(np.sqrt(squares)))

    @property
    def _logged(self) -> Floats:
        return np.isin(np.arange(len(self.targets.varying)), self.link.logged)
