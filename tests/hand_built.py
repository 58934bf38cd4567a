"""Hand-built models with every part of the formula, whether or not a fit would choose it."""

from dataclasses import replace

import numpy as np

from skrr import Model
from skrr.runtime.encoding import Encoding
from skrr.runtime.formula import Formula, Trend
from skrr.runtime.intervals import LEVELS, IntervalModel
from skrr.runtime.ops import Centers
from skrr.runtime.schema import Schema

PARTS = ["terms", "centres", "all", "two targets", "classes"]


def plain_encoding(width, low=-1.0, high=1.0):
    ones = np.ones(width)
    return Encoding.of_numbers(np.arange(width), low * ones, high * ones, 0 * ones, ones)


def of_formula(formula, width, **fields):
    fields = {"flat_output": len(formula.intercept) == 1, **fields}
    ranges = dict.fromkeys(range(width), (-1.0, 1.0))
    return Model(formula, 100, width, ranges=ranges, estimated_rmse=0 * formula.intercept, **fields)


def polynomial(powers, coefficients, intercept=0.0):
    """A model with terms and no centres, of columns from -1 to 1."""
    powers = np.array(powers)
    trend = Trend(powers, np.array(coefficients, dtype=float)[:, None])
    width = powers.shape[1]
    return of_formula(Formula(np.array([intercept]), plain_encoding(width), trend=trend), width)


def built(parts, seed=0):
    """Columns: warped, curved, unused, numbers with gaps, and three categories."""
    rng, outputs = np.random.default_rng(seed), {"two targets": 2, "classes": 3}.get(parts, 1)
    encoding = replace(
        plain_encoding(5, -3, 3),
        source=np.array([0, 1, 3, 3, 4]),
        origin=np.array([0.0, -3, 0, 0, 0]),
        warp=np.array([0.2, 0, 0, 0, 0]),
        scale=np.array([4.0, 1, 1, 0, 0]),
        missing=np.array([0, 0, 0.25, 1, 0]),
        curves=(None, np.cumsum(rng.uniform(0.2, 1, 7)) - 2.4, None, None, None),
        tables=(None, None, None, np.zeros(1), np.array([-0.5, 0, 0.5, 0])),
    )
    formula = Formula(rng.normal(size=outputs), encoding, edges=np.outer([-1, 1], np.ones(5)))
    if parts != "centres":
        powers = np.array([[1, 0, 0, 0, 0], [2, 1, 0, 0, 0], [0, 0, 3, 0, 1], [1, 0, 0, 1, 0]])
        formula = replace(formula, trend=Trend(powers, rng.normal(0, 0.3, (4, outputs))))
    if parts != "terms":
        formula = replace(
            formula,
            rotation=rng.normal(0, 0.6, (4, 3)),
            centers=Centers(rng.normal(size=(6, 3)), rng.uniform(0.3, 2, (6, 3))),
            weights=rng.normal(size=(6, outputs)),
        )
    if parts in ("all", "two targets"):
        formula = replace(formula, logarithmic=(0,))
    model = of_formula(formula, 5, schema=Schema({4: ("0", "1", "2")}, gaps=(3,)))
    model = replace(model, ranges=model.ranges | {4: (0.0, 2.0)})
    if parts == "classes":
        estimates = {"estimated_error": 0.1, "estimated_log_loss": 0.3, "estimated_rmse": None}
        return replace(model, classes=np.array(["a", "b", "c"]), **estimates)
    return replace(model, intervals=_intervals(encoding, outputs, rng))


def rows(count, seed=0, reach=1.0):
    """Rows for `built`, of which some have a gap."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.uniform(-reach, reach, (count, 4)), rng.integers(3, size=count)])
    X[::5, 3] = np.nan
    return X


def _intervals(encoding, outputs, rng):
    slope = Trend(np.array([[2]]), np.ones((1, outputs)))
    return IntervalModel(
        space=encoding,
        anchors=encoding.of_table(rows(5)[1:]),
        radii=np.full(4, 0.5),
        column_features=Encoding.empty(),
        own_features=Encoding.empty(),
        weights=np.empty((0, outputs)),
        quantiles=np.outer(LEVELS * np.where(LEVELS > 0, 1.5, 1), rng.uniform(0.05, 0.1, outputs)),
        far_error=np.ones(outputs),
        growth=np.outer([0.5, 0], np.ones(outputs)),
        sparseness=Formula(np.zeros(outputs), plain_encoding(1), trend=slope),
    )
