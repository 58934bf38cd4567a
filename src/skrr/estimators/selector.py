"""The feature selector."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from skrr.estimators.progress import Progress
from skrr.estimators.validation import keep_columns, match_labels
from skrr.papers.separability.select import METHODS
from skrr.runtime.arrays import Floats
from skrr.runtime.inputs import column_names
from skrr.training.selecting import ALPHA, REGULARIZATION, SelectionJob


class SeparabilitySelector(CallbackSupportMixin, SelectorMixin, BaseEstimator):
    """Select columns by kernel class separability, those that matter only together included.

    Only the order of the values in each column counts, so nothing needs scaling.

    Parameters
    ----------
    n_features_to_select : int, default=None
        How many columns to keep. None keeps those that are significant at the level `alpha`.
    method : {"auto", "backward", "forward", "individual", "weights"}, default="auto"
        The search. "auto" is "backward", the only one that reliably finds pure interactions.
    task : {"auto", "classification", "regression"}, default="auto"
        Whether the target is classes or a quantity. "auto" warns where that is not plain.
    alpha : float, default=0.05
        With no count given, the chance of selecting anything from pure noise.
    regularization : float, default=0.001
        For "weights": the paper's lambda, from 0 up to 1, which holds the weights together.
    random_state : int, RandomState instance or None, default=0
        For the permutations that decide the count. The ranking does not depend on it.
    device : str, default="cpu"
        "cuda" runs the sums over pairs of rows on a GPU, through PyTorch or CuPy.

    Attributes
    ----------
    ranking_ : ndarray of int
        Each column's place, from 1 for the best.
    scores_ : ndarray of float
        Higher is better, and never rises along the ranking.
    n_features_ : int
        The number of columns selected.
    task_ : str
        "classification" or "regression".
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 20))
    >>> SeparabilitySelector(2).fit(X, X[:, 3] * X[:, 7] > 0).get_support(indices=True)
    array([3, 7])
    """

    def __init__(
        self,
        n_features_to_select: int | None = None,
        method: str = "auto",
        *,
        task: str = "auto",
        alpha: float = ALPHA,
        regularization: float = REGULARIZATION,
        random_state: Any = 0,
        device: str = "cpu",
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.method = method
        self.task = task
        self.alpha = alpha
        self.regularization = regularization
        self.random_state = random_state
        self.device = device

    @with_callbacks
    def fit(self, X: Any, y: Any) -> Self:
        """Rank the columns of an array, a data frame or a sparse matrix."""
        self._check_parameters()
        job = SelectionJob.of(X, y, self.task, self.n_features_to_select)
        keep_columns(self, X)
        progress = Progress(self, X, y)
        found = job.run(
            progress.proceed,
            self.method,
            self.random_state,
            self.device,
            self.alpha,
            self.regularization,
        )
        self.ranking_ = 1 + np.argsort(found.order)
        self.scores_, self.n_features_ = found.scores, found.count
        self.task_ = job.task
        self._column_names = column_names(X)
        progress.finish()
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected columns, in the table's own order."""
        check_is_fitted(self)
        return super().transform(match_labels(self, X, self._column_names))

    def _get_support_mask(self) -> Floats:
        check_is_fitted(self)
        return self.ranking_ <= self.n_features_

    def _check_parameters(self) -> None:
        if self.n_features_to_select is not None:
            check_scalar(self.n_features_to_select, "n_features_to_select", Integral, min_val=1)
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if not (isinstance(self.alpha, Real) and 0.001 <= self.alpha <= 0.2):
            raise ValueError(f"alpha must be from 0.001 to 0.2, not {self.alpha!r}")
        if not (isinstance(self.regularization, Real) and 0 <= self.regularization < 1):
            raise ValueError(f"regularization must be from 0 up to 1, not {self.regularization!r}")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ranking_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
