"""A few points trim a model for a new unit, in Python, from the command and in C."""

import gzip
import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from compiled import STRICT, Export
from numpy.testing import assert_allclose

import skrr
from skrr.cli.main import main

NOISE = 0.02
BENCH = np.random.default_rng(0).uniform(0, 1, (40, 2))
POINTS = np.array([[a, b] for a in (0, 0.5, 1) for b in (0.1, 0.9)])
NEW = np.random.default_rng(1).uniform(0.05, 0.95, (200, 2))


def respond(X, unit):
    """Units differ in offset, gain, drift and bow."""
    a, b = X.T
    return 100 * a + 20 * a * b + 9 * a**3 + 30 * b + np.c_[a**0, a, b, a * (1 - a)] @ unit


def bench(n_units=20):
    rng = np.random.default_rng(2)
    y = np.concatenate([respond(BENCH, rng.normal(0, 2, 4)) for _ in range(n_units)])
    X = pd.DataFrame(np.tile(BENCH, (n_units, 1)), columns=["a", "b"])
    return X, y + rng.normal(0, NOISE, len(y)), np.arange(n_units).repeat(len(BENCH))


UNIT = np.array([2.0, -3.0, 2.5, -2.0])


@pytest.fixture(scope="module")
def family():
    X, y, units = bench()
    return skrr.SparseKernelRidge().fit(X, y, groups=units).model_


@pytest.fixture(scope="module")
def logged():
    """Two targets, of which one has a log link, and a category."""
    X, y, units = bench(10)
    X["kind"] = np.where(np.arange(len(X)) % 2, "p", "q")
    y = np.c_[y + 40 * (X["kind"] == "p"), np.exp(y / 15)]
    return skrr.SparseKernelRidge().fit(X, y, groups=units).model_


def rmse(model, truth):
    return np.sqrt(np.mean((model.predict(NEW) - truth) ** 2))


def test_a_few_points_trim_a_unit_to_the_noise(family):
    y, truth = respond(POINTS, UNIT), respond(NEW, UNIT)
    unit = skrr.recalibrate(family, POINTS, y)
    assert rmse(unit, truth) < 2 * NOISE
    assert rmse(skrr.recalibrate(replace(family, family=None), POINTS, y), truth) > 10 * NOISE
    assert NOISE / 2 < unit.estimated_rmse[0] < 3 * NOISE
    stds = unit.predict(NEW, return_std=True)[1]  # which widen for a row far from the others
    assert_allclose(np.percentile(stds, [0, 90]), unit.estimated_rmse[0], rtol=0.5)
    assert family.trims is None
    assert family.estimated_rmse[0] > 1  # which is still that of a unit with no trim


def test_fewer_points_than_trims_help_and_say_how_far(family):
    one, six = (skrr.recalibrate(family, X, respond(X, UNIT)) for X in (POINTS[2:3], POINTS))
    assert 10 * six.estimated_rmse[0] < one.estimated_rmse[0] < family.estimated_rmse[0]
    assert_allclose(one.predict(POINTS[2:3]), respond(POINTS[2:3], UNIT), atol=NOISE)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_units_that_differ_in_one_way_get_one_trim(scale):
    rng, units = np.random.default_rng(0), np.arange(12).repeat(40)
    X = rng.uniform(0, 1, (480, 2))
    y = scale * (respond(X, 0 * UNIT) + rng.normal(0, 3, 12)[units] + rng.normal(0, 0.1, 480))
    model = skrr.SparseKernelRidge().fit(X, y, groups=units).model_
    for own, count in ((model, 1), (replace(model, family=None), 2)):
        unit = skrr.recalibrate(own, X[:9], y[:9])
        assert len(unit.trims) == count
        assert np.abs(unit.predict(X[:40]) - y[:40]).max() < 5 * scale


def test_a_link_that_only_suits_the_units_scatter_is_dropped():
    rng, X = np.random.default_rng(0), np.tile(BENCH, (20, 1))
    units = np.arange(20).repeat(len(BENCH))
    y = (20 + respond(X, 0 * UNIT)) * rng.normal(1, 0.05, 20)[units] + rng.normal(0, NOISE, 800)
    model = skrr.SparseKernelRidge().fit(X, y, groups=units)
    unit = skrr.recalibrate(model, POINTS, 1.1 * (20 + respond(POINTS, 0 * UNIT)))
    assert not unit.formula.logarithmic
    assert rmse(unit, 1.1 * (20 + respond(NEW, 0 * UNIT))) < NOISE


def test_a_wrong_point_gets_a_warning(family):
    with pytest.warns(UserWarning, match="unlike"):
        skrr.recalibrate(family, POINTS, respond(POINTS, UNIT) + 50 * np.eye(6)[0])


def test_without_groups_it_is_an_offset_and_a_gain(fitted):
    model = replace(fitted.model_, formula=replace(fitted.model_.formula, bounds=None))
    X = np.random.default_rng(0).uniform(0, 1, (30, model.n_columns))
    y = 3 - 2 * model.predict(X)
    unit = skrr.recalibrate(fitted, X[:3], y[:3])
    assert_allclose(unit.trims, [3, -2], atol=1e-6)
    assert_allclose(unit.predict(X), y, atol=1e-6)
    assert_allclose(skrr.recalibrate(model, X[:1], model.predict(X[:1]) + 5).trims, [5, 1])


