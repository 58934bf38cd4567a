"""One row, a few rows and many rows take different ways through NumPy, to the same result."""

from dataclasses import replace

import formulas
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skrr.runtime.encoding import Cycle
from skrr.runtime.numpy_ops import NUMPY, aligned

ROWS = np.vstack([formulas.make_rows(), formulas.strange_rows()])
FORMULA = formulas.make_formula(2)
PARTS = {
    "every part": {},
    "terms alone": {"centers": None},
    "no tangent": {"edges": None},
    "no rotation": {"rotation": None, "trend": None},
    "shared widths": {"centers": replace(FORMULA.centers, precisions=None)},
    "a cycle": {"encoding": replace(FORMULA.encoding, cycles={0: Cycle(1.3, 0.2, 8)})},
}


@pytest.mark.parametrize("name", PARTS)
@pytest.mark.parametrize("method", ["predict", "predict_interval"])
def test_a_row_gives_the_same_alone_and_among_few_or_many(name, method):
    predict = getattr(formulas.regression(logarithmic=(), **PARTS[name]), method)
    few = np.concatenate([predict(part) for part in np.array_split(ROWS, 20)])
    assert_allclose(np.concatenate([predict(row[None]) for row in ROWS]), few, 1e-9, 1e-11)
    assert_allclose(predict(np.tile(ROWS, (40, 1))), np.concatenate([few] * 40), 1e-9, 1e-11)


@pytest.mark.parametrize("code", [0, 4, 5, 99, -1, 1.5, 1e300])
def test_one_row_takes_any_strange_code_for_an_unlisted_category(code):
    model, rows = formulas.classifier(), np.array([[0.5, 2, 500, 0.5, code]] * 2)
    assert_allclose(model.predict_proba(rows[:1]), model.predict_proba(rows)[:1], atol=1e-12)


def test_one_row_with_an_infinite_value_is_refused():
    with pytest.raises(ValueError, match="column 1 has an infinite value in row 0"):
        formulas.regression().predict(np.array([[0.5, np.inf, 500, 0.5, 1]]))


def test_many_rows_of_a_polynomial_and_of_curves_equal_their_definitions():
    rng, trend = np.random.default_rng(0), FORMULA.trend
    x, curves = rng.uniform(0, 2, (1000, 7)), rng.normal(size=(7, 3))
    expected = np.prod(x[:, None] ** trend.powers, axis=2) @ trend.coefficients
    assert_allclose(NUMPY.polynomial(x, None, trend.factors, trend.coefficients), expected)
    lines = [np.interp(own, range(3), curve) for own, curve in zip(x.T, curves, strict=True)]
    assert_allclose(NUMPY.interpolate(x, curves).T, lines)


def test_a_large_prediction_leaves_numpys_settings_alone():
    before = np.getbufsize()
    formulas.classifier().predict(np.tile(ROWS, (40, 1)))
    assert np.getbufsize() == before


def test_an_aligned_matrix():
    matrix = aligned(3, 5, np.float32)
    assert (matrix.shape, matrix.dtype, matrix.ctypes.data % 64) == ((3, 5), np.float32, 0)
