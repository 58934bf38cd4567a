"""Compiled C and onnxruntime against Python."""

import ctypes
import json
import shutil
import subprocess
from functools import cache
from pathlib import Path

import formulas
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    KBinsDiscretizer,
    MinMaxScaler,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)
from tables import classify, fit, fit_published, make_classes, make_mixed, make_table

import skrr

X, Y = make_table()
FAR = np.vstack([make_table(200, seed=1)[0], 3 * X[:50], 1e300 * X[:5], np.full((1, 4), np.nan)])
MIXED, MIXED_Y = make_mixed()
STRANGE = pd.concat(
    [MIXED, MIXED[:20].assign(alloy="new"), MIXED[:20].assign(alloy=None, load=np.nan)]
)
UNITS, OFFSETS = np.array([100, 1e-60, 1e60, 1]), np.array([1.7e9, 0, 0, 0])
NOISY = Y + np.random.default_rng(0).normal(size=200) * (X[:, 3] > 0) * np.exp(Y) / 4
KERNELS = {
    **{
        name: {}
        for name in ("gaussian", "laplacian", "polynomial", "sigmoid", "multiquadric", "thin_plate")
    },
    **{f"matern {nu}": {"nu": nu} for nu in (0.5, 1.5, 2.5)},
}
BUILT = np.vstack([formulas.make_rows(), formulas.strange_rows()])
MODELS = Path(__file__).parent / "models"
SAVED = json.loads((MODELS / "format-1-predictions.json").read_text())
SAVED_ROWS = pd.read_csv(
    MODELS / "format-1-rows.csv", keep_default_na=False, na_values=[""], dtype={"zip": str}
)
CASES = {
    "every part": lambda: (formulas.regression(), BUILT),
    "terms alone": lambda: (formulas.regression(centers=None, logarithmic=(0, 1)), BUILT[:300]),
    "no rotation": lambda: (formulas.regression(rotation=None, trend=None), BUILT),
    "every part, two classes": lambda: (formulas.classifier(2), BUILT),
    "every part, four classes": lambda: (formulas.classifier(4), BUILT),
    "large": formulas.large,
    **{
        f"format 1 {name}": lambda name=name: (
            skrr.load(MODELS / f"format-1-{name}.skrr"),
            SAVED_ROWS,
        )
        for name in SAVED
    },
    "plain": lambda: (fit(X, Y), FAR),
    "several targets": lambda: (fit(X, np.column_stack([NOISY, X[:, 0] * 1e6, 0 * Y])), FAR),
    "extreme units": lambda: (fit(X * UNITS + OFFSETS, 1e-80 * (Y + 1e4)), X * UNITS + OFFSETS),
    "decades": lambda: (fit(np.exp(4 * X), NOISY), np.exp(4 * FAR[:250])),
    "constant": lambda: (fit(X, NOISY - Y, max_centers=0), FAR),
    "mixed": lambda: (fit(MIXED, MIXED_Y), STRANGE),
    "two classes": lambda: (classify(MIXED, np.where(MIXED_Y > 1, "hi", "lo")), STRANGE),
    "three classes": lambda: (classify(*make_classes()[:2]), FAR),
    "one class": lambda: (classify(X, np.ones(200, int)), FAR),
    **{
        name: lambda name=name, options=options: (
            fit_published(X, Y, kernel=name.split()[0], sigma=1.0, alpha=1e-2, **options),
            FAR[:200],
        )
        for name, options in KERNELS.items()
    },
}
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs gcc and g++")
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wdouble-promotion", "-Wshadow"]


@cache
def case(name):
    estimator, rows = CASES[name]()
    return getattr(estimator, "model_", estimator), rows


def expected(model, rows, interval):
    """The C export's outputs, and the size against which their errors are measured."""
    if model.classes is not None:
        return model.predict_proba(rows), 1
    predictions = model.predict(rows).reshape(len(rows), -1)
    # Far out on the trend's tangent, rounding errors grow with the predictions.
    beyond = np.abs(predictions - np.median(predictions, axis=0)) / 10
    spread = np.maximum(predictions[:200].std(axis=0), beyond) + model.estimated_rmse + 1e-300
    if interval is None:
        return predictions, spread
    bounds = model.predict_interval(rows, interval).reshape(len(rows), -1)
    reach = np.abs(bounds - predictions.repeat(2, axis=1)) / 10
    return np.hstack([predictions, bounds]), np.hstack([spread, spread.repeat(2, axis=1) + reach])


