"""The feature selector."""

import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from skrr.data.prepared.examples import Examples
from skrr.data.prepared.expansion import expand
from skrr.data.rows.engine import computing
from skrr.estimators.labels import read_target
from skrr.estimators.progress import Progress
from skrr.estimators.validation import NUMBERS, check_table, generator, match_labels
from skrr.papers.separability.select import METHODS, select_columns
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.inputs import column_names, refuse_infinite
from skrr.runtime.schema import MOST_CELLS

_LEAST_ROWS = 4  # two classes, each with a pair to compare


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
        alpha: float = 0.05,
        regularization: float = 0.001,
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
        rng = generator(self.random_state)
        table, source = self._check_table(X, y)
        target, classes = read_target(y, self.task)
        if len(target) != table.shape[0]:
            raise ValueError(f"X has {table.shape[0]} rows but y has {len(target)}")
        count = self.n_features_to_select
        if count and count > self.n_features_in_:
            warnings.warn(
                f"{count} columns were asked for, and all {self.n_features_in_} are kept",
                stacklevel=3,
            )
            count = self.n_features_in_

        progress = Progress(self, X, y)
        with computing(self.device):
            found = select_columns(
                table,
                target,
                classes,
                count,
                self.method,
                self.regularization,
                self.alpha,
                rng,
                progress.proceed,
            )
        found = found.by_source(source, self.n_features_in_, count)
        self.ranking_ = 1 + np.argsort(found.order)
        self.scores_, self.n_features_ = found.scores, found.count
        self.task_ = "classification" if classes else "regression"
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

    def _check_table(self, X: Any, y: Any) -> tuple[Any, Indices]:
        """Return finite columns, and which of the columns of X each was made from."""
        if y is None:
            raise ValueError(
                "SeparabilitySelector requires y to be passed, but the target y is None"
            )
        if np.prod(getattr(X, "shape", 0), dtype=float) > MOST_CELLS:
            raise ValueError(
                f"X has shape {X.shape}, and the limit is {MOST_CELLS:,} cells, zeros included"
            )
        if sparse.issparse(X):
            table = validate_data(
                self, X, accept_sparse="csc", ensure_min_samples=_LEAST_ROWS, **NUMBERS
            )
            if np.isfinite(table.data).all():
                return table, np.arange(table.shape[1])
            if not np.isinf(table.data).any():
                return self._check_table(table.toarray(), y)
            column = int(table.tocoo().col[np.isinf(table.data).argmax()])
            refuse_infinite(table[:, [column]].toarray(), [column])
        numbers, schema = check_table(self, X, _LEAST_ROWS)
        given = Examples.of(numbers, numbers[:, :0])
        # The target must not shape the columns, or the permutation test would not hold.
        expansion, examples = expand(given, schema, supervised=False, classes=False)
        return examples.X, expansion.source

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ranking_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
