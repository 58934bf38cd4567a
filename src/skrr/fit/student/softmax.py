"""The cross-entropy of a softmax over the kernel model's outputs.

A block is (lifted points, shares). A row's shares are its weight times its probability of each
class.
"""

from dataclasses import dataclass

import numpy as np

from skrr.data.rows.blocks import Block, Rows, beside, namespace
from skrr.data.rows.memory import MemoryRows
from skrr.fit.student.basis import Basis, Fitted
from skrr.fit.student.exponential import bounded_exp
from skrr.fit.student.joint import Descent, forward
from skrr.fit.student.moving import design
from skrr.fit.student.ridge import ridge_system
from skrr.runtime.arrays import Array, Floats

# Rows that are classified beyond doubt keep this much say, so that they stay so.
_LEAST_CURVATURE = 0.02
_SMOOTHING = 0.05
# A joint pass costs less than one of variable projection, and achieves less.
_PASSES_PER_STEP, _PASSES_PER_ROUND = 2.5, 50


@dataclass(frozen=True)
class SoftmaxLoss:
    penalty: float
    unit: float  # a cross-entropy that matters

    def quadratic(self, rows: MemoryRows, near: Fitted | None) -> MemoryRows:
        """Reweight as for one Newton step, with one curvature for all the classes of a row."""

        def reweighted(lifted: Array, shares: Array) -> Block:
            xp = namespace(lifted)
            weights = xp.sum(shares, axis=1)
            wanted = shares.T / weights
            if near is None:
                logs = xp.log((1 - _SMOOTHING) * wanted + _SMOOTHING / wanted.shape[0])
            else:
                outputs = forward(lifted, near.basis.exponents(), near.weights)[1]
                logs = xp.astype(_softmax(outputs)[0], wanted.dtype)
            found = bounded_exp(logs)
            curvature = 1 - xp.sum(found * found, axis=0) + _LEAST_CURVATURE
            logits = logs - xp.mean(logs, axis=0) + (wanted - found) / curvature
            roots = xp.sqrt(weights * curvature / (2 * self.unit))[:, None]
            last = xp.astype(xp.log(roots), lifted.dtype)
            return xp.concat([lifted[:, :-1], last], axis=1), logits.T * roots

        return rows.map(reweighted)

    def fit(
        self, rows: MemoryRows, moving: int, basis: Basis, near: Fitted | None, steps: int
    ) -> Fitted:
        head = rows.head(moving, len(basis))
        start = ridge_system(design(self.quadratic(head, near), basis), self.penalty).solve()
        model = Fitted(basis, start)
        for remaining in range(int(_PASSES_PER_STEP * steps), 0, -_PASSES_PER_ROUND):
            model = Descent(self, head, model).run(min(remaining, _PASSES_PER_ROUND))
        return model if moving >= len(rows) else Descent(self, rows, model).run(steps // 3)

    def guided(self, rows: Rows, guide: Rows, model: Fitted, steps: int) -> Fitted:
        return Descent(self, rows, model).run(steps, guide)

    def settle(self, rows: Rows, model: Fitted) -> tuple[Fitted, float]:
        penalty = self.penalty * np.sum(model.weights[:-1] ** 2)
        return model, float(self._totals(rows, model)[0] + penalty)

    def errors(self, rows: Rows, model: Fitted) -> Floats:
        loss, weight = self._totals(rows, model)
        return np.reshape(loss / weight, 1)

    def _totals(self, rows: Rows, model: Fitted) -> tuple[Floats, ...]:
        exponents = model.basis.exponents()

        def sums(lifted: Array, shares: Array) -> Block:
            outputs = forward(lifted, exponents, model.weights)[1]
            return self.pulls(outputs, shares)[0], namespace(shares).sum(shares)

        return rows.sum(sums)

    def pulls(self, outputs: Array, targets: Array) -> tuple[Array, Array]:
        xp = namespace(outputs)
        logs, found = _softmax(outputs)
        # A product transposes the few classes far faster than a copy does.
        scaling = beside(np.eye(targets.shape[1]) / self.unit, outputs)
        wanted = scaling @ xp.astype(targets, outputs.dtype).T
        pulls = found * xp.sum(wanted, axis=0) - wanted
        return -xp.sum(wanted * logs, dtype=xp.float64), pulls

    def curvatures(self, outputs: Array, targets: Array, weights: Array) -> tuple[Array, Array]:
        xp = namespace(outputs)
        found = _softmax(outputs)[1].T
        counts = xp.astype(xp.sum(targets, axis=1, keepdims=True) / self.unit, outputs.dtype)
        trace = 1 - xp.sum(found * found, axis=1, keepdims=True) + _LEAST_CURVATURE
        spreads = found @ (weights * weights) - (found @ weights) ** 2
        return counts * trace / (outputs.shape[0] - 1), counts * spreads


def _softmax(logits: Array) -> tuple[Array, Array]:
    """Return the logarithms of the probabilities, and those themselves."""
    xp = namespace(logits)
    logits = logits - xp.max(logits, axis=0)
    odds = bounded_exp(logits)
    total = xp.sum(odds, axis=0)
    return logits - xp.log(total), odds / total