def run_c(source, model, rows, interval, folder, name="model"):
    path, library = folder / "model.c", folder / "model.so"
    path.write_text(source, encoding="ascii")
    subprocess.run(["g++", "-x", "c++", *STRICT, "-fsyntax-only", path], check=True)
    subprocess.run(
        ["gcc", "-std=c99", *STRICT, "-O1", "-shared", "-fPIC", path, "-o", library, "-lm"],
        check=True,
    )
    compiled = ctypes.CDLL(str(library))
    inputs = np.ascontiguousarray(model.as_numbers(rows)[:, model.needed(interval is not None)])
    outputs = np.empty_like(expected(model, rows, interval)[0], order="C")
    for x, out in zip(inputs, outputs, strict=True):
        compiled[f"{name}_predict"](x.ctypes, out.ctypes)
        if model.classes is not None:
            assert compiled[f"{name}_classify"](x.ctypes) == out.argmax()
    return outputs


def run_onnx(exported, X):
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(
        exported.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return session.run(None, {session.get_inputs()[0].name: X})


def each_export(test):
    test = pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-9), ("float", 1e-3)])(
        test
    )
    return pytest.mark.parametrize("name", CASES)(
        pytest.mark.filterwarnings("error::UserWarning")(test)
    )


@needs_compiler
@each_export
def test_c_agrees_with_python(name, precision, tolerance, tmp_path):
    model, rows = case(name)
    for interval in [None] if model.intervals is None else [None, 0.9]:
        (folder := tmp_path / str(interval)).mkdir()
        source = skrr.to_c(model, precision=precision, interval=interval)
        wanted, unit = expected(model, rows, interval)
        assert_allclose(
            (run_c(source, model, rows, interval, folder) - wanted) / unit, 0, atol=tolerance
        )
        assert ("math.h" in source) == (precision == "double")


@each_export
def test_onnx_agrees_with_python(name, precision, tolerance):
    model, rows = case(name)
    interval = None if model.intervals is None else 0.9
    found = run_onnx(
        skrr.to_onnx(model, precision=precision, interval=interval), model.as_numbers(rows)
    )
    if model.classes is not None:
        assert found.pop(0).tolist() == model.predict(rows).tolist()
    elif interval:
        found[1:] = [np.stack(found[1:], axis=2).reshape(len(rows), -1)]
    wanted, unit = expected(model, rows, interval)
    assert_allclose((np.hstack(found) - wanted) / unit, 0, atol=tolerance)


@needs_compiler
def test_weights_that_cancel_are_computed_in_double(tmp_path):
    X, y = make_table(noise=0)
    model = fit_published(X, y, sigma=2.0, alpha=1e-14).model_
    assert np.abs(model.formula.weights).max() > 1e4
    with pytest.warns(UserWarning, match="computes in double"):
        source = skrr.to_c(model, precision="float")
    assert_allclose(run_c(source, model, X, None, tmp_path)[:, 0], model.predict(X), atol=1e-6)


@needs_compiler
def test_names_cannot_break_out_of_the_comment(tmp_path):
    nasty = ["*/ int x = ; /*", "a??/\n#error", "$p ${P} {0} \\", "\u202e温度 *\\\n/"]
    table = pd.DataFrame(X, columns=nasty).assign(**{nasty[3]: np.array(nasty)[np.arange(200) % 4]})
    model = classify(table, np.array(nasty)[(Y + np.arange(200) % 2 > 0.5).astype(int)]).model_
    source = skrr.to_c(model, "Sensor_2")
    assert source.index("*/") == source.index("*/\n#include")
    assert_allclose(
        run_c(source, model, table, None, tmp_path, "Sensor_2"), model.predict_proba(table)
    )
    for name in ("a b", "2a", "", "a;", "é", "a\n"):
        with pytest.raises(ValueError, match="name must be"):
            skrr.to_c(model, name)


