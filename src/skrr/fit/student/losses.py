"""What the search for a size needs from a loss, and the squared one."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from skrr.data.rows.blocks import Rows
from skrr.data.rows.memory import MemoryRows
from skrr.fit.student.basis import Basis, Fitted
from skrr.fit.student.moving import design, move
from skrr.fit.student.ridge import mean_squared_errors, ridge_system
from skrr.runtime.arrays import Floats


class Loss(Protocol):
    """All rows are lifted. Errors are scaled so that one of order 1 matters."""

    @property
    def penalty(self) -> float: ...

    def quadratic(self, rows: MemoryRows, near: Fitted | None) -> MemoryRows:
        """Return rows on which least squares stands in for this loss, near a model."""

    def fit(
        self, rows: MemoryRows, moving: int, basis: Basis, near: Fitted | None, steps: int
    ) -> Fitted:
        """Move a basis on the first `moving` rows, and find its weights on them all."""

    def guided(self, rows: Rows, guide: Rows, model: Fitted, steps: int) -> Fitted:
        """Move a model toward the best one for the `guide`, by steps on a sample of it."""

    def settle(self, rows: Rows, model: Fitted) -> tuple[Fitted, float]:
        """Return the best weights that one pass can find, and their penalised loss."""

    def errors(self, rows: Rows, model: Fitted) -> Floats:
        """Return the mean loss of each target."""


@dataclass(frozen=True)
class SquaredLoss:
    penalty: float

    def quadratic(self, rows: MemoryRows, near: Fitted | None) -> MemoryRows:
        return rows

    def fit(
        self, rows: MemoryRows, moving: int, basis: Basis, near: Fitted | None, steps: int
    ) -> Fitted:
        basis = move(rows.head(moving, len(basis)), basis, self.penalty, steps)
        return self.settle(rows, Fitted(basis, np.empty(0)))[0]

    def guided(self, rows: Rows, guide: Rows, model: Fitted, steps: int) -> Fitted:
        return Fitted(move(rows, model.basis, self.penalty, steps, guide), model.weights)

    def settle(self, rows: Rows, model: Fitted) -> tuple[Fitted, float]:
        system = ridge_system(design(rows, model.basis), self.penalty)
        weights = system.solve()
        return Fitted(model.basis, weights), system.loss(weights)

    def errors(self, rows: Rows, model: Fitted) -> Floats:
        return mean_squared_errors(design(rows, model.basis), model.weights)
