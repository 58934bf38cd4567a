"""Models that are built by hand, to have every part of the formula."""

from dataclasses import replace
from itertools import product

import numpy as np

from skrr import Model
from skrr.runtime.encoding import Encoding
from skrr.runtime.formula import Formula, Trend
from skrr.runtime.intervals import LEVELS, IntervalModel
from skrr.runtime.ops import Centers
from skrr.runtime.schema import Schema

# A line, a logarithm over three decades, a slight warp of counts, a curve, and a category.
RANGES = {0: (-1.5, 2.5), 1: (0.1, 100.5), 2: (100.0, 4003.0), 3: (0.25, 0.75), 4: (0.0, 4.0)}


def make_rows(count=300, seed=0):
    """Rows in range. The first column has gaps."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(*np.transpose(list(RANGES.values())), (count, 5))
    X[:, 1] = 0.1 * 1000 ** rng.random(count)
    X[:, [2, 4]] = X[:, [2, 4]].round()
    X[::7, 0] = np.nan
    return X


def strange_rows():
    X = make_rows(60, seed=1)
    far = X * [3, 5, 2, 2, 1] - [2, 0, 2000, 0.5, 0]
    return np.vstack([far, X[:5] * [1, 1, 1, 1, 0] + [0, 0, 0, 0, -1], np.full((1, 5), np.nan)])


def make_encoding(rng):
    return Encoding(
        source=np.array([0, 1, 2, 3, 4, 4, 0]),
        low=np.array([-4e6, 0.05, -4e4, 0.25, 0, 0, 0]),
        high=np.array([4e6, 1e8, 4e9, 0.75, 0, 0, 0]),
        origin=np.array([0.5, 3, 2000, 0.25, 0, 0, 0]),
        warp=np.array([0, 1 / 3, 2e-10, 0, 0, 0, 0]),
        scale=np.array([0.5, 0.28, 2.5e6, 12, 0, 0, 0]),
        missing=np.array([0.3, 0, 0, 0.1, 0.2, 0, 1]),
        tables=(*[None] * 4, rng.uniform(-1, 1, 6), np.eye(6)[2], np.zeros(1)),
        curves=(*[None] * 3, np.sort(rng.uniform(-1, 1, 7)), *[None] * 3),
    )


def make_formula(outputs, seed=0):
    rng = np.random.default_rng(seed)
    powers = np.array([own for own in product(range(4), repeat=7) if sum(own) <= 4])
    powers = powers[[0, *rng.choice(len(powers), 24, replace=False)]]
    return Formula(
        intercept=rng.normal(size=outputs),
        encoding=make_encoding(rng),
        edges=np.outer([-1.1, 1.1], np.ones(7)),
        trend=Trend(powers, rng.normal(size=(25, outputs)) / 5),
        rotation=rng.normal(size=(5, 3)) / 2,
        centers=Centers(rng.uniform(-1, 1, (12, 3)), rng.uniform(0.2, 3, (12, 3))),
        weights=rng.normal(size=(12, outputs)),
    )


def as_model(formula, **more):
    schema = Schema(categories={4: tuple("abcde")}, gaps=(0,), whole=(2,))
    return Model(formula, 100, 5, schema, RANGES, **more).on_numbers()


def regression(error=0.1, **changes):
    """Two targets: one with a log link, and one with a floor."""
    rng = np.random.default_rng(1)
    bounds = np.array([[-np.inf, -1], [np.inf, np.inf]])
    formula = replace(make_formula(2), bounds=bounds, logarithmic=(0,))
    ramps = Encoding.of_numbers(np.array([0, 2]), *np.outer([-1, 2, 0, 0.5], [1, 1]))
    space = replace(formula.encoding.subset(np.array([0, 3])), low=np.array([-9, 0.25]))
    intervals = IntervalModel(
        space=space,
        anchors=rng.uniform(-1, 1, (6, 2)),
        radii=rng.uniform(0.1, 0.4, 6),
        column_features=ramps,
        own_features=ramps,
        weights=rng.normal(size=(4, 2)) / 4,
        quantiles=np.outer(LEVELS, [0.1, 0.2]),
        far_error=np.array([1.0, 2.0]),
        floor=np.array([0, -np.inf]),
        growth=np.array([[0.5, 0], [1, 0]]),
        sparseness=replace(make_formula(2, seed=2), trend=None, edges=None),
    )
    formula = replace(formula, **changes)
    return as_model(formula, estimated_rmse=np.full(2, error), intervals=intervals)


def classifier(count=4):
    return as_model(make_formula(1 if count == 2 else count), classes=np.arange(count))


def large(centers=512, width=80, classes=26, categories=100_000):
    """Return a classifier and rows. Its last column is a category."""
    rng = np.random.default_rng(0)
    encoding = Encoding.of_numbers(np.arange(width), *np.outer([-2, 2, 0, 0.2], np.ones(width)))
    tables = (*encoding.tables[1:], rng.uniform(-1, 1, categories + 1))
    rows = np.c_[rng.uniform(-1, 1, (centers, width - 1)), rng.integers(categories, size=centers)]
    encoding = replace(encoding, tables=tables)
    formula = Formula(
        intercept=np.zeros(classes),
        encoding=encoding,
        centers=Centers(encoding.of_table(rows)),
        weights=rng.normal(size=(centers, classes)),
    )
    return Model(formula, centers, width, classes=np.arange(classes)), rows[:20]
