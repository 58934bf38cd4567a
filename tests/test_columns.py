"""Text, categories, dates and missing values, from pandas, polars, Arrow and arrays."""

import datetime
import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import NOISE, both_estimators, classify, fit, make_mixed, make_table, rmse

import skrr
from skrr.data import frames as columns
from skrr.data.frames import read_columns
from skrr.runtime.schema import Schema

X, Y = make_mixed()
X_NEW, Y_NEW = make_mixed(1000, seed=999)


def test_every_kind_of_column_is_used_or_dropped_whole(mixed):
    assert mixed.model_.used_columns == ["load", "alloy", "made", "gap"]
    assert mixed.feature_importances_.shape == (X.shape[1],)
    assert mixed.model_.schema.identifiers == (5,)
    assert rmse(mixed.predict(X_NEW), Y_NEW) < 1.3 * NOISE


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype({"alloy": "category", "gap": "Float64"}),
        lambda X: X.astype({"alloy": object, "gap": object, "made": object}),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.assign(made=X["made"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        lambda X: X.assign(made=X["made"].astype("datetime64[ns]")),
        lambda X: X.assign(made=X["made"].dt.strftime("%Y-%m-%d")),
        lambda X: X.assign(gap=[repr(v) if v == v else "?" for v in X["gap"].tolist()]),
        pl.from_pandas,
        lambda X: pl.from_pandas(X).cast({"alloy": pl.Categorical, "made": pl.Date}),
        lambda X: pa.table(X.astype({"alloy": "category"})),
    ],
)
def test_the_form_of_a_frame_changes_nothing(convert, mixed):
    expected = mixed.predict(X_NEW)
    assert_allclose(mixed.predict(convert(X_NEW)), expected, atol=1e-12)
    assert_allclose(fit(convert(X), Y).predict(X_NEW), expected, atol=1e-9)


def test_arrays_and_lists_of_objects(mixed):
    model = fit(X.to_numpy(), Y)
    assert_allclose(model.predict(X_NEW.to_numpy().tolist()), mixed.predict(X_NEW), atol=1e-9)


def test_the_other_estimators_take_the_same_table():
    published = skrr.BackwardDeletionRidge().fit(X, Y)
    assert rmse(published.predict(X_NEW), Y_NEW) < 0.3 * Y.std()
    assert classify(X, Y > 1).score(X_NEW, Y_NEW > 1) > 0.9
    for count in (None, 4):
        selector = skrr.SeparabilitySelector(count).set_output(transform="pandas")
        selector.fit(*make_mixed(1000))
        assert list(selector.transform(X_NEW)) == ["load", "alloy", "made", "gap"]
        assert sorted(selector.ranking_) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    "change", [{"alloy": "unheard of"}, {"alloy": None}, {"load": np.nan}, {"made": pd.NaT}]
)
def test_a_value_that_training_never_met_gets_a_middling_answer_and_a_wide_interval(change, mixed):
    strange = X_NEW.assign(**change)
    assert rmse(mixed.predict(strange), Y_NEW) < 0.85 * Y.std()
    assert (
        np.diff(mixed.predict_interval(strange)).mean()
        > 4 * np.diff(mixed.predict_interval(X_NEW)).mean()
    )


def test_a_saved_category_with_a_no_break_space_is_still_known():
    cells = np.array(["a\xa0b", "a b"], dtype=object)
    assert_array_equal(Schema({0: ("a b", "a\xa0b")}).to_numbers(cells, 0, "x"), [1, 0])
    assert_array_equal(Schema({0: ("c", "a\xa0b")}).to_numbers(cells, 0, "x"), [1, 1])


def test_a_category_is_known_in_another_case_or_spelling():
    X = make_table()[0]
    grade = np.arange(200) % 3
    table = pd.DataFrame(
        {
            "a": X[:, 0],
            "code": pd.Categorical(10 * grade),
            "word": np.array(["lo", "Hi", "NA"])[X[:, 1].argsort() % 3],
        }
    )
    model = fit(table, X[:, 0] + grade % 2 + (table["word"] == "NA") - (table["word"] == "Hi"))
    assert model.model_.used_columns == ["a", "code", "word"]
    spelled = table.assign(code=10.0 * grade, word=table["word"].replace({"Hi": " hi "}))
    assert_array_equal(model.predict(spelled), model.predict(table))