def test_several_targets_and_a_log_link(logged):
    def table(X):
        y = respond(X, UNIT)
        return pd.DataFrame(X, columns=["a", "b"]).assign(kind="q"), np.c_[y, np.exp(y / 15)]

    assert logged.formula.logarithmic == (1,)
    unit, (X, y) = skrr.recalibrate(logged, *table(POINTS)), table(NEW)
    assert_allclose(unit.predict(X)[:, 0], y[:, 0], atol=10 * NOISE)
    assert_allclose(unit.predict(X)[:, 1], y[:, 1], rtol=0.02)
    with pytest.raises(ValueError, match="must be positive"):
        skrr.recalibrate(logged, X, -y)


def test_bad_input(family, classifier):
    for X, y, message in [
        (POINTS, np.zeros(5), "y has shape"),
        (POINTS, np.full(6, np.nan), "missing value"),
        (POINTS[:0], [], "at least one point"),
        (POINTS[:, :1], np.zeros(6), "2 columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            skrr.recalibrate(family, X, y)
    with pytest.raises(ValueError, match="classifier"):
        skrr.recalibrate(classifier, POINTS, np.zeros(6))


def test_files_keep_the_family_and_the_trims(family, tmp_path):
    path, y = tmp_path / "model.skrr", respond(POINTS, UNIT)
    skrr.save(family, path)
    document = json.loads(gzip.decompress(path.read_bytes()))
    skrr.save(skrr.recalibrate(skrr.load(path), POINTS, y), path)
    unit, loaded = skrr.recalibrate(family, POINTS, y), skrr.load(path)
    assert_allclose(loaded.trims, unit.trims)
    assert_allclose(loaded.predict_interval(NEW), unit.predict_interval(NEW))

    document["family"]["owners"].pop()
    path.write_bytes(gzip.compress(json.dumps(document, separators=(",", ":")).encode()))
    with pytest.raises(skrr.ModelFileError, match="damaged"):
        skrr.load(path)


def test_the_command(family, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    skrr.save(family, "family.skrr")
    y = respond(POINTS, UNIT)
    pd.DataFrame({"y": y, "b": POINTS[:, 1], "a": POINTS[:, 0]}).to_csv("few.csv", index=False)
    assert main(["recalibrate", "family.skrr", "few.csv", "-t", "y", "-o", "unit.skrr"]) == 0
    unit, printed = skrr.recalibrate(family, POINTS, y), capsys.readouterr().out
    plain, whole = (np.array(own.split(","), float) for own in re.findall("Trims.*: (.*)", printed))
    assert_allclose([plain, whole / 2**20], [unit.trims] * 2, atol=1e-6)
    frame = pd.DataFrame(NEW, columns=["a", "b"])
    assert_allclose(skrr.load("unit.skrr").predict(frame), unit.predict(NEW))

    few = pd.read_csv("few.csv")
    pd.concat([few, few.sum().to_frame().T]).to_csv("summed.csv", index=False)
    assert main(["recalibrate", "family.skrr", "summed.csv", "-t", "y", "-o", "unit.skrr"]) == 0
    assert "the columns' totals" in capsys.readouterr().out
    assert_allclose(skrr.load("unit.skrr").predict(frame), unit.predict(NEW))


_MAIN = """
#include <stdio.h>
int main(void)
{
    KIND x[MODEL_N_INPUTS + MODEL_N_TRIMS], out[MODEL_N_OUTPUTS];
    while (fread(x, sizeof x, 1, stdin)) {
        model_predictSUFFIX_trimmed(x, x + MODEL_N_INPUTS, out);
        fwrite(out, sizeof out, 1, stdout);
    }
    return 0;
}
"""


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize("which", ["family", "logged"])
@pytest.mark.parametrize(
    ("precision", "kind", "suffix", "dtype"),
    [("double", "double", "", float), ("float", "float", "f", "f4"), ("int", "int32_t", "i", "i4")],
)
def test_c_takes_the_trims(which, precision, kind, suffix, dtype, request, tmp_path):
    model = request.getfixturevalue(which)
    X = pd.DataFrame(NEW, columns=["a", "b"]).assign(kind="q")
    y = respond(NEW[:9], UNIT)
    unit = skrr.recalibrate(model, X[:9], y if which == "family" else np.c_[y, np.exp(y / 15)])
    export = Export(skrr.to_c(model, precision=precision))
    assert "TRIMS" not in skrr.to_c(unit, precision=precision)
    assert export.macro("N_TRIMS") == len(unit.trims)
    assert f"model_predict{suffix}_trimmed(" in skrr.to_c_header(model, precision=precision)
    (tmp_path / "main.c").write_text(
        export.source + _MAIN.replace("KIND", kind).replace("SUFFIX", suffix)
    )
    checked = ["-fsanitize=undefined", "-fno-sanitize-recover=all"]
    subprocess.run(
        ["gcc", "-std=c99", *STRICT, *checked, "main.c", "-lm"], cwd=tmp_path, check=True
    )

    trims = np.tile(unit.trims * export.macro("TRIM_SCALE", 1), (len(X), 1))
    values = model.as_numbers(X)[:, model.needed()]
    raw = np.c_[values if precision == "double" else export.encode(values), trims].astype(dtype)
    if precision == "int":  # no input and no trim may overflow
        ends = np.random.default_rng(0).choice([-(2**31), 1 - 2**31, 0, 2**31 - 1], raw.shape)
        raw = np.vstack([raw, ends.astype(dtype)])
    printed = subprocess.check_output(tmp_path / "a.out", input=raw.tobytes())
    found = export.decode(np.frombuffer(printed, dtype).reshape(len(raw), -1))[: len(X)]
    gaps = np.abs(found - unit.predict(X).reshape(found.shape)).max(axis=0)
    assert (gaps < np.maximum(unit.estimated_rmse / 5, 5e-5 * np.ptp(found, axis=0))).all()
