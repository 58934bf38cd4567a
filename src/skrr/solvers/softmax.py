"""The cross-entropy of a softmax over the kernel model's outputs.

A block is (lifted points, shares). A row's shares are its weight times its probability of each
class. Inside, arrays are classes by rows, for sums over a few classes are then fast.
"""

from dataclasses import dataclass

import numpy as np

from skrr.model.arrays import Array, Floats
from skrr.rows import Block, Rows, beside, namespace
from skrr.solvers.exponential import bounded_exp
from skrr.solvers.linalg import cholesky, solve_lower
from skrr.solvers.losses import Fitted
from skrr.solvers.moving import Basis, Steps, descend, design
from skrr.solvers.ridge import ridge_system

# Rows that are classified beyond doubt keep this much say, so that they stay so.
_LEAST_CURVATURE = 0.02
_SMOOTHING = 0.05
# A pass costs less than one of variable projection, and achieves less.
_PASSES_PER_STEP, _PASSES_PER_ROUND = 2.5, 50
_LEAST_GAIN = 1e-5
# The weights take up most of what moving a centre changes, which leaves it this share as stiff.
_CENTER_STIFFNESS = 0.1


@dataclass(frozen=True)
class SoftmaxLoss:
    penalty: float
    unit: float  # a cross-entropy that matters

    def quadratic(self, rows: Rows, near: Fitted | None) -> Rows:
        """Reweight as for one Newton step, with one curvature for all the classes of a row."""

        def reweighted(lifted: Array, shares: Array) -> Block:
            xp = namespace(lifted)
            weights = xp.sum(shares, axis=1)
            wanted = shares.T / weights
            if near is None:
                logs = xp.log((1 - _SMOOTHING) * wanted + _SMOOTHING / wanted.shape[0])
            else:
                logs = xp.astype(_forward(lifted, near)[1], wanted.dtype)
            found = bounded_exp(logs)
            curvature = 1 - xp.sum(found * found, axis=0) + _LEAST_CURVATURE
            logits = logs - xp.mean(logs, axis=0) + (wanted - found) / curvature
            roots = xp.sqrt(weights * curvature / (2 * self.unit))[:, None]
            last = xp.astype(xp.log(roots), lifted.dtype)
            return xp.concat([lifted[:, :-1], last], axis=1), logits.T * roots

        return rows.map(reweighted)

    def fit(self, rows: Rows, moving: int, basis: Basis, near: Fitted | None, steps: int) -> Fitted:
        head, passes = rows.head(moving), int(_PASSES_PER_STEP * steps)
        start = ridge_system(design(self.quadratic(head, near), basis), self.penalty).solve()
        model = Fitted(basis, start)
        for remaining in range(passes, 0, -_PASSES_PER_ROUND):
            model = self._descend(head, model, min(remaining, _PASSES_PER_ROUND))
        return model if len(head) == len(rows) else self._descend(rows, model, steps // 2)

    def errors(self, rows: Rows, model: Fitted) -> Floats:
        def sums(lifted: Array, shares: Array) -> Block:
            xp = namespace(lifted)
            logs = xp.astype(_forward(lifted, model)[1], shares.dtype)
            return -xp.sum(shares.T * logs), xp.sum(shares)

        loss, weight = rows.sum(sums)
        return np.reshape(loss / weight / self.unit, 1)

    def loss_and_gradient(self, rows: Rows, model: Fitted) -> tuple[float, Floats, Floats]:
        """Return the penalised loss, and its gradients by the weights and by the exponents."""

        def sums(lifted: Array, shares: Array) -> Block:
            xp = namespace(lifted)
            kernel, logs = _forward(lifted, model)
            wanted = xp.astype(shares, lifted.dtype).T
            pulls = bounded_exp(logs) * xp.sum(wanted, axis=0) - wanted
            by_weights = pulls @ kernel
            kernel *= pulls.T @ beside(model.weights.T, lifted)
            return -xp.sum(wanted * logs, dtype=xp.float64), by_weights.T, lifted.T @ kernel

        loss, by_weights, by_exponents = (total / self.unit for total in rows.sum(sums))
        penalised = model.weights[:-1]
        by_weights[:-1] += 2 * self.penalty * penalised
        return float(loss + self.penalty * (penalised**2).sum()), by_weights, by_exponents

    def _descend(self, rows: Rows, model: Fitted, passes: int) -> Fitted:
        """Step the weights, centres and scales together, each in units of its curvature."""
        factor, stiffness = self._curvatures(rows, model)
        steps = Steps(model.basis, stiffness**-0.5)
        cut = model.weights.size

        def displaced(step: Floats) -> Fitted:
            change = solve_lower(factor, step[:cut].reshape(model.weights.shape), transposed=True)
            return Fitted(steps.moved(step[cut:]), model.weights + change)

        def objective(step: Floats) -> tuple[float, Floats]:
            moved = displaced(step)
            loss, by_weights, by_exponents = self.loss_and_gradient(rows, moved)
            by_basis = steps.gradient(step[cut:], *moved.basis.gradients(by_exponents))
            gradient = np.append(solve_lower(factor, by_weights), by_basis)
            return loss / len(rows), gradient / len(rows)

        return displaced(descend(objective, cut + steps.size, passes, _LEAST_GAIN))

    def _curvatures(self, rows: Rows, model: Fitted) -> tuple[Floats, Floats]:
        """Return a factor of the curvature in one class's weights, and that in each centre."""
        n_classes = model.weights.shape[1]

        def sums(lifted: Array, shares: Array) -> Block:
            xp = namespace(lifted)
            kernel, logs = _forward(lifted, model)
            found, weights = bounded_exp(logs).T, beside(model.weights.T, lifted)
            counts = xp.astype(xp.sum(shares, axis=1, keepdims=True), lifted.dtype)
            spreads = found @ (weights * weights) - (found @ weights) ** 2
            curvature = 1 - xp.sum(found * found, axis=1, keepdims=True) + _LEAST_CURVATURE
            weighted = xp.astype(kernel * xp.sqrt(counts * curvature), xp.float64)
            return weighted.T @ weighted, xp.sum(counts * spreads * kernel * kernel, axis=0)

        gram, stiffness = rows.sum(sums)
        gram /= (n_classes - 1) * self.unit
        gram.flat[:: len(gram) + 1] += 2 * self.penalty + 1e-12 * gram.trace()
        stiffness = _CENTER_STIFFNESS * np.abs(stiffness[:-1]) / self.unit / len(rows)
        # A centre with hardly any weight must not be thrown far.
        least = 1e-4 + 0.05 * stiffness.sum() / max(len(stiffness), 1)
        return cholesky(gram / len(rows)), stiffness + least


def _forward(lifted: Array, model: Fitted) -> tuple[Array, Array]:
    """Return the kernel's values, and the log probabilities as classes by rows."""
    xp = namespace(lifted)
    kernel = bounded_exp(lifted @ beside(model.basis.exponents(), lifted))
    logits = beside(model.weights.T, lifted) @ kernel.T
    logits -= xp.max(logits, axis=0)
    return kernel, logits - xp.log(xp.sum(bounded_exp(logits), axis=0))
