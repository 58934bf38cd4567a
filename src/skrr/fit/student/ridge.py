"""Solve a student's weights by ridge regression, from sums over blocks of (u, targets, weights)."""

from dataclasses import dataclass, replace

import numpy as np

from skrr.data.rows.blocks import Block, Rows, beside, namespace
from skrr.fit.losses import Loss, SquaredLoss, in_units
from skrr.fit.student.model import Student
from skrr.papers.deletion.factors import by_cholesky
from skrr.papers.deletion.order import delete_columns
from skrr.papers.linalg import cholesky, solve_factored
from skrr.runtime.arrays import Array, Floats, Indices


@dataclass(frozen=True)
class RidgeSystem:
    """The normal equations, hessian @ weights = cross, with the intercept eliminated."""

    hessian: Floats
    cross: Floats
    column_means: Floats
    target_means: Floats

    @classmethod
    def of(cls, gram: Floats, cross: Floats, penalty: float, precise: bool = True) -> "RidgeSystem":
        """The sums' last row is the intercept's. They are `precise` if taken in double."""
        column_means, target_means = gram[-1, :-1] / gram[-1, -1], cross[-1] / gram[-1, -1]
        hessian = gram[:-1, :-1] - gram[-1, :-1, None] * column_means
        hessian.flat[:: len(gram)] += penalty + rounding(len(gram), precise) * gram.diagonal()[:-1]
        return cls(
            hessian, cross[:-1] - np.outer(column_means, cross[-1]), column_means, target_means
        )

    def solve(self) -> Floats:
        """Return the weights, with the intercept as the last row."""
        weights = solve_factored(cholesky(self.hessian), self.cross)
        return np.concatenate([weights, [self.target_means - self.column_means @ weights]])

    def without(self, deleted: Indices) -> "RidgeSystem":
        return self.only(np.delete(np.arange(len(self.hessian)), deleted))

    def only(self, kept: Indices) -> "RidgeSystem":
        hessian = self.hessian.take(kept, axis=0).take(kept, axis=1)
        return RidgeSystem(hessian, self.cross[kept], self.column_means[kept], self.target_means)

    def deletions(
        self, loss: Loss, prices: Floats, worth: Floats | None = None, keep: float = 0
    ) -> tuple[Indices, Floats]:
        """Return the order of backward deletion, and what each step adds to the loss in units.

        `worth` multiplies the rises of the leading columns, when the order is chosen.
        """
        cross = self.cross * np.sqrt(in_units(loss, self.cross.shape[1]) / len(loss.unit))
        if worth is not None:
            prices, keep = prices / np.append(worth, np.ones(len(prices) - len(worth))), 0
        return delete_columns(by_cholesky(self.hessian, cross), len(prices), keep, prices)

    def exchange(self, loss: Loss, count: int) -> Indices:
        """Swap the first `count` columns for others while that pays. Return those left over."""
        every, cross = (
            np.arange(len(self.hessian)),
            self.cross * np.sqrt(in_units(loss, self.cross.shape[1])),
        )
        kept, diagonal = every[:count], self.hessian.diagonal()
        for _ in range(count if count < len(every) else 0):
            inverse = solve_factored(cholesky(self.hessian[np.ix_(kept, kept)]), np.eye(count))
            weights, reach = inverse @ cross[kept], inverse @ self.hessian[kept]
            left = cross - self.hessian[kept].T @ weights
            room = np.maximum(diagonal - (self.hessian[kept] * reach).sum(axis=0), 1e-12 * diagonal)
            # What each other column would gain, were each kept one gone.
            own = inverse.diagonal()[:, None]
            moved = left + (reach / own)[:, :, None] * weights[:, None]
            gains = (moved**2).sum(axis=2) / (room + reach**2 / own)
            rises = (weights**2).sum(axis=1, keepdims=True) / own
            gains[:, kept] = 0
            out, into = np.unravel_index(np.argmax(gains - 1.01 * rises), gains.shape)
            if gains[out, into] <= 1.01 * rises[out, 0] + 1e-3:
                break
            kept = np.append(np.delete(kept, out), into)
        return np.delete(every, kept)

    def delete(
        self, loss: Loss, prices: Floats, keep: float, count: int, most: int, worth: Floats | None
    ) -> Indices:
        """Return what to delete to leave a price of `keep`, and `most` of the first `count`."""
        first = np.empty(0, dtype=np.intp)
        if count > most:
            first = self.deletions(
                loss, np.where(np.arange(len(prices)) < count, 1, 1e-30), None, most + 0.5
            )[0]
        rest = np.delete(np.arange(len(prices)), first)
        if prices[rest].sum() <= keep:
            return first
        worth = None if worth is None else np.delete(worth, first[first < count])
        order = rest[self.without(first).deletions(loss, prices[rest], worth, keep)[0]]
        left = prices[rest].sum() - prices[order].cumsum() + prices[order]
        return np.append(first, order[left > keep])


