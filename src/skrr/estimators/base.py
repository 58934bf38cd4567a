"""What the estimators have in common."""

from copy import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from skrr.estimators import validation
from skrr.estimators.columns import describe_columns
from skrr.model.arrays import Floats
from skrr.model.record import Model
from skrr.model.schema import Schema


class KernelEstimator(CallbackSupportMixin, BaseEstimator):
    """An estimator whose `fit` ends by keeping a `Model`."""

    def _keep_model(self, model: Model) -> None:
        self.model_, self.n_centers_ = model, model.n_centers
        if model.importances is not None:
            self.feature_importances_ = model.importances

    def _keep_marginals(self, numbers: Floats, schema: Schema) -> None:
        """Keep each column's low, typical and high value, along which a report draws effects."""
        self._marginals = describe_columns(numbers, schema)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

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
        other = copy(self)
        if n_centers != self.n_centers_:
            for name in {"left_out_", "agreement_"} & set(vars(self)):
                delattr(other, name)  # these describe this size alone
        other._keep_model(self.path_.model[sizes.index(n_centers)])
        return other

    def _check_parameters(self) -> np.random.Generator:
        if self.max_centers is not None:
            check_scalar(self.max_centers, "max_centers", Integral, min_val=0)
        return validation.generator(self.random_state)
