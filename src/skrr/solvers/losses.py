"""The two losses that a small model can be fitted under, behind one interface."""

from dataclasses import dataclass
from typing import Protocol

from skrr.model.arrays import Floats
from skrr.rows import Rows
from skrr.solvers.moving import Basis, design, move
from skrr.solvers.ridge import mean_squared_errors, ridge_system


@dataclass(frozen=True)
class Fitted:
    basis: Basis
    weights: Floats  # the intercept is the last row


class Loss(Protocol):
    """All rows are lifted. Errors are scaled so that one of order 1 matters."""

    @property
    def penalty(self) -> float: ...

    def quadratic(self, rows: Rows, near: Fitted | None) -> Rows:
        """Return rows on which least squares stands in for this loss, near a model."""

    def fit(self, rows: Rows, moving: int, basis: Basis, near: Fitted | None, steps: int) -> Fitted:
        """Move a basis on the first `moving` rows, and find its weights on them all."""

    def errors(self, rows: Rows, model: Fitted) -> Floats:
        """Return the mean loss of each target."""


@dataclass(frozen=True)
class SquaredLoss:
    penalty: float

    def quadratic(self, rows: Rows, near: Fitted | None) -> Rows:
        return rows

    def fit(self, rows: Rows, moving: int, basis: Basis, near: Fitted | None, steps: int) -> Fitted:
        basis = move(rows.head(moving), basis, self.penalty, steps)
        return Fitted(basis, ridge_system(design(rows, basis), self.penalty).solve())

    def errors(self, rows: Rows, model: Fitted) -> Floats:
        return mean_squared_errors(design(rows, model.basis), model.weights)
