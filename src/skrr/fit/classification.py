"""The task of telling classes apart."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from skrr.data.prepared.sample import Sample
from skrr.data.prepared.table import Prepared
from skrr.data.prepared.targets import Targets, describe_targets
from skrr.fit.losses import Loss, SoftmaxLoss
from skrr.fit.results.left_out import LeftOut
from skrr.fit.tasks import Task, Tutor
from skrr.fit.teacher.ensemble import Ensemble, class_shares, form_ensemble
from skrr.fit.teacher.model import fit_teacher
from skrr.fit.teacher.plans import Plan, make_plans
from skrr.fit.teacher.tuning import Tuning
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.formula import Formula
from skrr.runtime.model import Model

# A label says less than a number, so the scales are held together more than in regression.
_TIGHT, _LOOSE = 0.15, 0.5
# With no budget given, there may be a centre for so many rows, within these limits.
_ROWS_PER_CENTER, _MOST_CENTERS = 6, (32, 512)
_LARGEST_LOGIT = 300.0  # which keeps the logarithm of every probability finite
# Rival teachers pay this much log likelihood for each parameter and for each doubtful column.
_PARAMETER_PRICE = 2.0
# A share of log loss shows more in the predictions than one of squared error, so half is allowed.
_DISTILLED_SHARE, _NEGLIGIBLE_DEVIANCE = 0.5, 0.06
_DISTILLED_PENALTY, _DIRECT_PENALTY = 0.008, 0.1


@dataclass(frozen=True)
class Classification(Task):
    """The table's one target holds places in `labels`. Students see only the classes with rows."""

    labels: Floats
    live: Indices
    indicators: Targets  # of two classes, only the second has one
    small_size = 24

    @classmethod
    def of(cls, labels: Floats, table: Prepared) -> "Classification":
        live = np.unique(table.examples.y[:, 0].astype(np.intp))
        indicators = (table.examples.y == live[int(len(live) == 2) :]).astype(np.float64)
        return cls(labels, live, describe_targets(indicators, table.examples.weights))

    def teach(self, table: Prepared, rng: np.random.Generator) -> Tutor | None:
        if len(self.live) < 2:
            return None
        targets = self.indicators.standardise(
            self.coded(table.examples.y)[:, -len(self.indicators.mean) :]
        )
        tuning = Tuning(_LOOSE, separate=False, maybe_alike=False)
        if not (plans := make_plans(table, targets, np.ones_like(targets), True, tuning, rng)):
            return None
        plan, ensemble = self._best_rival(plans)
        teacher, shift = ensemble.teacher, None
        if plan.is_covered_by(teacher):
            # Logistic fits are slow and seldom change the winner, so only the winner gets them.
            taught = plan.taught_rows()
            ensemble = form_ensemble(teacher, taught, self.indicators, plan.crossed, logistic=True)
            if teacher.evidence > 0 and ensemble.loss < -self._shares @ np.log(self._shares):
                fitted = softmax(ensemble.predict(taught.unit), axis=1)
                shift = softmax(ensemble.left_out, axis=1) - taught.to_given(fitted)

        def answer(unit: Floats) -> Floats:
            return softmax(ensemble.predict(unit), axis=1)

        deviance = np.full(1, 2 * ensemble.loss)
        return Tutor(self, plan, teacher, answer, deviance, deviance, shift)

    def loss(self, error: Floats, distilled: bool) -> Loss:
        unit = np.maximum(error, _NEGLIGIBLE_DEVIANCE) * (_DISTILLED_SHARE if distilled else 1)
        penalty = _DISTILLED_PENALTY if distilled else _DIRECT_PENALTY
        return SoftmaxLoss(unit, penalty / (len(self.live) - 1) ** 0.5)

    def observed(self, sample: Sample) -> Floats:
        return np.clip(class_shares(sample.targets, self.indicators), 0, 1)

    def coded(self, y: Floats) -> Floats:
        return (y == self.live).astype(np.float64)

    def most_centers(self, n_rows: int) -> int:
        return int(np.clip(n_rows // _ROWS_PER_CENTER, *_MOST_CENTERS))

    def constant(self, table: Prepared) -> Model:
        shares, (rows, width) = self._shares, table.examples.X.shape
        return Model(
            replace(self.outputs(np.log(shares)[None])[0], bounds=None),
            rows,
            width,
            importances=np.zeros(width),
            classes=self.labels,
            estimated_error=float(1 - shares.max()),
            estimated_log_loss=float(-shares @ np.log(shares)),
        )

    def outputs(self, weights: Floats) -> tuple[Formula, Floats]:
        logits = self.left_out_shift(weights - weights.mean(axis=1, keepdims=True))
        logits[-1, np.delete(np.arange(len(self.labels)), self.live)] = -_LARGEST_LOGIT
        logits = np.diff(logits) if len(self.labels) == 2 else logits
        bounds = np.outer([-1, 1], np.full(logits.shape[1], _LARGEST_LOGIT))
        return Formula(logits[-1], bounds=bounds), logits[:-1]

    def left_out_shift(self, shift: Floats) -> Floats:
        every = np.zeros((len(shift), len(self.labels)))
        every[:, self.live] = shift
        return every

    def rated(self, model: Model, deviance: Floats, left_out: LeftOut, optimism: float) -> Model:
        wrong = left_out.predictions(model).argmax(axis=1) != left_out.examples.y[:, 0]
        error = float(np.average(wrong, weights=left_out.examples.weights))
        return replace(model, estimated_error=error, estimated_log_loss=float(deviance[0]) / 2)

    @property
    def _shares(self) -> Floats:
        mean = self.indicators.mean
        return np.append(1 - mean, mean).clip(1e-100) if len(self.live) == 2 else mean

    def _best_rival(self, plans: list[Plan]) -> tuple[Plan, Ensemble]:
        """Return the one with the least loss, after what tuning may have won by luck."""
        # Unless screening was cross-validated as it is, scales of their own get a rival.
        plans = plans + [
            replace(plan, tuning=_tighter(plan.tuning))
            for plan in plans
            if plan.tuning.looseness and plan.crossed is None
        ]
        # With fewer columns more rows merge, so losses are compared as if on the same number.
        count, rivals = max(len(plan.taught_rows()) for plan in plans), []
        for plan in plans:
            sample = plan.taught_rows()
            teacher = fit_teacher(plan.columns, sample, plan.tuning)
            ensemble = form_ensemble(teacher, sample, self.indicators, plan.crossed, logistic=False)
            luck = _PARAMETER_PRICE * teacher.parts[0].tuned.freedom + plan.price
            rivals.append((ensemble.loss * count + luck, plan, ensemble))
        return min(rivals, key=lambda rival: rival[0])[1:]


def _tighter(tuning: Tuning) -> Tuning:
    return replace(tuning, looseness=_TIGHT if tuning.start is None else 0, start=None)
