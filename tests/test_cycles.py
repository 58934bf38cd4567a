"""A date's cycles, and columns that wrap."""

import gzip
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from tables import classify, fit, rmse

import skrr
from skrr.cli.main import main
from skrr.data.prepared.cycles import DAY, WEEK, YEAR, helpful
from skrr.runtime.numpy_ops import NUMPY, NumpyOps
from skrr.runtime.ops import Ops

NOISE = 0.5


def stamps(count, days, seed=0, start="2022-01-01"):
    hours = np.random.default_rng(seed).integers(24 * days, size=count)
    return pd.DataFrame({"time": pd.Timestamp(start) + pd.to_timedelta(hours, "h")})


def load(table):
    time = table["time"].dt
    day, year = 2 * np.pi * time.hour / 24, 2 * np.pi * time.day_of_year / 365.25
    return (
        5 * np.sin(day) + 2 * np.cos(2 * day) - 4 * (time.day_of_week >= 5) + 3 * np.cos(year)
    ).values


def noise(count, seed=1):
    return np.random.default_rng(seed).normal(0, NOISE, count)


def periods(model):
    return {cycle.period for cycle in model.formula.encoding.cycles.values()}


@pytest.fixture(scope="module")
def model():
    table = stamps(700, 800)
    return fit(table, load(table) + noise(700)).model_


def test_the_cosine_by_folds_is_numpys():
    doublings = np.array([0, 5, 16])
    turns = np.random.default_rng(0).uniform(-1.2, 1.2, (500, 3)) * 2**doublings
    turns[:9, 0] = np.arange(-4, 5) / 4
    expected = np.cos(2 * np.pi * turns.clip(-(2**doublings), 2**doublings))
    assert_allclose(NUMPY.cosine(turns, doublings), expected, atol=1e-9)
    assert_allclose(Ops.cosine(NumpyOps(), turns, doublings), expected, atol=1e-9)


def test_a_load_is_predicted_from_its_timestamp_alone(model):
    assert periods(model) == {DAY, WEEK, YEAR}
    later = stamps(1000, 200, start="2024-04-01")
    assert rmse(model.predict(later), load(later)) < NOISE


def test_only_cycles_that_help_are_offered():
    seconds = 19_000 * DAY + 3600.0 * np.random.default_rng(0).integers(24 * 800, size=400)
    on_mondays = pd.to_datetime(seconds, unit="s").day_of_week == 0
    assert sum(bool(helpful(seconds, noise(400, seed)[:, None])) for seed in range(50)) <= 5
    (cycle, limits), *others = helpful(seconds, (on_mondays + noise(400))[:, None])
    assert len(others) <= 3
    assert_array_equal(cycle.of(seconds).clip(*limits), np.where(on_mondays, *limits[::-1]))
    assert not helpful(seconds[:1], np.ones((1, 1)))
    assert not helpful(seconds % DAY, np.sin(seconds / DAY * 2 * np.pi)[:, None])  # of one day


def test_a_weekend_may_differ_in_its_shape_alone():
    table = stamps(600, 60)
    time = table["time"].dt
    y = (np.sin(2 * np.pi * time.hour / 24) * np.where(time.day_of_week >= 5, -3, 3)).values
    assert rmse(fit(table, y + noise(600)).predict(table), y) < NOISE


def test_classes_and_gaps():
    table, new = stamps(500, 40), stamps(500, 40, seed=1, start="2022-03-01")
    is_open = [
        own["time"].dt.hour.between(9, 17) & (own["time"].dt.day_of_week < 5)
        for own in (table, new)
    ]
    table.loc[:20, "time"] = pd.NaT
    classifier = classify(table, is_open[0])
    assert classifier.score(new, is_open[1]) > 0.93
    assert np.isfinite(classifier.predict_proba(table)).all()


def test_a_large_table_is_refined_with_its_cycles(small_samples):
    table = stamps(6000, 800)
    assert rmse(fit(table, load(table) + noise(6000)).predict(table), load(table)) < NOISE / 2


def test_cycles_are_saved_and_checked(model, tmp_path):
    table, path = stamps(50, 3000), tmp_path / "model"
    skrr.save(model, path)
    assert_array_equal(skrr.load(path).predict_interval(table), model.predict_interval(table))
    text = gzip.decompress(path.read_bytes())
    for at, value in ((0, 99), (1, 0), (3, 10**6), (3, 0.5)):
        document = json.loads(text)
        document["encoding"]["cycles"][0][at] = value
        path.write_bytes(gzip.compress(json.dumps(document, separators=(",", ":")).encode()))
        with pytest.raises(skrr.ModelFileError, match="damaged"):
            skrr.load(path)


