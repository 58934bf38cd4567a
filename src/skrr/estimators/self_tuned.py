"""What the default regressor and classifier share: one fit, and the sizes that it tried."""

from copy import copy
from dataclasses import fields
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.callback import with_callbacks
from sklearn.utils import Bunch, check_scalar
from sklearn.utils.validation import check_is_fitted

from skrr.estimators.base import KernelEstimator
from skrr.estimators.progress import Progress
from skrr.estimators.validation import keep_columns
from skrr.fit.writing import Fit
from skrr.runtime.model import BYTES_PER_NUMBER, Model
from skrr.training.fitting import Job, Settings


class SelfTuned(KernelEstimator):
    """An estimator that searches for its own size, and keeps the sizes that it tried."""

    max_centers: int | None
    max_bytes: int | None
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
    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        self._check_parameters()
        given = {
            own.name: vars(self)[own.name] for own in fields(Settings) if own.name in vars(self)
        }
        job = Job.of(Settings(is_classifier(self), **given), X, y, sample_weight, groups)
        keep_columns(self, job.X)
        self._keep_marginals(job.table.examples.X)
        progress = Progress(self, job.X, job.y)
        fit = job.run(progress.proceed)
        self._keep(fit)
        self.typos_ = fit.typos
        progress.finish()
        return self

    def _keep(self, fit: Fit) -> None:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        if self.max_centers is not None:
            check_scalar(self.max_centers, "max_centers", Integral, min_val=0)
        if self.max_bytes is not None:
            check_scalar(self.max_bytes, "max_bytes", Integral, min_val=BYTES_PER_NUMBER)
