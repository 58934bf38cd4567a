"""The default regressor."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Bunch

from skrr.estimators.base import KernelRegressor
from skrr.estimators.self_tuned import SelfTuned
from skrr.fit.writing import Fit
from skrr.runtime.arrays import Floats, rms
from skrr.runtime.model import Model


class SparseKernelRidge(KernelRegressor, SelfTuned):
    """The smallest model that predicts a table well, with nothing to tune.

    It is a sum of polynomial terms and Gaussian centres. The fit finds which of them it needs, a
    warp and a width for each column, and a log link where a positive target calls for one.
    Neither columns nor targets need scaling.

    Parameters
    ----------
    max_centers : int, default=None
        The most centres that the model may have. The fit takes fewer if they do as well.
        None allows 256.
    random_state : int, RandomState instance or None, default=0
        The same value gives the same model.
    max_bytes : int, default=None
        The most that `n_bytes_` may be. The fit takes fewer if they do as well.
    max_error : float, or array of shape (n_targets,), default=None
        Take the smallest model whose largest error on rows left out is within this. If there is
        none, `fit` raises a ValueError that says what can be reached.
    monotonic_cst : array of shape (n_features,), or dict, default=None
        For each column, 1 if predictions must rise with it, -1 if they must fall, or 0. A dict
        gives some columns, by name or position. It holds all over the training ranges.
    periodic : dict, default=None
        The period of each column that wraps, by name or position, such as `{"angle": 360}`. A
        date needs none: its hour, weekday and season are tried anyway.
    device : str, default="cpu"
        "cuda" runs the passes over many rows on a GPU, through PyTorch or CuPy.

    Attributes
    ----------
    model_ : skrr.Model
        The fitted model, which predicts with NumPy alone.
    n_centers_, n_terms_ : int
        The numbers of centres and of polynomial terms. With neither, the model is the mean.
    n_bytes_ : int
        4 bytes for each number that `predict` reads.
    typos_ : ndarray of int
        The training rows that were set aside, for a slip or a logger's code.
    estimated_rmse_ : float, or ndarray of shape (n_targets,)
        The root mean squared error to expect on new rows.
    largest_error_ : float, or ndarray of shape (n_targets,)
        The largest error on the rows in `left_out_`.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the predictions' variance, interactions included. They sum to 1,
        unless the model is the mean. A column that the model does not use has exactly 0.
    path_ : Bunch
        `n_bytes`, `n_centers` and `n_terms` of the sizes that were fitted, with the estimated
        `rmse` (the root of the mean square over the targets) and the `model` of each.
    left_out_ : Bunch
        The `actual` targets of some training rows, what would be `predicted` without them, and
        their relative `noise` level.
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

    def __init__(
        self,
        max_centers: int | None = None,
        random_state: Any = 0,
        *,
        max_bytes: int | None = None,
        max_error: Any = None,
        monotonic_cst: Any = None,
        periodic: Any = None,
        device: str = "cpu",
    ) -> None:
        self.max_centers = max_centers
        self.random_state = random_state
        self.max_bytes = max_bytes
        self.max_error = max_error
        self.monotonic_cst = monotonic_cst
        self.periodic = periodic
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to one or several targets. Weights are relative, and 0 leaves a row out.

        Rows with equal `groups` are taken not to be independent. The tuning, the error estimate
        and the intervals are then for rows of a new group. The model also learns how groups differ,
        for `skrr.recalibrate`.
        """
        return self._fit(X, y, sample_weight, groups)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Return bounds that hold this share of new targets, on a last axis of length 2."""
        return self._apply("predict_interval", X, coverage=coverage)

    def _keep(self, fit: Fit) -> None:
        self._keep_path(fit.model, fit.path)
        targets = 0 if fit.model.flat_output else slice(None)
        self.left_out_ = Bunch(actual=fit.actual[:, targets], predicted=fit.left_out[:, targets])
        self.largest_error_ = fit.largest_errors[targets]
        if fit.noise is not None:
            self.left_out_.noise = fit.noise[:, targets]

    def _keep_path(self, model: Model, path: list[Model], **errors: Any) -> None:
        super()._keep_path(model, path, rmse=np.array([rms(own.estimated_rmse) for own in path]))