def test_cycles_are_differentiated_and_explained(model):
    table, second = stamps(30, 800, seed=2), pd.Timedelta(1, "s")
    change = (model.predict(table + second) - model.predict(table - second)) / 2
    assert_allclose(model.gradient(table)[:, 0], change, atol=1e-9)
    assert_allclose(model.contributions(table).sum(axis=1), model.predict(table))


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.filterwarnings("ignore:float cannot follow")  # years of seconds may need double
@pytest.mark.parametrize("precision", ["float", "int"])
def test_cycles_export_to_c(precision, model, tmp_path):
    from compiled import Export

    table, export = stamps(300, 1400, seed=4), Export(skrr.to_c(model, precision=precision))
    found = export.decode(export.run(export.encode(model.as_numbers(table)), tmp_path)[0])
    assert_allclose(found[:, 0], model.predict(table), atol=NOISE / 5)


def test_cycles_export_to_onnx(model):
    table = stamps(300, 9000, seed=4)
    session = InferenceSession(skrr.to_onnx(model).SerializeToString())
    (found,) = session.run(None, {"X": model.as_numbers(table)})
    assert_allclose(found[:, 0], model.predict(table), atol=1e-7)


def angles(count, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"speed": rng.uniform(1, 2, count), "angle": rng.uniform(0, 360, count)})
    return table, table["speed"] * np.exp(np.cos(np.radians(table["angle"] - 20)))


def test_a_periodic_column_wraps():
    (table, y), (new, truth) = angles(80), angles(300, seed=1)
    model = fit(table, y, periodic={"angle": 360})
    assert rmse(model.predict(new), truth) < 0.02
    for turns in (-3, 1, 50):
        moved = new.assign(angle=new["angle"] + 360 * turns)
        assert_allclose(model.predict_interval(moved), model.predict_interval(new), atol=1e-6)
    by_position = fit(table.to_numpy(), y, periodic={1: 360})
    assert_allclose(by_position.predict(new.to_numpy()), model.predict(new))
    effect = skrr.EffectDisplay.from_estimator(model, 1, moved + table, ax=Figure().subplots())
    assert 0 <= effect.effect.grid.min() < effect.effect.grid.max() < 360


def test_a_periodic_column_may_have_gaps_or_be_a_date():
    table, y = angles(200)
    table.loc[:19, "angle"] = np.nan
    classifier = classify(table, np.where(table["angle"].isna(), 2, y > 2), periodic={"angle": 360})
    assert classifier.score(table, np.where(table["angle"].isna(), 2, y > 2)) > 0.9
    tide, times = pd.Timedelta(hours=12.42), stamps(200, 100)
    height = np.sin(2 * np.pi * ((times["time"] - times["time"][0]) / tide))
    model = fit(times, height, periodic={"time": tide})
    assert_allclose(model.predict(times + 1000 * tide), height, atol=0.01)


@pytest.mark.parametrize(
    ("periodic", "message"),
    [
        (["angle"], "must be a dict"),
        ({"angel": 360}, "did you mean 'angle'"),
        ({"angle": 0}, "positive number"),
        ({"angle": "360"}, "positive number"),
        ({"angle": np.inf}, "positive number"),
        ({"angle": 1e-20}, "lost in the rounding"),
        ({"side": 2}, "'side' holds text"),
    ],
)
def test_bad_periods(periodic, message):
    table, y = angles(20)
    with pytest.raises(ValueError, match=message):
        fit(table.assign(side=["left", "right"] * 10), y, periodic=periodic)


@pytest.mark.parametrize("streamed", [False, True])
def test_the_command_takes_periods(streamed, small_samples, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = angles(4000 if streamed else 60)[0]
    table.assign(y=np.sin(np.radians(table["angle"]))).to_csv("table.csv", index=False)
    command = ["fit", "table.csv", "-t", "y", "-o", "model", "--periodic"]
    assert main([*command, "Angle=360"]) == 0
    assert not re.search("Equation:.*angle", capsys.readouterr().out)  # it is no polynomial in that
    assert_allclose(skrr.load("model").predict([[1.5, 450]]), 1, atol=0.01)
    assert main([*command, "angle"]) == 2


def test_a_report_draws_each_cycle(model):
    table = stamps(2000, 800, seed=3)
    captions = re.findall("<figcaption>time, by (.*?)<", skrr.report(model, X=table))
    assert captions == ["hour", "weekday", "season"]

    def effect(cycle):
        axes = Figure().subplots()
        return skrr.EffectDisplay.from_estimator(model, "time", table, cycle=cycle, ax=axes).effect

    days, hours, weeks = map(effect, ["weekday", "hour", "season"])
    assert days.grid[5] == "Sat"
    assert_allclose(np.diff(days.curves[:, 0]), [0, 0, 0, 0, -4, 0], atol=0.5)
    day = 2 * np.pi * hours.grid / 24
    assert np.std(hours.curves[:, 0] - 5 * np.sin(day) - 2 * np.cos(2 * day)) < 0.3
    assert np.std(weeks.curves[:, 0] - 3 * np.cos(2 * np.pi * weeks.grid / 52)) < 0.4
    with pytest.raises(ValueError, match="hour, weekday, season"):
        effect("month")
