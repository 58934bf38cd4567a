"""The float and integer exports as firmware uses them: sanitised, cross-compiled and emulated."""

import re
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import formulas
import numpy as np
import pytest
from compiled import MISSING, STRICT, Export
from firmware_chips import AVR, CORES, HAS_ARM, HAS_AVR, on_avr, on_cortex
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from tables import fit, fit_published, make_table

import skrr
from skrr.cli.main import main
from skrr.export.c import write_c
from skrr.export.cgen.choice import choose
from skrr.export.cgen.horner import make_scheme
from skrr.export.probes import make_probes
from skrr.export.request import Request
from skrr.runtime.encoding import Encoding
from skrr.runtime.formula import Formula, Trend, factors_of
from skrr.runtime.numpy_ops import NUMPY
from skrr.runtime.ops import Centers
from skrr.runtime.schema import Schema

pytestmark = [
    pytest.mark.skipif(not shutil.which("g++"), reason="needs gcc and g++"),
    pytest.mark.filterwarnings("error::UserWarning"),
]
ROWS = formulas.make_rows()
each_precision = pytest.mark.parametrize("precision", ["float", "int"])


def cubic(low, high, warp=0.0, link=(), size=1.0):
    """A model of one column, and rows for it."""
    scale = 1 / (np.log1p(warp * (high - low)) if warp else high - low)
    encoding = Encoding.of_numbers(np.zeros(1, int), *np.c_[[low, high, low, scale, warp]])
    trend = Trend(np.c_[[1, 3]], size * np.c_[[2.0, -1.0]])
    formula = Formula(np.zeros(1), encoding, trend=trend, logarithmic=link)
    model = skrr.Model(
        formula, 9, 1, ranges={0: (low, high)}, estimated_rmse=np.full(1, size / 100)
    )
    return model, np.c_[(np.geomspace if warp else np.linspace)(low, high, 101)]


CASES = {
    "every part": lambda: (formulas.regression(error=3), ROWS),
    "small error": lambda: (formulas.regression(error=1e-6, logarithmic=()), ROWS),
    "two classes": lambda: (formulas.classifier(2), ROWS),
    "four classes": lambda: (formulas.classifier(4), ROWS),
    "constant": lambda: (formulas.as_model(Formula(np.array([-3.7]))), ROWS),
    "fitted": lambda: (fit(*make_table()).model_, make_table(seed=1)[0]),
    "seconds of an hour": lambda: cubic(1.7e9, 1.7e9 + 3600),
    "milliseconds of a day": lambda: cubic(1.7e12, 1.7e12 + 8.64e7),
    "six decades": lambda: cubic(1e-3, 1e3, warp=1e3),
    "log link": lambda: cubic(-1.0, 1.0, link=(0,), size=5.0),
    "tiny units": lambda: cubic(1e-60, 3e-60, size=1e-70),
}
each_case = pytest.mark.parametrize("name", CASES)


@cache
def case(name, precision):
    """A model, its export, the export's inputs for some rows, and Python's outputs."""
    model, rows = CASES[name]()
    export = Export(skrr.to_c(model, precision=precision))
    wanted = model.predict(rows) if model.classes is None else model.predict_proba(rows)
    return model, export, export.encode(rows[:, model.needed()]), wanted.reshape(len(rows), -1)


def assert_close(model, found, wanted):
    allowed = 0.01
    if model.classes is None:
        error = 1e-5 if model.estimated_rmse is None else model.estimated_rmse
        allowed = np.maximum(error / 10, 1e-5 * np.ptp(wanted, axis=0))
    assert (np.abs(found - wanted) <= allowed).all()


@each_case
@each_precision
def test_new_rows_keep_within_the_allowed_gap(name, precision, tmp_path):
    model, export, raw, wanted = case(name, precision)
    outputs, classes, _ = export.run(raw, tmp_path)
    assert_close(model, export.decode(outputs), wanted)
    if model.classes is not None:
        assert (wanted[np.arange(len(raw)), classes.astype(int)] > wanted.max(axis=1) - 0.02).all()


