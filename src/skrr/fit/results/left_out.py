"""What a small model would have predicted for rows that it had not seen."""

from dataclasses import dataclass, field

import numpy as np

from skrr.data.prepared.examples import Examples
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.formula import Formula
from skrr.runtime.model import Model
from skrr.runtime.numpy_ops import columns_of

_MOST_ROWS = 5000  # which place a 5% quantile to within a third of a point
_LARGEST_EXCESS = 1.5  # over the largest target; more than 1, lest its own error go unseen


@dataclass(frozen=True)
class LeftOut:
    """Rows in an order fixed by their values, and how predictions would move without them.

    Rows that were held out have no shift. A student takes over its teacher's, which is one of
    eta for a regression, and of the probabilities for a classifier.
    """

    examples: Examples
    shift: Floats
    clusters: Indices  # rows with the same number are copies, or of one group
    size: int  # of the model that the shift is for; a smaller one has less freedom to overfit
    _fitted: dict[Formula, Floats] = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        return len(self.examples) < _MOST_ROWS

    def fitted(self, formula: Formula) -> Floats:
        """Return eta with no row left out, which each size is asked for several times."""
        if formula not in self._fitted:
            self._fitted[formula] = formula.of_table(self.examples.X)
        return self._fitted[formula]

    def eta(self, model: Model) -> Floats:
        formula = model.formula
        eta = self.fitted(formula) + self._shift(model)
        if logged := list(formula.logarithmic):
            # The shift is a linear guess, which the exponential could make as large as any.
            largest = _LARGEST_EXCESS * self.examples.y[:, logged].max(axis=0)
            eta[:, logged] = np.minimum(eta[:, logged], np.log(np.maximum(largest, 1e-300)))
        return eta if formula.bounds is None else eta.clip(*formula.bounds)

    def predictions(self, model: Model) -> Floats:
        """Return targets, or a classifier's probabilities."""
        if model.classes is None:
            return model.formula.link(self.eta(model))
        values = columns_of(self.examples.X, model.source)
        probabilities = np.maximum(model.probabilities(values) + self._shift(model), 1e-12)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def _shift(self, model: Model) -> Floats:
        return self.shift * min(1, (model.n_centers + model.n_terms + 1) / (self.size + 1))


def leave_out(
    examples: Examples, shift: Floats, members: Indices, size: int, rng: np.random.Generator
) -> LeftOut:
    """Take a bounded sample of the rows whose shift is not NaN. `members` numbers equal inputs."""
    rows = np.flatnonzero(~np.isnan(shift).any(axis=1))
    rows = rows[np.lexsort((examples.weights[rows], examples.y[rows, 0], members[rows]))]
    if len(rows) > _MOST_ROWS:
        rows = rows[rng.choice(len(rows), _MOST_ROWS, replace=False)]
    clusters = members if examples.groups is None else examples.groups
    numbered = np.unique(clusters[rows], return_inverse=True)[1]
    return LeftOut(examples.take(rows), shift[rows], numbered, size)
