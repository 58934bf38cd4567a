"""`backward_deletion`: check a design matrix, and delete its columns."""

from numbers import Real
from typing import Any

import numpy as np

from skrr.papers.deletion.path import CentredRidge, DeletionPath
from skrr.runtime.inputs import as_floats, column_names, require_finite, to_numpy

MOST_COLUMNS = 10_000


def backward_deletion(Z: Any, y: Any, alpha: float) -> DeletionPath:
    """Delete the columns of Z one by one, each time the one that raises the ridge loss least.

    The loss is |Z w + b - y|^2 + alpha |w|^2. The intercept b is neither penalised nor deleted,
    so Z needs no column of ones.

    Parameters
    ----------
    Z : array or data frame of shape (n_rows, n_columns)
        Finite numbers, in at most 10,000 columns.
    y : array of shape (n_rows,) or (n_rows, n_targets)
    alpha : float
        The penalty. With 0 this is backward elimination in least squares, and the columns must be
        linearly independent.

    Returns
    -------
    DeletionPath
        The order of deletion, and the model and the errors of every size.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> path = backward_deletion(*load_diabetes(return_X_y=True), alpha=0)
    >>> path.support(2)
    array([2, 8])
    """
    if not isinstance(alpha, Real) or not 0 <= float(alpha) < np.inf:
        raise ValueError(f"alpha must be a finite number, at least 0, not {alpha!r}")
    design, targets = to_numpy(Z), to_numpy(y)
    if design.ndim != 2 or len(design) < 2 or not design.shape[1]:
        raise ValueError(
            f"Z must be a dense matrix of at least 2 rows, not of shape {design.shape}"
        )
    if design.shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"Z has {design.shape[1]:,} columns; time is cubic in them, "
            f"and the limit is {MOST_COLUMNS:,}"
        )
    if targets.ndim not in (1, 2) or len(targets) != len(design) or not targets.size:
        raise ValueError(f"Z has {len(design)} rows but y has shape {targets.shape}")
    checked = []
    for given, values, what in (
        (Z, design, "column"),
        (y, targets.reshape(len(design), -1), "target"),
    ):
        labels = column_names(given) or range(values.shape[1])
        checked.append(as_floats(values, labels))
        require_finite(checked[-1], labels, what)
    problem = CentredRidge(checked[0], checked[1], np.ones(len(design)), float(alpha))
    return DeletionPath(problem, targets.ndim == 1)
