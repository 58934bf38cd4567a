"""The default regressor."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.callback import with_callbacks
from sklearn.utils import Bunch, check_scalar

from skrr.estimators import validation
from skrr.estimators.progress import Progress
from skrr.estimators.regressor import KernelRegressor
from skrr.estimators.threads import one_blas_thread
from skrr.solvers.assembly import Fit
from skrr.solvers.regression import fit_regression


class SparseKernelRidge(KernelRegressor):
    """The smallest Gaussian kernel model that predicts a table well, with nothing to tune.

    The fit finds a width for each column, the penalty, and the number and places of the centres.
    Neither columns nor targets need scaling.

    Parameters
    ----------
    max_centers : int, default=None
        The most centres that the model may have. The fit takes fewer if they do as well.
        None allows 256.
    random_state : int, RandomState instance or None, default=0
        The same value gives the same model.

    Attributes
    ----------
    model_ : skrr.Model
        The fitted model, which predicts with NumPy alone.
    n_centers_ : int
        The number of centres. With none, the model predicts the mean.
    estimated_rmse_ : float, or ndarray of shape (n_targets,)
        The root mean squared error to expect on new rows.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the predictions' variance, interactions included. They sum to 1,
        unless the model has no centres. A column that the model does not use has exactly 0.
    path_ : Bunch
        `n_centers`, the sizes that were fitted, and `rmse`, the estimated error of each (the root
        of the mean square over the targets).
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set when the columns of X have names that are all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> SparseKernelRidge().fit(X, y).predict(X[:3]).shape
    (3,)
    """

    def __init__(self, max_centers: int | None = None, random_state: Any = 0) -> None:
        self.max_centers = max_centers
        self.random_state = random_state

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one or several targets. Weights are relative, and 0 leaves a row out."""
        rng = self._check_parameters()
        table = validation.check_training(self, X, y, sample_weight)

        progress = Progress(self, X, y)
        with one_blas_thread():
            fit = fit_regression(
                table.X, table.y, table.weights, self.max_centers, rng, progress.proceed
            )
        self._keep(replace(fit, model=table.label(fit.model)))
        progress.finish()
        return self

    def _check_parameters(self) -> np.random.Generator:
        if self.max_centers is not None:
            check_scalar(self.max_centers, "max_centers", Integral, min_val=0)
        return validation.generator(self.random_state)

    def _keep(self, fit: Fit) -> None:
        self._keep_model(fit.model)
        self.feature_importances_ = fit.model.importances
        rmse = np.hypot.reduce(fit.errors, axis=1) / np.sqrt(fit.errors.shape[1])
        self.path_ = Bunch(n_centers=fit.sizes, rmse=rmse)
