"""What the regressors have in common once they hold a model."""

from typing import Any

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.callback import CallbackSupportMixin

from skrr.estimators import validation
from skrr.model.arrays import Floats
from skrr.model.record import Model


class KernelRegressor(CallbackSupportMixin, MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A regressor whose `fit` ends by keeping a `Model`."""

    def predict(self, X: Any) -> Floats:
        """Predict the targets, in the shape that `fit` was given them."""
        return validation.predict(self, X)

    def _keep_model(self, model: Model) -> None:
        self.model_, self.n_centers_ = model, model.n_centers
        rmse = model.estimated_rmse
        self.estimated_rmse_ = rmse[0] if model.flat_output else rmse

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")
