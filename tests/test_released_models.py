"""Models that released versions saved. They stand for users' files: never write them again."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skrr
from skrr.cli.main import main

FOLDER = Path(__file__).parent / "models"
RECORDED = json.loads((FOLDER / "format-1-predictions.json").read_text())
ROWS = pd.read_csv(
    FOLDER / "format-1-rows.csv", keep_default_na=False, na_values=[""], dtype={"zip": str}
)


def assert_same(found, expected):
    if np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-8, atol=1e-8)
    else:
        assert found.tolist() == expected


@pytest.mark.parametrize("name", RECORDED)
def test_each_kind_predicts_as_it_did_and_saves_again(name, tmp_path):
    model = skrr.load(FOLDER / f"format-1-{name}.skrr")
    skrr.save(model, tmp_path / "again")
    for opened in (model, skrr.load(tmp_path / "again")):
        for method, expected in RECORDED[name].items():
            assert_same(getattr(opened, method)(ROWS), expected)


@pytest.mark.parametrize("name", ["mixed", "classes", "command", "index"])
def test_na_leading_zeros_and_an_index_are_read_as_they_were(name, tmp_path):
    ROWS.set_index("run").to_parquet(tmp_path / "rows")
    for table in (FOLDER / "format-1-rows.csv", tmp_path / "rows"):
        model, output = FOLDER / f"format-1-{name}.skrr", tmp_path / "out.csv"
        assert main(["predict", str(model), str(table), "-o", str(output)]) == 0
        assert_same(pd.read_csv(output)["prediction"], RECORDED[name]["predict"])


@pytest.mark.parametrize("kind", ["regression", "classifier"])
def test_arrays_of_mixed_columns_are_read_as_they_were(kind):
    recorded = json.loads((FOLDER / "format-1-outputs.json").read_text())
    model = skrr.load(FOLDER / f"format-1-{kind}.skrr")
    for method, expected in recorded[kind].items():
        assert_same(getattr(model, method)(np.array(recorded["rows"], dtype=object)), expected)
    assert (model.n_rows, model.column_names[:2]) == (400, ("load", "alloy"))


def test_a_file_written_from_the_description_of_format_1(tmp_path):
    (tmp_path / "model").write_bytes(gzip.compress((FOLDER / "format-1.json").read_bytes()))
    model = skrr.load(tmp_path / "model")
    point = np.array([2 * (1.5 - 1), 0.5 * np.log1p(0.1 * (10 - 4))])
    expected = 1 + np.exp(-np.sum((point - [[0, 0], [1, -1]]) ** 2, axis=1)) @ [3, -2]
    assert_allclose(model.predict([[1.5, np.nan, 99]]), [expected])
    assert (model.used_columns, model.n_rows) == (["volts", "age"], 20)
