"""The fit that the default regressor and classifier share: sample, search, refine."""

from collections.abc import Callable
from copy import copy, deepcopy
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.callback import with_callbacks
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from skrr.data.prepared.examples import Examples
from skrr.data.rows import sampling
from skrr.data.rows.blocks import Rows
from skrr.data.rows.devices import open_device
from skrr.data.rows.engine import computing
from skrr.estimators import validation
from skrr.estimators.base import KernelEstimator
from skrr.estimators.large import Coder, LargeTable, MemoryTable, is_dask
from skrr.estimators.progress import Progress
from skrr.estimators.training import Training
from skrr.fit.refining import Prepare, refine
from skrr.fit.results.assembly import Fit
from skrr.runtime.model import Model

Solver = Callable[[Examples, int | None, np.random.Generator, Callable[[float], bool]], Fit]
_SEARCH_SHARE = 0.6  # of the work, when passes over many more rows follow


class SelfTuned(KernelEstimator):
    """An estimator that searches for its own size, and keeps the sizes that it tried."""

    max_centers: int | None
    random_state: Any
    device: str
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

    @with_callbacks
    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, large: LargeTable | None = None
    ) -> Self:
        """With `large`, the other arguments are its sample."""
        rng = self._check_parameters()
        if is_dask(X):
            from skrr.estimators.dask_tables import DaskTable

            remote = DaskTable((X, y, sample_weight, groups), is_classifier(self), deepcopy(rng))
            X, y, sample_weight, groups = remote.sample
            large = remote if remote.is_sampled else None
        table, solve, code = self._pose(X, y, sample_weight, groups)
        if large is None and len(table.rows) > sampling.sample_size(table.examples.X.shape[1]):
            whole, table = table, self._sample(table, rng)
            large = MemoryTable(whole.examples, table.examples)
        self._keep_marginals(table.examples.X, table.schema)
        table = table.expanded(classes=is_classifier(self))

        progress, share = Progress(self, X, y), 1 if large is None else _SEARCH_SHARE
        with computing(self.device):
            fit = solve(
                table.examples, self.max_centers, rng, lambda done: progress.proceed(share * done)
            )
            fit = fit.map(table.label)
            # Where a few groups differ, more rows of the same ones would only teach their quirks.
            if large is not None and (fit.direct or groups is None) and progress.proceed(share):
                fit = fit.with_model(self._refine(fit.model, large, code, rng))
        self._keep(fit)
        progress.finish()
        return self

    def _pose(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[Training, Solver, Coder]:
        """Return the checked table, its solver, and how to check more targets and weights."""
        raise NotImplementedError

    def _keep(self, fit: Fit) -> None:
        raise NotImplementedError

    def _check_parameters(self) -> np.random.Generator:
        if self.max_centers is not None:
            check_scalar(self.max_centers, "max_centers", Integral, min_val=0)
        open_device(self.device)
        return validation.generator(self.random_state)

    def _sample(self, table: Training, rng: np.random.Generator) -> Training:
        X, y = table.examples.X, table.examples.y[:, 0]
        rows = sampling.draw(len(X), sampling.sample_size(X.shape[1]), rng)
        if is_classifier(self):
            rows = np.append(rows, sampling.first_of_each(y, y[rows]))
        return table.take(rows)

    def _refine(
        self, model: Model, large: LargeTable, code: Coder, rng: np.random.Generator
    ) -> Model:
        convert = large.converter(model, code)

        def stream(prepare: Prepare) -> Rows:
            return large.rows(lambda batch: prepare(*convert(batch)), self.device)

        return refine(model, convert(large.sample), stream, rng)
