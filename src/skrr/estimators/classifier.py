"""The default classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Bunch

from skrr.estimators.self_tuned import SelfTuned
from skrr.fit.writing import Fit
from skrr.runtime.arrays import Floats
from skrr.runtime.model import Model


class SparseKernelClassifier(ClassifierMixin, SelfTuned):
    """The smallest model that tells classes apart well, with nothing to tune.

    All classes share the centres and terms, and a softmax gives calibrated probabilities.

    Parameters
    ----------
    max_centers : int, default=None
        The most centres that the model may have. The fit takes fewer if they do as well.
        None allows one for every six rows, from 32 up to 512.
    max_bytes : int, default=None
        The most that `n_bytes_` may be. The fit takes fewer if they do as well.
    periodic : dict, default=None
        The period of each column that wraps, by name or position, such as `{"angle": 360}`. A
        date needs none: its hour, weekday and season are tried anyway.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows, and so tilts the probabilities toward it.
    random_state : int, RandomState instance or None, default=0
        The same value gives the same model.
    device : str, default="cpu"
        "cuda" runs the passes over many rows on a GPU, through PyTorch or CuPy.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.
    model_ : skrr.Model
        The fitted model, which predicts with NumPy alone.
    n_centers_, n_terms_ : int
        The numbers of centres and of polynomial terms. With neither, the probabilities are the
        classes' shares.
    n_bytes_ : int
        4 bytes for each number that `predict` reads.
    typos_ : ndarray of int
        The training rows that were set aside, for a slip or a logger's code in a column.
    estimated_error_, estimated_log_loss_ : float
        The share of wrong predictions, and the log loss, to expect on new rows.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the effect on the probabilities; exactly 0 if it is not used.
    path_ : Bunch
        `n_bytes`, `n_centers` and `n_terms` of the sizes that were fitted, with the `error`,
        `log_loss` and `model` of each.
    left_out_ : Bunch
        The `actual` class of some training rows, and their `probabilities` had they been unseen.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> SparseKernelClassifier().fit(X, y).predict_proba(X[:2]).shape
    (2, 3)
    """

    def __init__(
        self,
        max_centers: int | None = None,
        *,
        max_bytes: int | None = None,
        periodic: Any = None,
        class_weight: Any = None,
        random_state: Any = 0,
        device: str = "cpu",
    ) -> None:
        self.max_centers = max_centers
        self.max_bytes = max_bytes
        self.periodic = periodic
        self.class_weight = class_weight
        self.random_state = random_state
        self.device = device

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to labels of any kind. Rows with equal `groups` are taken not to be independent."""
        return self._fit(X, y, sample_weight, groups)

    def predict(self, X: Any) -> Any:
        """Return each row's likeliest class."""
        return self._apply("predict", X)

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each of `classes_`."""
        return self._apply("predict_proba", X)

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`, which is always finite."""
        return np.log(self.predict_proba(X))

    def decision_function(self, X: Any) -> Floats:
        """Return each class's logit; for two classes, the log odds of the second."""
        return self._apply("decision_function", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows whose class is predicted."""
        return self._score(accuracy_score, X, y, sample_weight)

    def _keep(self, fit: Fit) -> None:
        error, log_loss = np.array(
            [(own.estimated_error, own.estimated_log_loss) for own in fit.path]
        ).T
        self._keep_path(fit.model, fit.path, error=error, log_loss=log_loss)
        self.left_out_ = Bunch(
            actual=fit.model.classes[fit.actual[:, 0].astype(np.intp)],
            probabilities=fit.left_out,
        )

    def _keep_model(self, model: Model) -> None:
        super()._keep_model(model)
        self.classes_, self.estimated_error_ = model.classes, model.estimated_error
        self.estimated_log_loss_ = model.estimated_log_loss
