"""The 2006 paper's estimator."""

from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.callback import with_callbacks
from sklearn.utils import Tags, check_array

from skrr.data.rows.engine import computing
from skrr.estimators import validation
from skrr.estimators.base import KernelRegressor
from skrr.estimators.progress import Progress
from skrr.fit.published import fit_scaled
from skrr.runtime.arrays import Floats
from skrr.runtime.inputs import require_finite
from skrr.runtime.kernels import Kernel
from skrr.training.table import Training, check_training

MOST_ROWS = 5000  # time is cubic in them, for each width


class BackwardDeletionRidge(KernelRegressor):
    """Sparse kernel ridge regression by backward deletion (Wang, Bo and Jiao, 2006).

    Each training row gives one kernel column, ridge regression fits them, and deletion removes
    most. The kernel need be neither positive definite nor symmetric. Inputs and targets are
    scaled to [-1, 1] inside. Time is cubic in the rows, of which there may be 5,000.

    Parameters
    ----------
    kernel : str or callable, default="gaussian"
        "gaussian", "laplacian", "matern", "polynomial", "sigmoid", "multiquadric", "thin_plate"
        or "precomputed". A callable gets two matrices of scaled rows, and returns the kernel's
        value for each pair. With "precomputed", X holds similarities to the training rows.
    sigma : float, sequence of float or None, default=None
        The width on the scaled inputs, or a grid to choose it from. None makes a grid from the
        data, except that a callable is then used as it is.
    alpha : float, sequence of float or None, default=None
        The ridge penalty, or a grid to choose it from. None is a grid from 1e-8 to 1e3.
    epsilon : float, default=0.01
        The share by which deletion may worsen the loss. 0 deletes nothing.
    degree : int, default=3
        Of the polynomial kernel.
    coef0 : float, default=1.0
        The constant in the polynomial and sigmoid kernels.
    nu : {0.5, 1.5, 2.5}, default=2.5
        The smoothness of the Matern kernel.

    Attributes
    ----------
    model_ : skrr.Model
    support_ : ndarray of int
        The training rows kept as centres, in increasing order.
    n_centers_ : int
    sigma_, alpha_ : float
        The width and the penalty of the final model.
    estimated_rmse_ : float, or ndarray of shape (n_targets,)
        From the dense model's leave-one-out error and the loss that deletion added.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(-3, 3, 100)[:, None]
    >>> model = BackwardDeletionRidge().fit(x, np.sin(x[:, 0]))
    >>> model.predict([[1.0]]).round(2)
    array([0.84])
    """

    def __init__(
        self,
        kernel: Any = "gaussian",
        sigma: Any = None,
        alpha: Any = None,
        epsilon: float = 0.01,
        *,
        degree: int = 3,
        coef0: float = 1.0,
        nu: float = 2.5,
    ) -> None:
        self.kernel = kernel
        self.sigma = sigma
        self.alpha = alpha
        self.epsilon = epsilon
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one or several targets. Weights are relative, and 0 leaves a row out."""
        kernel = self._kernel()
        sigmas, alphas = _grid(self.sigma, "sigma"), _grid(self.alpha, "alpha")
        if not isinstance(self.epsilon, Real) or not float(self.epsilon) >= 0:
            raise ValueError(f"epsilon must be a number, at least 0, not {self.epsilon!r}")
        table = check_training(X, y, sample_weight)
        validation.keep_columns(self, X)
        if len(table.examples.X) > MOST_ROWS:
            raise ValueError(
                f"BackwardDeletionRidge takes time cubic in the rows, and at most {MOST_ROWS:,} "
                f"of them, not {len(table.rows):,}; use skrr.SparseKernelRidge, which has no limit"
            )
        self._keep_marginals(table.examples.X)
        if not self._precomputed:
            table = table.expanded()
        inputs = self._similarities(table) if self._precomputed else table.examples.X

        progress = Progress(self, X, y)
        with computing():
            fit = fit_scaled(
                replace(table.examples, X=inputs),
                kernel,
                sigmas,
                alphas,
                self.epsilon,
                progress.proceed,
            )
        model = table.label(fit.model)
        if self._precomputed:  # the columns of rows with no weight are back at prediction
            encoding = replace(model.formula.encoding, source=table.rows[model.source])
            formula = replace(model.formula, encoding=encoding)
            model = replace(
                model, formula=formula, n_columns=table.examples.X.shape[1], ranges=None
            )
        self._keep_model(model)
        self.support_ = table.rows[fit.support]
        self.sigma_, self.alpha_ = fit.sigma, fit.alpha
        progress.finish()
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the targets, in the shape that `fit` was given them. There are no deviations."""
        if self._precomputed:  # no value can stand in for a missing similarity
            check_array(validation.check_rows(self, X), input_name="X")
        return super().predict(X, return_std)

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _kernel(self) -> Kernel:
        if callable(self.kernel) or self._precomputed:
            return Kernel(self.kernel)
        return Kernel.named(
            self.kernel, {"degree": self.degree, "coef0": self.coef0, "nu": self.nu}
        )

    def _similarities(self, table: Training) -> Floats:
        if self.sigma is not None:
            raise ValueError("sigma has no meaning for precomputed similarities; leave it None")
        if table.examples.X.shape[1] != table.n_given:
            raise ValueError(
                "precomputed similarities must be a square matrix, with a column for each "
                f"training row, not of shape {(table.n_given, table.examples.X.shape[1])}"
            )
        require_finite(table.examples.X, range(table.n_given), "column")
        return table.examples.X[:, table.rows]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        tags.input_tags.allow_nan = not self._precomputed
        return tags


def _grid(given: Any, name: str) -> Floats | None:
    if given is None:
        return None
    values = np.asarray(given)
    is_list = values.dtype.kind in "fiu" and values.ndim <= 1 and values.size
    if not (is_list and ((values > 0) & np.isfinite(values)).all()):
        raise ValueError(f"{name} must be None, a positive number or a list of them, not {given!r}")
    return np.unique(values.astype(np.float64))
