"""How the units of one product differ: a mean unit, and a few modes that trims weigh."""

from dataclasses import dataclass

import numpy as np

from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.formula import Formula
from skrr.runtime.numpy_ops import NUMPY
from skrr.runtime.ops import Ops, Value

# A trim counts standard deviations among the units. In fixed point it has this scale and limit.
TRIM_SCALE, LARGEST_TRIM = 2**20, 64.0


@dataclass(frozen=True, eq=False)
class Family:
    """Among units, trims are independent, with mean 0 and variance 1. All is in terms of eta."""

    formula: Formula  # its outputs are the mean unit's for each target, and then the modes
    owners: Indices  # the target of each mode
    spreads: Floats  # each mode's root mean square over the training rows
    noise: Floats  # for each target, the deviation that no trims explain
    logarithmic: tuple[int, ...] = ()  # the targets that keep the model's log link

    def __len__(self) -> int:
        return len(self.owners)

    def predictor(self, values: Value, trims: Value, ops: Ops = NUMPY) -> Value:
        """Return a unit's eta, for rows that hold the formula's `source` columns."""
        return self._trimmed(self.formula.predictor(values, ops), trims, ops)

    def of_unit(self, trims: Floats) -> Formula:
        """Return the formula of one unit's eta, with its trims folded in."""
        return self.formula.mixed(self._trimmed(np.eye(len(self.formula.intercept)), trims, NUMPY))

    def _trimmed(self, outputs: Value, trims: Value, ops: Ops) -> Value:
        count = len(self.noise)
        modes = ops.take(outputs, count + np.arange(len(self)))
        moves = (modes * ops.clip(trims, -LARGEST_TRIM, LARGEST_TRIM)) @ np.eye(count)[self.owners]
        return ops.take(outputs, np.arange(count)) + moves