def test_both_exports_list_the_categories(mixed):
    assert 'x[1]  "alloy": category\n *         0 = "brass"' in skrr.to_c(mixed)
    columns = json.loads(skrr.to_onnx(mixed).metadata_props[0].value)
    assert columns[1] == {
        "name": "alloy",
        "holds": "category",
        "categories": ["brass", "steel", "tin"],
    }


@pytest.mark.parametrize("export", [skrr.to_c, skrr.to_onnx])
def test_what_cannot_be_exported_is_refused(export, fitted, classifier):
    with pytest.raises(ValueError, match="cannot be exported"):
        export(fit_published(X[:30], Y[:30], kernel=lambda a, b: a @ b.T))
    with pytest.raises(ValueError, match="precision must be"):
        export(fitted, precision="half")
    with pytest.raises(ValueError, match="no intervals"):
        export(classifier, interval=0.9)
    with pytest.raises(TypeError, match="fitted"):
        export(skrr.SparseKernelRidge())


@pytest.fixture
def skl2onnx():
    """Its releases can lag behind scikit-learn's. The run on the lowest versions always has it."""
    return pytest.importorskip("skl2onnx", exc_type=ImportError)


def test_whole_pipelines_export(skl2onnx):
    steps = StandardScaler(), skrr.SeparabilitySelector(3)
    pipeline = make_pipeline(*steps, skrr.SparseKernelRidge()).fit(X, Y)
    bounds = pipeline[-1].predict_interval(pipeline[:-1].transform(X))
    (found,) = run_onnx(skrr.to_onnx(pipeline, interval=0.9), X)
    assert_allclose(found, np.column_stack([pipeline.predict(X), bounds]), atol=1e-9)

    pipeline = make_pipeline(StandardScaler(), skrr.SparseKernelClassifier()).fit(
        X, np.where(Y > 0, "a", "b")
    )
    labels, probabilities = run_onnx(skrr.to_onnx(pipeline), X)
    assert_array_equal(labels, pipeline.predict(X))
    assert_allclose(probabilities, pipeline.predict_proba(X), atol=1e-9)


GAPS = np.where(np.random.default_rng(0).random(X.shape) < [0.1, 0, 0.1, 1], np.nan, X)
BINS = {"n_bins": [2, 3, 4, 5], "strategy": "uniform"}


@pytest.mark.filterwarnings("ignore:Skipping features without any observed values")
@pytest.mark.parametrize(
    ("step", "rows"),
    [
        (SimpleImputer(), GAPS),
        (SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True), GAPS),
        (SimpleImputer(strategy="constant", fill_value=0.1, add_indicator=True), X),
        (SimpleImputer(missing_values=-999, add_indicator=True), np.nan_to_num(GAPS, nan=-999)),
        (make_column_transformer((SimpleImputer(), [0, 2]), (StandardScaler(), [1])), GAPS),
        (PolynomialFeatures(3), X),
        (KBinsDiscretizer(encode="ordinal", **BINS), X.round()),
        (KBinsDiscretizer(encode="onehot-dense", **BINS), X.round()),
        (MinMaxScaler(), X),
        (RobustScaler(), X),
        (PCA(3), X),
    ],
)
def test_common_steps_load_and_agree_with_python(step, rows, skl2onnx):
    last = skrr.BackwardDeletionRidge(sigma=2.0, alpha=1e-2)
    pipeline = make_pipeline(step, last).fit(rows, Y)
    (found,) = run_onnx(skrr.to_onnx(pipeline), rows)
    assert last.n_centers_ > 0
    assert_allclose(found[:, 0], pipeline.predict(rows), atol=1e-9)


def test_skl2onnx_converts_with_its_own_defaults(fitted, classifier, skl2onnx):
    skrr.register_converters()
    single = X.astype(np.float32)
    assert_allclose(
        run_onnx(skl2onnx.to_onnx(fitted, single), single)[0][:, 0],
        fitted.predict(single),
        atol=1e-6,
    )
    labels, maps = run_onnx(skl2onnx.to_onnx(classifier, single), single)
    assert_array_equal(labels, classifier.predict(single))
    assert_allclose(pd.DataFrame(maps), classifier.predict_proba(single), atol=1e-6)
