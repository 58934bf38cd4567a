"""What the estimators have in common."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.callback import CallbackSupportMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from skrr.estimators import validation
from skrr.runtime.arrays import Floats
from skrr.runtime.model import Model
from skrr.training.large import is_dask

_SAMPLE_ROWS, _SAMPLE_CELLS = 500, 10**6  # enough for a plot, and little beside the table


class KernelEstimator(CallbackSupportMixin, BaseEstimator):
    """An estimator whose `fit` ends by keeping a `Model`."""

    def in_range(self, X: Any) -> Any:
        """Tell for each row whether training has covered its values, categories and gaps."""
        return self._apply("in_range", X)

    def gradient(self, X: Any) -> Floats:
        """Return the exact derivative of each prediction, or logit, by each column.

        The shape is (n_rows, n_columns), with a last axis for several targets or logits. See
        `Model.gradient`.
        """
        return self._apply("gradient", X)

    def contributions(self, X: Any, background: Any = None) -> Floats:
        """Return each column's share of each prediction, or logit, and last the baseline.

        They are Shapley values against the `background` rows, and a row of them sums to its
        prediction. See `Model.contributions`.
        """
        if background is not None:
            background = validation.check_rows(self, background)
        return self._apply("contributions", X, background=background)

    def _keep_model(self, model: Model) -> None:
        self.model_, self.n_centers_ = model, model.n_centers
        self.n_terms_, self.n_bytes_ = model.n_terms, model.n_bytes
        if model.importances is not None:
            self.feature_importances_ = model.importances

    def _apply(self, method: str, X: Any, **options: Any) -> Any:
        """Check X and call one of the model's methods; lazily, on a Dask collection."""
        X = validation.check_rows(self, X)
        if not is_dask(X):
            return getattr(self.model_, method)(X, **options)
        from skrr.training.dask_tables import lazily

        return lazily(partial(getattr(self.model_, method), **options), X)

    def _score(self, metric: Callable[..., float], X: Any, y: Any, sample_weight: Any) -> float:
        if is_dask(X):
            from skrr.training.dask_tables import beside_predictions

            X = validation.check_rows(self, X)
            predicted, y, sample_weight = beside_predictions(
                self.model_.predict, X, y, sample_weight
            )
        else:
            predicted = self.predict(X)
        return metric(y, predicted, sample_weight=sample_weight)

    def _keep_marginals(self, numbers: Floats) -> None:
        """Keep a sample of the inputs, among which a report finds each column's effect."""
        count = min(_SAMPLE_ROWS, _SAMPLE_CELLS // numbers.shape[1] + 1)
        drawn = np.random.default_rng(0).choice(len(numbers), min(count, len(numbers)), False)
        self._sample_rows = numbers[drawn].astype(np.float64)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle keeps each column's sampled values, but not which of them made a row."""
        state = dict(super().__getstate__())
        if "_sample_rows" in state:
            state["_sample_rows"] = _unlinked(self._sample_rows)
        return state

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = dict(vars(self))
        return other

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")


class KernelRegressor(MultiOutputMixin, RegressorMixin, KernelEstimator):
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the targets, in the shape that `fit` was given them.

        With `return_std`, also return the standard deviation of a new target about each, noise
        included. It is in step with the 90% interval.
        """
        if not return_std:
            return self._apply("predict", X)
        both = self._apply("predict_with_std", X)
        return both[..., 0], both[..., 1]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of the predictions, averaged over the targets."""
        return self._score(r2_score, X, y, sample_weight)

    def _keep_model(self, model: Model) -> None:
        super()._keep_model(model)
        rmse = np.asarray(model.estimated_rmse)
        self.estimated_rmse_ = rmse[0] if model.flat_output else rmse


def _unlinked(rows: Floats) -> Floats:
    """Sorting forgets the rows. The shuffle after it only keeps columns from rising together."""
    return np.random.default_rng(0).permuted(np.sort(rows, axis=0), axis=0)