@pytest.mark.parametrize("name", ["every part", "small error", "four classes", "six decades"])
@each_precision
def test_the_stated_gap_is_that_of_the_compiled_code(name, precision, tmp_path):
    model, export, _, _ = case(name, precision)
    build = choose(Request(model, None), precision).core
    outputs = export.run(export.encode(build.probes.rows), tmp_path)[0]
    gaps = np.abs(export.decode(outputs) - model_outputs(model, build.probes.rows)).max(axis=0)
    if precision == "int":
        assert_array_equal(outputs, build.found)
    # A compiler may fuse or reorder float's operations, which rounds them differently.
    assert_allclose(np.log(export.stated_gaps / gaps), 0, atol=0.05 if precision == "int" else 1.5)


def model_outputs(model, rows):
    return model.predict(rows) if model.classes is None else model.predict_proba(rows)


@each_case
def test_no_input_overflows_the_integers(name, tmp_path):
    model, export, raw, _ = case(name, "int")
    rng = np.random.default_rng(0)
    extremes = [MISSING, MISSING + 1, -MISSING - 1, 0, 1, -1]
    shape = (6000, raw.shape[1])
    wild = rng.integers(MISSING, -MISSING, shape) >> rng.integers(31, size=shape)
    pools = [rng.choice(extremes, shape), wild, raw[rng.integers(len(raw), size=len(wild))]]
    inputs = np.choose(rng.integers(3, size=shape), pools).astype(np.int32)
    outputs = export.decode(export.run(inputs, tmp_path)[0])
    if model.classes is not None:
        assert_allclose(outputs.sum(axis=1), 1, atol=1e-3)
    assert not re.search(r"\b(float|double|int64_t)\b", export.source)


def test_integers_hold_far_inputs_at_the_edges(tmp_path):
    model, export, _, _ = case("small error", "int")
    rows, formula = formulas.strange_rows(), model.formula
    rows[:, 1:3] = rows[:, 1:3].clip(0.1, [100, 4000]).round()  # which saturate within the edges
    points = formula.encoding.of_table(rows)
    held = formula.at_points(points.clip(*formula.edges))
    assert np.abs(held - model.predict(rows)).max() > 0.1
    assert_allclose(export.decode(export.run(export.encode(rows), tmp_path)[0]), held, atol=1e-3)


def test_a_large_model_in_integers(tmp_path):
    model, rows = formulas.large()
    export = Export(skrr.to_c(model, precision="int"))
    outputs = export.run(export.encode(rows), tmp_path)[0]
    assert_allclose(export.decode(outputs), model.predict_proba(rows), atol=0.01)
    assert len(re.findall(";", export.source)) < 200  # loops, and not a statement for each number


def test_integers_widen_only_where_they_must():
    narrow, wide = (case(name, "int")[1].source for name in ("four classes", "small error"))
    assert "int16_t model_centers" in narrow
    assert "int32_t model_centers" in wide


def test_probes_reach_the_centres_through_a_nearly_singular_rotation():
    model = formulas.large(20, 60, 3, categories=3)[0]
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(60, 60)))[0] * 4
    rotation[:, -1] *= 1e-9
    centers = Centers(model.formula.centers.positions @ rotation)
    formula = replace(model.formula, rotation=rotation, centers=centers)
    rows = make_probes(Request(replace(model, formula=formula), None)).rows
    kernels = NUMPY.gaussians(formula.encoding.of_table(rows) @ rotation, centers)
    assert np.mean(kernels.max(axis=1) > 0.1) > 0.1


def test_whole_numbers_pass_as_they_are():
    scales, offsets = case("every part", "int")[1].units("INPUT")
    assert (scales == 1).tolist() == [False, False, True, False, True]
    assert not offsets.any()


def test_what_integers_cannot_do_is_refused():
    with pytest.raises(ValueError, match=r"gap from Python would be .* too many decades"):
        skrr.to_c(cubic(1e-9, 1e3, warp=1e9)[0], precision="int")
    with pytest.raises(ValueError, match="intervals"):
        skrr.to_c(formulas.regression(), precision="int", interval=0.9)
    with pytest.raises(ValueError, match="laplacian"):
        skrr.to_c(fit_published(*make_table(40), kernel="laplacian"), precision="int")
    with pytest.raises(ValueError, match="precision must be"):
        skrr.to_onnx(formulas.regression(), precision="int")