def rounding(size: int, precise: bool) -> float:
    """Return the share of a diagonal entry that outweighs the rounding error of the sums."""
    return 4e-15 * size if precise else 2e-7 * size**0.5


def newton_system(rows: Rows, loss: Loss, student: Student, near: Student | None) -> RidgeSystem:
    """Sum the least-squares problem of one Newton step from the outputs of a model `near` by."""

    def sums(u: Array, targets: Array, weights: Array) -> Block:
        xp, design = namespace(u), student.design(u.T)
        working = targets = xp.astype(targets.T, xp.float64)
        if not isinstance(loss, SquaredLoss):
            outputs = loss.guess(targets)
            if near is not None:
                own = design if near is student else near.design(u.T)
                outputs = xp.astype(beside(near.weights.T, own) @ own, xp.float64)
            curvature = loss.curvature(outputs)
            working = outputs - loss.residuals(outputs, targets) / curvature
            weights = weights * curvature[0, :]
        # Neighbouring kernels are nearly parallel, so their products need double precision.
        roots = xp.sqrt(xp.astype(weights, xp.float64))
        design = xp.astype(design, xp.float64, copy=False)
        design *= roots
        return design @ design.T, design @ (working * roots).T

    gram, cross = rows.sum(sums)
    return RidgeSystem.of(gram, cross, loss.penalty)


def deviances(rows: Rows, loss: Loss, *students: Student) -> tuple[Floats, float]:
    """Return each student's total deviance of each target, in its unit, and the rows' weight."""

    def sums(u: Array, targets: Array, weights: Array) -> Block:
        xp = namespace(u)
        targets, weights = (xp.astype(own, xp.float64) for own in (targets.T, weights))
        outputs = (xp.astype(student.outputs(u.T), xp.float64) for student in students)
        return xp.stack([loss.deviance(own, targets) @ weights for own in outputs]), xp.sum(weights)

    totals, weight = rows.sum(sums)
    return totals / loss.unit, float(weight)


def penalised(rows: Rows, loss: Loss, *students: Student) -> Floats:
    """Return each student's loss, from one pass."""
    squares = np.array([(own.weights[:-1] ** 2).sum(axis=0) for own in students])
    penalties = loss.penalty * squares @ in_units(loss, squares.shape[1])
    return deviances(rows, loss, *students)[0].sum(axis=1) + penalties


def solve(rows: Rows, loss: Loss, student: Student, most_steps: int = 8) -> Student:
    """Return the student with the weights that Newton's method finds from its own."""
    if isinstance(loss, SquaredLoss):
        return replace(student, weights=newton_system(rows, loss, student, None).solve())
    # Weights from a few rows can run away on others, and a step lowers an exponent by only 1.
    level = replace(student, weights=0 * student.weights)
    least, of_level = penalised(rows, loss, student, level)
    if of_level < least:
        anew = replace(student, weights=newton_system(rows, loss, student, None).solve())
        found = penalised(rows, loss, anew)[0]
        student, least = (anew, found) if found < of_level else (level, of_level)
    for _ in range(most_steps):
        step = newton_system(rows, loss, student, student).solve() - student.weights
        for share in (1, 0.3, 0.1):
            trial = replace(student, weights=student.weights + share * step)
            if (found := penalised(rows, loss, trial)[0]) < least:
                break
        gain, least = least - found, min(least, found)
        student = trial if gain > 0 else student
        if gain < 0.1:  # in units of one row's deviance
            break
    return student
