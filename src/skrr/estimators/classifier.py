"""The default classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.callback import with_callbacks
from sklearn.utils import Bunch

from skrr.estimators import validation
from skrr.estimators.base import SelfTuned
from skrr.estimators.labels import read_classes, weigh_classes
from skrr.estimators.progress import Progress
from skrr.estimators.threads import one_blas_thread
from skrr.model.arrays import Floats
from skrr.model.record import Model
from skrr.solvers.classification import fit_classification


class SparseKernelClassifier(ClassifierMixin, SelfTuned):
    """The smallest Gaussian kernel model that tells classes apart well, with nothing to tune.

    All classes share the centres, and a softmax gives calibrated probabilities.

    Parameters
    ----------
    max_centers : int, default=None
        The most centres that the model may have. The fit takes fewer if they do as well.
        None allows one for every six rows, from 32 up to 512.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows, and so tilts the probabilities toward it.
    random_state : int, RandomState instance or None, default=0
        The same value gives the same model.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.
    model_ : skrr.Model
        The fitted model, which predicts with NumPy alone.
    n_centers_ : int
        The number of centres. With none, the probabilities are the classes' shares.
    estimated_error_, estimated_log_loss_ : float
        The share of wrong predictions, and the log loss, to expect on new rows.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the effect on the probabilities; exactly 0 if it is not used.
    path_ : Bunch
        `n_centers`, the sizes that were fitted, with the `error`, `log_loss` and `model` of each.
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
        self, max_centers: int | None = None, *, class_weight: Any = None, random_state: Any = 0
    ) -> None:
        self.max_centers = max_centers
        self.class_weight = class_weight
        self.random_state = random_state

    @with_callbacks
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to labels of any kind. Rows with equal `groups` are taken not to be independent."""
        rng = self._check_parameters()
        classes, codes = read_classes(y)
        table = validation.check_training(self, X, codes, sample_weight, groups)
        table = table.reweighted(weigh_classes(self.class_weight, classes, table.examples))
        table = replace(table, target_names=validation.target_names(y))
        self._keep_marginals(table.examples.X, table.schema)
        table = table.expanded(classes=True)

        progress = Progress(self, X, y)
        with one_blas_thread():
            fit = fit_classification(
                table.examples, classes, self.max_centers, rng, progress.proceed
            )
        fit = fit.map(table.label)
        self._keep_model(fit.model)
        self.path_ = Bunch(
            n_centers=np.array([model.n_centers for model in fit.path]),
            error=np.array([model.estimated_error for model in fit.path]),
            log_loss=np.array([model.estimated_log_loss for model in fit.path]),
            model=fit.path,
        )
        self.left_out_ = Bunch(
            actual=classes[fit.actual[:, 0].astype(np.intp)],
            probabilities=fit.left_out,
        )
        progress.finish()
        return self

    def predict(self, X: Any) -> Any:
        """Return each row's likeliest class."""
        X = validation.check_rows(self, X)
        return self.model_.predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each of `classes_`."""
        X = validation.check_rows(self, X)
        return self.model_.predict_proba(X)

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`, which is always finite."""
        return np.log(self.predict_proba(X))

    def decision_function(self, X: Any) -> Floats:
        """Return each class's logit; for two classes, the log odds of the second."""
        X = validation.check_rows(self, X)
        return self.model_.decision_function(X)

    def _keep_model(self, model: Model) -> None:
        super()._keep_model(model)
        self.classes_, self.estimated_error_ = model.classes, model.estimated_error
        self.estimated_log_loss_ = model.estimated_log_loss
