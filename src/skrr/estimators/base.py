"""What the estimators have in common."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, clone
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from skrr.estimators import validation
from skrr.model.arrays import Floats
from skrr.model.record import Model


class KernelEstimator(CallbackSupportMixin, BaseEstimator):
    """An estimator whose `fit` ends by keeping a `Model`."""

    def _keep_model(self, model: Model) -> None:
        self.model_, self.n_centers_ = model, model.n_centers
        if model.importances is not None:
            self.feature_importances_ = model.importances

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")


class KernelRegressor(MultiOutputMixin, RegressorMixin, KernelEstimator):
    def predict(self, X: Any) -> Floats:
        """Predict the targets, in the shape that `fit` was given them."""
        X = validation.check_rows(self, X)
        return self.model_.predict(X)

    def _keep_model(self, model: Model) -> None:
        super()._keep_model(model)
        rmse = np.asarray(model.estimated_rmse)
        self.estimated_rmse_ = rmse[0] if model.flat_output else rmse


class SelfTuned(KernelEstimator):
    """An estimator that searches for its own size, and keeps the sizes that it tried."""

    max_centers: int | None
    random_state: Any
    path_: Any

    def with_centers(self, n_centers: int) -> Self:
        """Return a fitted copy that holds another size from `path_`, without fitting again."""
        check_is_fitted(self)
        sizes = self.path_.n_centers.tolist()
        if n_centers not in sizes:
            raise ValueError(f"the path has models of {sizes} centres, and none of {n_centers!r}")
        other = clone(self)
        vars(other).update({name: value for name, value in vars(self).items() if name[-1] == "_"})
        if n_centers != self.n_centers_:
            vars(other).pop("left_out_", None)  # these describe this size alone
            vars(other).pop("agreement_", None)
        other._keep_model(self.path_.model[sizes.index(n_centers)])
        return other

    def _check_parameters(self) -> np.random.Generator:
        if self.max_centers is not None:
            check_scalar(self.max_centers, "max_centers", Integral, min_val=0)
        return validation.generator(self.random_state)
