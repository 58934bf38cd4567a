"""The fit that the default regressor and classifier share: sample, search, refine."""

from collections.abc import Callable
from copy import copy, deepcopy
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.callback import with_callbacks
from sklearn.utils import Bunch, check_scalar
from sklearn.utils.validation import check_is_fitted

from skrr.data.prepared.table import Prepared
from skrr.data.rows import sampling
from skrr.data.rows.blocks import BlockFunction, Rows
from skrr.data.rows.devices import open_device
from skrr.data.rows.engine import computing
from skrr.estimators import validation
from skrr.estimators.base import KernelEstimator
from skrr.estimators.large import Coder, LargeTable, MemoryTable, is_dask
from skrr.estimators.progress import Progress
from skrr.estimators.training import Training
from skrr.fit.pipeline import Request, fit_table
from skrr.fit.refining import Stream
from skrr.fit.specification import Specification
from skrr.fit.tasks import Task
from skrr.fit.writing import Fit
from skrr.runtime.arrays import Indices
from skrr.runtime.encoding import Encoding
from skrr.runtime.formula import Formula
from skrr.runtime.model import BYTES_PER_NUMBER, Model

TaskMaker = Callable[[Prepared], Task]
_SEARCH_SHARE = 0.6  # of the work, when passes over many more rows follow


class SelfTuned(KernelEstimator):
    """An estimator that searches for its own size, and keeps the sizes that it tried."""

    max_centers: int | None
    max_bytes: int | None
    periodic: Any
    random_state: Any
    device: str
    path_: Any

    def with_centers(self, n_centers: int) -> Self:
        """Return a fitted copy that holds the best entry of `path_` with so many centres."""
        check_is_fitted(self)
        if n_centers not in self.path_.n_centers:
            sizes = sorted(set(self.path_.n_centers.tolist()))
            raise ValueError(f"the path has models of {sizes} centres, and none of {n_centers!r}")
        return self._with_best(self.path_.n_centers == n_centers)

    def with_bytes(self, n_bytes: int) -> Self:
        """Return a fitted copy that holds the best entry of `path_` within so many bytes."""
        check_is_fitted(self)
        if not n_bytes >= (least := self.path_.n_bytes.min()):
            raise ValueError(f"the smallest model on the path has {least} bytes, not {n_bytes!r}")
        return self._with_best(self.path_.n_bytes <= n_bytes)

    def _with_best(self, allowed: Any) -> Self:
        """Each entry beats all smaller ones."""
        other, model = copy(self), self.path_.model[np.flatnonzero(allowed)[-1]]
        if model is not self.model_:
            for name in {"left_out_", "largest_error_", "agreement_"} & set(vars(self)):
                delattr(other, name)  # these describe this size alone
        other._keep_model(model)
        return other

    def _keep_path(self, model: Model, path: list[Model], **errors: Any) -> None:
        self._keep_model(model)
        names = ("n_centers", "n_terms", "n_bytes")
        sizes = {name: np.array([getattr(own, name) for own in path]) for name in names}
        self.path_ = Bunch(**sizes, **errors, model=path)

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
        table, task, code = self._pose(X, y, sample_weight, groups)
        table = table.wrapping(self.periodic)
        specification = self._specify(table)
        if large is None and len(table.rows) > sampling.sample_size(table.examples.X.shape[1]):
            whole, table = table, self._sample(table, rng)
            large = MemoryTable(whole.examples)
        self._keep_marginals(table.examples.X, table.schema)

        progress, share = Progress(self, X, y), 1 if large is None else _SEARCH_SHARE
        request = Request(
            table.schema,
            task,
            self.max_centers,
            self.max_bytes,
            rng,
            lambda done: progress.proceed(share * done),
            specification,
        )
        stream = (
            None if large is None else Stream(partial(_stream, table, large, code), self.device)
        )
        with computing():
            fit = fit_table(table.examples, request, stream).map(table.label)
        if self.max_bytes is not None and fit.model.n_bytes > self.max_bytes:
            raise ValueError(
                f"max_bytes is {self.max_bytes}, but a constant takes {fit.model.n_bytes}"
            )
        specification.check(fit)
        self._keep(fit)
        self.typos_ = large.whole.rows[fit.typos] if isinstance(large, MemoryTable) else fit.typos
        progress.finish()
        return self

    def _pose(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[Training, TaskMaker, Coder]:
        """Return the checked table, its task, and how to check more targets and weights."""
        raise NotImplementedError

    def _specify(self, table: Training) -> Specification:
        return Specification()

    def _keep(self, fit: Fit) -> None:
        raise NotImplementedError

    def _check_parameters(self) -> np.random.Generator:
        if self.max_centers is not None:
            check_scalar(self.max_centers, "max_centers", Integral, min_val=0)
        if self.max_bytes is not None:
            check_scalar(self.max_bytes, "max_bytes", Integral, min_val=BYTES_PER_NUMBER)
        open_device(self.device)
        return validation.generator(self.random_state)

    def _sample(self, table: Training, rng: np.random.Generator) -> Training:
        X, y = table.examples.X, table.examples.y[:, 0]
        rows = sampling.draw(len(X), sampling.sample_size(X.shape[1]), rng)
        if is_classifier(self):
            rows = np.append(rows, sampling.first_of_each(y, y[rows]))
        return table.take(rows)


def _stream(
    table: Training,
    large: LargeTable,
    code: Coder,
    source: Indices,
    prepare: BlockFunction,
    device: str,
) -> Rows:
    """Batches are read as a model that needs these columns would read them."""
    encoding = Encoding.of_numbers(source, *np.zeros((4, len(source))))
    reader = Model(
        Formula(np.zeros(1), encoding), 0, table.examples.X.shape[1], schema=table.schema
    )
    convert = large.converter(table.label(reader), code)
    return large.rows(lambda batch: prepare(*convert(batch)), device)