def test_float_keeps_its_functions_when_it_computes_in_double(tmp_path):
    X, y = make_table(noise=0)
    model = fit_published(X, y, sigma=2.0, alpha=1e-14).model_
    with pytest.warns(UserWarning, match="computes in double"):
        export = Export(skrr.to_c(model, precision="float"))
    gaps = export.decode(export.run(export.encode(X), tmp_path)[0])[:, 0] - model.predict(X)
    assert 0.1 < np.abs(gaps).max() / export.stated_gaps[0] < 2


def test_float_holds_inputs_beyond_a_logarithms_pole(tmp_path):
    model = cubic(0.1, 0.7, warp=0.3)[0]
    encoding = replace(model.formula.encoding, low=np.array([0.1 - (1 - 1e-13) / 0.3]))
    model = replace(model, formula=replace(model.formula, encoding=encoding))
    export, rows = Export(skrr.to_c(model, precision="float")), np.array([[-3.3], [-1e30]])
    assert_allclose(export.run(export.encode(rows), tmp_path)[0], model.predict(rows), rtol=1e-3)


def test_float_follows_twelve_decades(tmp_path):
    model, rows = cubic(1e-9, 1e3, warp=1e9)
    export = Export(skrr.to_c(model, precision="float"))
    assert_allclose(export.run(export.encode(rows), tmp_path)[0], model.predict(rows), atol=1e-5)


@each_precision
def test_the_range_check_agrees_with_python(precision, tmp_path):
    model, export, _, _ = case("every part", precision)
    ends = np.transpose(list(formulas.RANGES.values()))
    steps = np.diag([1e-4, 1e-3, 1, 1e-4, 1])
    gaps = np.where(np.eye(5), np.nan, ends[0])
    rows = np.vstack([ROWS, formulas.strange_rows(), ends, ends[0] - steps, ends[1] + steps, gaps])
    assert_array_equal(export.run(export.encode(rows), tmp_path)[2], model.in_range(rows))


@each_precision
def test_the_self_test_notices_a_wrong_constant(precision, tmp_path):
    _, export, raw, _ = case("seconds of an hour", precision)
    spoiled = re.sub(
        r"(model_coefficients\S* MODEL_FLASH = \{\s+\{)[^,]+", r"\g<1>0", export.source
    )
    with pytest.raises(subprocess.CalledProcessError, match=r"a\.out"):
        Export(spoiled).run(raw, tmp_path)


@given(st.lists(st.lists(st.integers(0, 3), min_size=3, max_size=3), min_size=1, max_size=30))
def test_horners_rule_gives_any_polynomial(powers):
    rng, powers = np.random.default_rng(0), np.array(powers)
    x, coefficients = rng.normal(size=3), rng.normal(size=(len(powers), 1))
    scheme = make_scheme(factors_of(powers), coefficients)
    found = scheme.run(scheme.coefficients[0], lambda v, at: v * x[at])
    assert_allclose(found, np.prod(x**powers, axis=1) @ coefficients)


def test_two_models_link_into_one_program_by_their_headers(tmp_path):
    names = ("load (kN)", "load kN", "温度", "*/ #error", "alloy")
    schema = Schema(categories={4: ("tin", "Tin", "6061-T6", "", "??/")})
    model = replace(formulas.classifier(), schema=schema, column_names=names)
    for name, precision in (("first", "int"), ("second", "float")):
        (tmp_path / f"{name}.c").write_text(skrr.to_c(model, name, precision=precision))
        (tmp_path / f"{name}.h").write_text(skrr.to_c_header(model, name, precision=precision))
    (tmp_path / "main.cpp").write_text("""
        #include "first.h"
        #include "second.h"
        #include "first.h"
        static_assert(FIRST_X_LOAD_KN == 0 && FIRST_X_ALLOY == 4 && SECOND_CLASS_3 == 3, "");
        static_assert(FIRST_X_ALLOY_6061_T6 == 2 && FIRST_MODEL_ID != SECOND_MODEL_ID, "");
        int main() {
            const int32_t a[FIRST_N_INPUTS] = {0, 9 * FIRST_INPUT_SCALE_1, 900, 0, 0};
            const float b[SECOND_N_INPUTS] = {0, 9, 900, 0, 0};
            return first_classifyi(a) + 10 * second_classifyf(b);
        }""")
    subprocess.run(["gcc", *STRICT, "first.c", "second.c", "main.cpp"], cwd=tmp_path, check=True)
    best = model.on_numbers().predict([[0, 9, 900, 0, 0]])[0]
    assert subprocess.run(tmp_path / "a.out").returncode == 11 * best


