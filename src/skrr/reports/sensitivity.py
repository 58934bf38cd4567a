"""Sobol indices of a model, by quasi-Monte Carlo."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import qmc

from skrr.runtime.arrays import Floats, rms
from skrr.runtime.batches import map_rows
from skrr.runtime.bounds import read_bounds
from skrr.runtime.model import model_of

_POINTS = 2**15  # which give an index of a smooth model to about 0.001


@dataclass(frozen=True)
class SobolIndices:
    """What `sobol_indices` returns: shares of the variance of a model's predictions.

    Attributes
    ----------
    first : ndarray of shape (n_columns,) or (n_columns, n_outputs)
        The share that each column explains alone. These sum to at most 1.
    total : ndarray of the same shape
        The share that it takes part in, interactions included. These sum to at least 1.

    Examples
    --------
    >>> import numpy as np, skrr
    >>> X = np.random.default_rng(0).uniform(-1, 1, (100, 2))
    >>> product = skrr.SparseKernelRidge().fit(X, X[:, 0] * X[:, 1])
    >>> indices = skrr.sobol_indices(product)
    >>> indices.first.round(1), indices.total.round(1)
    (array([0., 0.]), array([1., 1.]))
    """

    first: Floats
    total: Floats


def sobol_indices(model: Any, bounds: Any = None) -> SobolIndices:
    """Share the variance of a model's predictions among independent, uniform inputs.

    Parameters
    ----------
    model : fitted estimator or Model
        Of a classifier, the logits are taken.
    bounds : array of shape (n_columns, 2), dict or None, default=None
        The low and high end of every column, or of some by name or position. The others range
        as in training. Categories are all equally likely.

    Returns
    -------
    SobolIndices
        `first` and `total`, which are not normalised. An unused column has 0.

    Examples
    --------
    >>> import numpy as np, skrr
    >>> X = np.random.default_rng(0).uniform(0, 1, (100, 2))
    >>> model = skrr.SparseKernelRidge().fit(X, X[:, 0] + 2 * X[:, 1])
    >>> skrr.sobol_indices(model, [(0, 1), (0, 1)]).first.round(1)
    array([0.2, 0.8])
    """
    model = model_of(model)
    used, owners = np.unique(model.source, return_inverse=True)
    box = read_bounds(bounds, model.column_names, model.n_columns, model.schema)[used]
    for at in np.flatnonzero(np.isnan(box[:, 0])).tolist():
        levels = model.schema.categories.get(used[at])
        box[at] = model.require_ranges()[used[at]] if levels is None else (0, len(levels))
    unit = qmc.Sobol(2 * max(len(used), 1), rng=0).random(_POINTS)
    A, B = (box[:, 0] + half[:, : len(used)] * np.ptp(box, axis=1) for half in np.hsplit(unit, 2))
    is_category = np.isin(used, list(model.schema.categories))
    A, B = (np.where(is_category, np.floor(each), each)[:, owners] for each in (A, B))

    def outputs(values: Floats) -> Floats:
        return map_rows(model.formula.outputs, values, model.row_cost)

    at_a, at_b = outputs(A), outputs(B)
    both = np.vstack([at_a, at_b])
    middle = both.mean(axis=0)
    spread = rms(both - middle)
    spread[np.ptp(both, axis=0) == 0] = np.inf
    first, total = np.zeros((2, model.n_columns, both.shape[1]))
    for at, column in enumerate(used):
        change = (outputs(np.where(owners == at, B, A)) - at_a) / spread
        first[column] = np.mean((at_b - middle) / spread * change, axis=0)  # Saltelli's estimate
        total[column] = np.mean(change**2, axis=0) / 2  # Jansen's
    first = np.clip(first, 0, total)
    return SobolIndices(model.shaped(first), model.shaped(total))
