"""The fit of the default regressor and classifier: check, sample, search, refine."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from skrr.data.prepared.table import Prepared
from skrr.data.rows import sampling
from skrr.data.rows.blocks import BlockFunction, Rows
from skrr.data.rows.devices import open_device
from skrr.data.rows.engine import computing
from skrr.fit.classification import Classification
from skrr.fit.pipeline import Request, fit_table
from skrr.fit.regression import Regression
from skrr.fit.specification import Specification
from skrr.fit.surveying import Stream
from skrr.fit.tasks import Task
from skrr.fit.writing import Fit
from skrr.runtime.arrays import Floats, Indices
from skrr.runtime.encoding import Encoding
from skrr.runtime.formula import Formula
from skrr.runtime.model import Model
from skrr.runtime.schema import number_among
from skrr.training.checks import check_targets, check_weights, generator, target_names
from skrr.training.labels import number_labels, read_classes, weigh_classes
from skrr.training.large import Coder, LargeTable, MemoryTable, is_dask
from skrr.training.specifying import check_max_error, check_signs
from skrr.training.table import Training, check_training

_SEARCH_SHARE = 0.6  # of the work, when passes over many more rows follow


@dataclass(frozen=True)
class Settings:
    """Whether the target is classes, and then the estimators' parameters."""

    classes: bool
    max_centers: int | None = None
    max_bytes: int | None = None
    max_error: Any = None
    monotonic_cst: Any = None
    periodic: Any = None
    class_weight: Any = None
    random_state: Any = 0
    device: str = "cpu"


@dataclass(frozen=True)
class Job:
    """A fit whose input has passed its checks."""

    settings: Settings
    X: Any
    y: Any  # as they were given, or a Dask collection's sample
    table: Training  # the rows to search on
    task: Callable[[Prepared], Task]
    code: Coder
    specification: Specification
    large: LargeTable | None
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        settings: Settings,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        large: LargeTable | None = None,
    ) -> "Job":
        """With `large`, the other arguments are its sample."""
        open_device(settings.device)
        rng = generator(settings.random_state)
        if is_dask(X):
            from skrr.training.dask_tables import DaskTable

            remote = DaskTable((X, y, sample_weight, groups), settings.classes, deepcopy(rng))
            X, y, sample_weight, groups = remote.sample
            large = remote if remote.is_sampled else None
        pose = partial(_classes, settings.class_weight) if settings.classes else _quantities
        table, task, code = pose(X, y, sample_weight, groups)
        table = table.wrapping(settings.periodic)
        specification = Specification(
            check_max_error(settings.max_error, table.examples.y.shape[1]),
            check_signs(settings.monotonic_cst, table),
        )
        if large is None and len(table.rows) > sampling.sample_size(table.examples.X.shape[1]):
            large, table = MemoryTable(table.examples), _sample(table, settings.classes, rng)
        return cls(settings, X, y, table, task, code, specification, large, rng)

    def run(self, proceed: Callable[[float], bool]) -> Fit:
        """`proceed` is told the share of the work that is done, and may end it."""
        settings, table, large = self.settings, self.table, self.large
        share = 1 if large is None else _SEARCH_SHARE
        request = Request(
            table.schema,
            self.task,
            settings.classes,
            settings.max_centers,
            settings.max_bytes,
            self.rng,
            lambda done: proceed(share * done),
            self.specification,
        )
        stream = None
        if large is not None:
            stream = Stream(partial(_stream, table, large, self.code), settings.device)
        with computing():
            fit = fit_table(table.examples, request, stream).map(table.label)
        if settings.max_bytes is not None and fit.model.n_bytes > settings.max_bytes:
            raise ValueError(
                f"max_bytes is {settings.max_bytes}, but a constant takes {fit.model.n_bytes}"
            )
        self.specification.check(fit)
        if isinstance(large, MemoryTable):
            return replace(fit, typos=large.whole.rows[fit.typos])
        return fit


_Posed = tuple[Training, Callable[[Prepared], Task], Coder]


def _quantities(X: Any, y: Any, sample_weight: Any, groups: Any) -> _Posed:
    return check_training(X, y, sample_weight, groups), Regression.of, _code_quantities


def _classes(class_weight: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> _Posed:
    classes, codes = read_classes(y)
    table = check_training(X, codes.astype(np.float64), sample_weight, groups)
    factors = weigh_classes(class_weight, classes, table.examples)
    table = replace(table.reweighted(factors[codes[table.rows]]), target_names=target_names(y))
    return table, partial(Classification.of, classes), partial(_code_classes, classes, factors)


def _code_quantities(y: Any, sample_weight: Any) -> tuple[Floats, Floats]:
    return check_targets(y)[0], check_weights(sample_weight, len(y))


def _code_classes(
    classes: Any, factors: Floats, y: Any, sample_weight: Any
) -> tuple[Floats, Floats]:
    """Number a batch's labels as the sample's were, and weigh its rows likewise."""
    present, own = number_labels(y)
    numbers = number_among(classes, present)
    if not (numbers >= 0).all():
        raise ValueError(f"the class {present[np.argmin(numbers >= 0)]!r} was missed by the sample")
    codes = numbers[own]
    return codes[:, None], check_weights(sample_weight, len(codes)) * factors[codes]


def _sample(table: Training, classes: bool, rng: np.random.Generator) -> Training:
    X, y = table.examples.X, table.examples.y[:, 0]
    rows = sampling.draw(len(X), sampling.sample_size(X.shape[1]), rng)
    return table.take(np.append(rows, sampling.first_of_each(y, y[rows])) if classes else rows)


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