COMPILERS = {
    "clang": ["clang", "-std=c99", "-Wconversion"],
    "C++": ["g++", "-x", "c++", "-O2"],
    "Cortex-M0+": ["arm-none-eabi-gcc", *CORES["M0+"], "-std=c99", "-Os"],
    "AVR": [*AVR, "-std=c99", "-Os"],
    "AVR C++": [*AVR, "-x", "c++", "-std=gnu++11", "-Os"],
}


@pytest.mark.parametrize("command", COMPILERS.values(), ids=COMPILERS)
def test_no_compiler_warns(command, tmp_path):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    names = ("every part", "four classes", "constant", "milliseconds of a day")
    sources = [case(name, precision)[1].source for name in names for precision in ("float", "int")]
    for precision in ("double", "float"):
        sources.append(skrr.to_c(formulas.regression(), precision=precision, interval=0.9))
    for source in sources:
        (tmp_path / "model.c").write_text(source)
        flags = [*STRICT, "-DMODEL_SELF_TEST", "-c", "model.c"]
        subprocess.run([*command, *flags], cwd=tmp_path, check=True)


@pytest.mark.skipif(not HAS_ARM, reason="needs arm-none-eabi-gcc and unicorn")
@pytest.mark.parametrize("name", ["every part", "small error", "four classes"])
@pytest.mark.parametrize(("precision", "core"), [("int", "M0+"), ("float", "M4F")])
def test_on_a_cortex_with_no_library(name, precision, core):
    model, export, raw, wanted = case(name, precision)
    run = on_cortex(export.source, f"model_predict{export.suffix}", core, raw[:20], wanted.shape[1])
    assert_close(model, np.vstack([export.decode(run.outputs), wanted[20:]]), wanted)
    assert not [own for own in run.symbols if re.match("__aeabi_([df]|lmul)|expf?$|logf?$", own)]
    assert run.stack < 400
    if model.classes is not None:
        chosen = on_cortex(export.source, f"model_classify{export.suffix}", core, raw[:20])
        assert_array_equal(chosen.returned, run.outputs.argmax(axis=1))
        assert chosen.instructions < run.instructions - 100  # it computes no softmax


@pytest.mark.skipif(not HAS_AVR, reason="needs avr-gcc and simavr")
@pytest.mark.parametrize(
    "name", ["every part", "small error", "four classes", "seconds of an hour"]
)
@each_precision
def test_on_an_avr_with_no_constant_in_ram(name, precision):
    model, export, raw, wanted = case(name, precision)
    outputs, ram = on_avr(export.source, f"model_predict{export.suffix}", raw[:12], wanted.shape[1])
    assert_close(model, np.vstack([export.decode(outputs), wanted[12:]]), wanted)
    assert ram == 0


def test_the_command_writes_a_header_and_tells_the_cost(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    skrr.save(model := case("fitted", "int")[0], "model")
    assert (
        main(
            ["export", "model", "-o", "s.c", "--header", "s.h", "--name", "s", "--precision", "int"]
        )
        == 0
    )
    assert Path("s.h").read_text() == skrr.to_c_header(model, "s", precision="int")
    assert Path("s.c").read_text() == skrr.to_c(model, "s", precision="int")
    assert re.search(r"Constants: +[\d,]+ bytes\nOperations: +[\d,]+ ", capfd.readouterr().out)
    assert main(["export", "model", "-o", "s.onnx", "--header", "t.h"]) == 1


def test_the_cost_is_that_of_the_centres_and_weights():
    files = write_c(formulas.large(200, 30, 10, categories=3)[0], "model", "float", None)
    assert files.n_bytes == pytest.approx(4 * 200 * (30 + 10), rel=0.05)
    assert files.n_operations == pytest.approx(200 * (3 * 30 + 20 + 2 * 10), rel=0.05)
