"""What a small model would have predicted for rows that it had not seen."""

from dataclasses import dataclass

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.model import Model

_MOST_ROWS = 5000


@dataclass(frozen=True)
class LeftOut:
    """Rows in an order fixed by their values, and how predictions would move without them.

    Rows that were held out have no shift. A model that imitates a dense one takes over the
    teacher's shift.
    """

    examples: Examples
    shift: Floats
    clusters: Indices  # rows with the same number are copies, or of one group
    size: int  # of the model that the shift is for; a smaller one has less freedom to overfit

    def predictions(self, model: Model) -> Floats:
        """Return targets, or a classifier's probabilities."""
        shift = self.shift * min(1, (model.n_centers + 1) / (self.size + 1))
        values = self.examples.X[:, model.source].astype(np.float64)
        if model.classes is None:
            return model.formula.outputs(values) + shift
        probabilities = np.maximum(model.probabilities(values) + shift, 1e-12)
        return probabilities / probabilities.sum(axis=1, keepdims=True)


def leave_out(
    examples: Examples, shift: Floats, members: Indices, size: int, rng: np.random.Generator
) -> LeftOut:
    """Take a bounded sample of the rows whose shift is not NaN. `members` numbers equal inputs."""
    rows = np.flatnonzero(~np.isnan(shift[:, 0]))
    rows = rows[np.lexsort((examples.weights[rows], examples.y[rows, 0], members[rows]))]
    if len(rows) > _MOST_ROWS:
        rows = rows[rng.choice(len(rows), _MOST_ROWS, replace=False)]
    clusters = members if examples.groups is None else examples.groups
    return LeftOut(
        examples.take(rows), shift[rows], np.unique(clusters[rows], return_inverse=True)[1], size
    )


def held_out_shift(members: Indices, checked: Indices, width: int) -> Floats:
    """Return 0 for the given rows that became checking rows, and NaN for the rest."""
    return np.where(np.isin(members, checked), 0, np.nan)[:, None] * np.ones(width)
