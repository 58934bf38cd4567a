"""`separability`: check the arguments, and measure the classes."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from skrr.data.rows.engine import computing
from skrr.papers.separability.scatter import Separability, best_gamma, measure
from skrr.runtime.arrays import Floats
from skrr.runtime.inputs import column_names, require_finite, unmasked
from skrr.runtime.kernels import Kernel
from skrr.training.checks import require_numeric_columns
from skrr.training.labels import number_classes

_KERNELS = ("gaussian", "laplacian", "matern")


def separability(
    X: Any, y: Any, gamma: Any = None, *, kernel: Any = "gaussian", nu: float = 2.5
) -> Separability:
    """Measure how far apart classes lie in a kernel's feature space (Wang, 2008).

    Parameters
    ----------
    X : array or data frame of shape (n_rows, n_columns)
        Finite numbers, which are not scaled.
    y : array of shape (n_rows,)
        The classes.
    gamma : float, array of shape (n_columns,) or None, default=None
        The Gaussian kernel is exp(-sum of gamma_j (x_j - x'_j)^2). None finds the shared value
        that maximises the criterion without its diagonal, which is a good `gamma` for an SVC.
    kernel : "gaussian", "laplacian", "matern" or callable, default="gaussian"
        The Laplacian is exp(-sum of gamma_j |x_j - x'_j|). The other two act on columns
        multiplied by the root of gamma. A callable takes two matrices of rows, and must be a
        positive semi-definite kernel that gives 1 for a row with itself.
    nu : {0.5, 1.5, 2.5}, default=2.5
        The smoothness of the Matern kernel.

    Returns
    -------
    Separability
        The traces of the scatter matrices, and the paper's bounds.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.svm import SVC
    >>> X, y = make_moons(200, noise=0.2, random_state=0)
    >>> SVC(gamma=separability(X, y).gamma).fit(X, y).score(X, y) > 0.9
    True
    """
    require_numeric_columns(X)
    rows = check_array(unmasked(X), dtype=np.float64, ensure_all_finite=False, input_name="X")
    require_finite(rows, column_names(X) or range(rows.shape[1]), "column")
    labels = number_classes(y)
    if len(labels) != len(rows):
        raise ValueError(f"X has {len(rows)} rows but y has {len(labels)}")
    if callable(kernel):
        function = Kernel(kernel)
    elif kernel in _KERNELS:
        # These depend on differences only, and centred rows keep more of their digits.
        function, rows = Kernel.named(kernel, {"nu": nu}), rows - np.median(rows, axis=0)
    else:
        raise ValueError(
            f"kernel must be a callable or one of {', '.join(_KERNELS)}, not {kernel!r}"
        )
    power = 1.0 if kernel == "laplacian" else 0.5

    def weighted(first: Floats, second: Floats, weights: Floats) -> Floats:
        tile = function(first * weights**power, second * weights**power)
        is_users_diagonal = callable(kernel) and np.shares_memory(first, second)
        if is_users_diagonal and not np.allclose(tile.diagonal(), 1):
            raise ValueError("the kernel must give 1 for a row with itself")
        return tile

    if gamma is None and labels.max() + 1 == len(labels):
        raise ValueError("every class has only one row, so no gamma is better than another")
    # The user's own kernel may not be safe on several threads.
    with nullcontext() if callable(kernel) else computing():
        if gamma is None:
            distance = float(np.sum((2 * rows.var(axis=0)) ** (0.5 / power)))
            gamma = best_gamma(rows, labels, weighted, 1 / distance if distance else 1.0)
        return measure(rows, labels, _check_gamma(gamma, rows.shape[1]), weighted)


def _check_gamma(gamma: Any, width: int) -> float | Floats:
    values = np.asarray(gamma)
    numeric = values.dtype.kind in "fiu" and values.shape in ((), (width,))
    if not numeric or not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"gamma must be None, or 1 or {width} finite numbers, none negative")
    return values.astype(np.float64) if values.ndim else float(values)
