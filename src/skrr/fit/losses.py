"""Losses, as deviances of a block's outputs. Arrays have a row for each output, on any device."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from skrr.data.rows.blocks import beside, namespace
from skrr.data.rows.exponential import bounded_exp
from skrr.runtime.arrays import Array, Floats

# Rows that are classified beyond doubt keep this much say, so that they stay so.
_LEAST_CURVATURE = 0.02
_SMOOTHING = 0.05  # of labels, whose logits would be infinite


class Loss(Protocol):
    @property
    def unit(self) -> Floats:
        """For each target, or for all the classes, a deviance that matters."""

    @property
    def penalty(self) -> float:
        """The factor on the weights' squares, beside the sum of the deviances."""

    def deviance(self, outputs: Array, targets: Array) -> Array:
        """Return a row for each `unit`."""

    def residuals(self, outputs: Array, targets: Array) -> Array:
        """Return half the gradient of the deviance by the outputs."""

    def curvature(self, outputs: Array) -> Array:
        """Return one row: about half the deviance's second derivative, for any of the outputs."""

    def guess(self, targets: Array) -> Array:
        """Return outputs from which Newton's method can start."""


@dataclass(frozen=True)
class SquaredLoss:
    unit: Floats
    penalty: float

    def deviance(self, outputs: Array, targets: Array) -> Array:
        return (outputs - targets) ** 2

    def residuals(self, outputs: Array, targets: Array) -> Array:
        return outputs - targets

    def curvature(self, outputs: Array) -> Array:
        return namespace(outputs).ones_like(outputs[:1, :])

    def guess(self, targets: Array) -> Array:
        return targets


@dataclass(frozen=True)
class TweedieLoss:
    """A log link and a variance that is a power of the mean. Other targets get squared error."""

    unit: Floats
    penalty: float
    logged: Floats  # 1 for each target that has the link, and 0 for the others
    power: float

    def deviance(self, outputs: Array, targets: Array) -> Array:
        xp, p = namespace(outputs), self.power
        logs = xp.log(xp.where(targets > 0, targets, xp.full_like(targets, 1e-30)))

        def rise(exponent: float) -> Array:
            """The integral of m^(exponent - 1), from the target to the mean."""
            if not exponent:
                return outputs - logs
            return (bounded_exp(exponent * outputs) - bounded_exp(exponent * logs)) / exponent

        # Where both exponentials have met their bound, their huge difference may have either sign.
        deviance = 2 * xp.abs(rise(2 - p) - targets * rise(1 - p))
        return self._mixed(deviance, (outputs - targets) ** 2)

    def residuals(self, outputs: Array, targets: Array) -> Array:
        factors = bounded_exp((1 - self.power) * outputs)
        return self._mixed((bounded_exp(outputs) - targets) * factors, outputs - targets)

    def curvature(self, outputs: Array) -> Array:
        return bounded_exp((2 - self.power) * (len(self.logged) == 1) * outputs[:1, :])

    def guess(self, targets: Array) -> Array:
        xp = namespace(targets)
        return self._mixed(xp.log(xp.where(targets > 0, targets, xp.ones_like(targets))), targets)

    def _mixed(self, logged: Array, plain: Array) -> Array:
        if self.logged.all():
            return logged
        return namespace(plain).where(beside(self.logged[:, None], plain) > 0, logged, plain)


@dataclass(frozen=True)
class SoftmaxLoss:
    """Twice the cross-entropy. The targets are each class's probability."""

    unit: Floats
    penalty: float

    def deviance(self, outputs: Array, targets: Array) -> Array:
        xp = namespace(outputs)
        logits = outputs - xp.max(outputs, axis=0)
        total = xp.log(xp.sum(bounded_exp(logits), axis=0, keepdims=True))
        return 2 * (total - xp.sum(targets * logits, axis=0, keepdims=True))

    def residuals(self, outputs: Array, targets: Array) -> Array:
        return probabilities(outputs) - targets

    def curvature(self, outputs: Array) -> Array:
        found = probabilities(outputs)
        return 1 + _LEAST_CURVATURE - namespace(found).sum(found * found, axis=0, keepdims=True)

    def guess(self, targets: Array) -> Array:
        xp = namespace(targets)
        logs = xp.log((1 - _SMOOTHING) * targets + _SMOOTHING / targets.shape[0])
        return logs - xp.mean(logs, axis=0)


def probabilities(logits: Array) -> Array:
    xp = namespace(logits)
    odds = bounded_exp(logits - xp.max(logits, axis=0), overwrite=True)
    return odds / xp.sum(odds, axis=0)


def in_units(loss: Loss, n_outputs: int) -> Floats:
    """Return the factor on each output's share of the loss."""
    return np.broadcast_to(1 / loss.unit, n_outputs)