@pytest.mark.parametrize(("levels", "rows"), [(25, 600), (150, 1800), (400, 12_000)])
@pytest.mark.parametrize("effect", [0, 1])
def test_many_categories_are_learned_without_leaking_the_target(levels, rows, effect):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(levels, size=rows + 2000), rng.uniform(-2, 2, rows + 2000)
    y = np.sin(x) + effect * rng.normal(size=levels)[codes] + rng.normal(0, 0.5, len(x))
    table = pd.DataFrame({"x": x, "shop": [f"shop {code}" for code in codes]})
    model = fit(table[:rows], y[:rows])
    error = rmse(model.predict(table[rows:]), y[rows:])
    assert error < 0.56
    assert model.estimated_rmse_ == pytest.approx(error, rel=0.12)


def test_the_file_keeps_the_encoding_and_no_text_that_it_does_not_need(mixed, tmp_path):
    skrr.save(mixed, tmp_path / "model")
    loaded, text = skrr.load(tmp_path / "model"), gzip.decompress((tmp_path / "model").read_bytes())
    assert_array_equal(loaded.predict_interval(X_NEW), mixed.predict_interval(X_NEW))
    assert b"steel" in text
    assert b"part 1" not in text
    assert b"north" not in text


@both_estimators
def test_columns_that_are_empty_or_hold_only_identifiers(fit):
    table = pd.DataFrame({"none": [None] * 30, "nan": np.nan, "id": [f"p{i}" for i in range(30)]})
    assert_allclose(fit(table, np.arange(30.0)).predict(table), 14.5)


def test_durations_and_times_of_day_are_seconds():
    seconds = np.arange(100) * 60
    clock = [datetime.time(second // 3600, second // 60 % 60) for second in seconds]
    model = fit(pd.DataFrame({"t": pd.to_timedelta(seconds, "s")}), seconds)
    assert_allclose(model.predict(pd.DataFrame({"t": clock})), seconds, atol=30)


def test_a_stray_word_is_named_and_a_common_one_makes_categories(mixed):
    spoiled = X.astype({"load": object, "made": object})
    spoiled.loc[7, "load"] = "broken"
    for call in (lambda table: fit(table, Y), mixed.predict):
        with pytest.raises(ValueError, match=r"'load' holds 'broken' in row 7"):
            call(spoiled)
    with pytest.raises(ValueError, match=r"'made' holds float64|'made' holds '3.0'"):
        mixed.predict(X.assign(made=3.0))
    doors = pd.DataFrame({"doors": ["2", "3", "4", "more"] * 10})
    assert fit(doors, [0, 1, 0, 5] * 10).model_.schema.categories == {0: ("2", "3", "4", "more")}


def test_limits_and_a_mistyped_name(monkeypatch, mixed):
    with pytest.raises(ValueError, match="limit is 200,000"):
        fit(np.zeros((2, 200_001), np.int8), [0, 1])
    with pytest.raises(ValueError, match="did you mean 'alloi'"):
        mixed.model_.predict(X.rename(columns={"alloy": "alloi"}))
    monkeypatch.setattr(columns, "MOST_CATEGORIES", 2)
    with pytest.raises(ValueError, match="'alloy' has 3 categories, and the limit is 2"):
        fit(X, Y)


def test_very_many_distinct_texts_are_told_apart_as_a_few_would_be():
    count = 40_000
    columns = {
        "number": [f"{row / 7}" if row % 3 else "?" for row in range(count)],
        "date": np.arange(count).astype("datetime64[h]").astype("datetime64[s]").astype(str),
        "identifier": [f"part {row}" for row in range(count)],
        "mostly a word": [f"{row}" if row % 5 < 2 else "other" for row in range(count)],
    }
    numbers, schema = read_columns(pd.DataFrame(columns), list(columns))
    assert (schema.dates, schema.identifiers, schema.categories) == (
        {1: None},
        (2,),
        {3: ("other",)},
    )
    assert numbers[-2, 0] == (count - 2) / 7


def test_two_common_values_among_single_ones_are_categories():
    notes = pd.DataFrame({"note": [f"x{at}" if at % 5 > 1 else "ab"[at % 5] for at in range(300)]})
    y = np.tile([2.0, -1, 0, 0, 0], 60)
    model = fit(notes, y + 0.1 * np.random.default_rng(0).normal(size=300))
    assert np.abs(model.predict(notes) - y).max() < 0.1
