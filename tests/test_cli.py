import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from tables import fit, make_mixed, make_table

import skrr
from skrr.cli.main import main
from skrr.data.files import delimited
from skrr.data.rows import sampling

X, Y = make_table()
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(site="north", y=Y)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)
    TABLE.to_parquet("table.parquet")


@pytest.fixture
def run(capfd):
    def run(command):
        status = main(command.split())
        output, errors = capfd.readouterr()
        assert (status, errors) == (0, "")
        return output

    return run


def as_frame(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize("table", ["table.csv", "table.parquet"])
def test_fit_show_and_predict_agree_with_python(table, run, fitted):
    summary = run(f"fit {table} --target y -o model")
    assert re.search(f"Centres: +{fitted.n_centers_}\n", summary)
    assert f"{fitted.n_bytes_:,} bytes, {os.path.getsize('model'):,} as a file" in summary
    assert f"{fitted.estimated_rmse_:.4g} on unseen rows" in summary
    assert re.search("Task: +regression of y\n", summary)
    assert f"{fitted.feature_importances_[0]:.1%}  a" in run("show model")
    predictions = run(f"predict model {table}")
    assert_allclose(as_frame(predictions)["prediction"], fitted.predict(X), atol=1e-10)
    assert run(f"predict model {table} -o out.csv") == ""
    assert Path("out.csv").read_text() == predictions


def test_predict_needs_only_the_used_columns_in_any_order(run):
    run("fit table.csv -t y -o model")
    TABLE[skrr.load("model").used_columns[::-1]].to_csv("few.csv", index=False)
    assert run("predict model few.csv") == run("predict model table.csv")


def test_options_reach_the_estimator(run):
    weights = np.arange(200) % 3
    TABLE.assign(w=weights).to_csv("table.csv")  # with pandas' unnamed first column
    assert "column 1 (no name)" in run(
        "fit table.csv -t y -o m --weight w --max-centers 5 --seed 3"
    )
    expected = fit(X, Y, weights, max_centers=5, random_state=3).predict(X)
    assert_allclose(skrr.load("m").predict(TABLE), expected, atol=1e-10)


def test_several_targets_and_names_that_stay_text(run):
    TABLE.rename(columns={"y": "=1+1", "a": "\x1b[2Ja"}).to_csv("table.csv", index=False)
    assert r"'\x1b[2Ja'" in run("fit table.csv -t =1+1 -t d -o model")
    predictions = as_frame(run("predict model table.csv"))
    assert list(predictions) == ["prediction_=1+1", "prediction_d"]
    assert np.corrcoef(predictions.iloc[:, 0], Y)[0, 1] > 0.9


def test_a_mixed_table_gives_the_model_that_python_does(run, mixed):
    table, y = make_mixed()
    table.assign(y=y).to_csv(
        "mixed.csv", index=False, sep=";", decimal=",", na_rep="?", date_format="%d.%m.%Y"
    )
    assert "serial (an identifier)" in run("fit mixed.csv -t y -o model --report page.html")
    assert "<figcaption>alloy" in Path("page.html").read_text("utf-8")
    found = as_frame(run("predict model mixed.csv --interval 0.8 --id serial"))
    assert list(found) == ["prediction", "lower", "upper", "serial"]
    assert_allclose(found["prediction"], mixed.predict(table), atol=1e-9)
    assert_allclose(found[["lower", "upper"]], mixed.predict_interval(table, 0.8), atol=1e-6)
    assert list(found["serial"]) == list(table["serial"])
    rmse = np.sqrt(np.mean((found["prediction"] - y) ** 2))
    assert re.search(f"RMSE: +{rmse:.6g}\n", run("score model mixed.csv"))
    run("export model -o model.c --name part --precision float")
    assert Path("model.c").read_text() == skrr.to_c(skrr.load("model"), "part", precision="float")
    run("export model -o model.onnx")
    assert Path("model.onnx").read_bytes() == skrr.to_onnx(skrr.load("model")).SerializeToString()


@pytest.mark.parametrize(
    ("labels", "written"),
    [
        (["=1+1", "@No"], ["'=1+1", "'@No"]),
        ([-1, 1], ["-1", "1"]),
        ([False, True], ["False", "True"]),
        (["none", "some, or\nmore"], ["none", "some, or\nmore"]),
    ],
)
def test_classes_are_recognised_and_stay_text(labels, written, run):
    TABLE.assign(y=np.array(labels)[(Y > 0).astype(int)]).to_csv("table.csv", index=False)
    assert "classification of y, into 2 classes" in run("fit table.csv -t y -o model")
    found = pd.read_csv(io.StringIO(run("predict model table.csv")), dtype={"prediction": str})
    assert list(found) == ["prediction", *(f"probability_{label}" for label in labels)]
    assert list(found["prediction"]) == [
        written[best] for best in found.iloc[:, 1:].to_numpy().argmax(axis=1)
    ]
    accuracy = np.mean((found["prediction"] == written[1]) == (Y > 0))
    assert accuracy > 0.9
    assert re.search(f"Accuracy: +{accuracy:.2%}", run("score model table.csv"))


def test_a_label_with_control_characters_is_shown_escaped(run):
    pd.DataFrame({"x": range(12), "y": ["a\tb", "c"] * 6}).to_csv("odd.csv", index=False)
    assert "2 classes: 'a\\tb', c" in run("fit odd.csv -t y -o model")


def test_the_task_can_be_given_and_a_doubtful_guess_is_noted(run):
    TABLE.assign(y=np.round(1.2 * Y)).to_csv("table.csv", index=False)
    assert "taken as a quantity" in run("fit table.csv -t y -o model")
    assert "into 7 classes" in run("fit table.csv -t y -o model --task classification")


def test_groups_dropped_columns_and_numbered_categories(run):
    TABLE.assign(run=np.arange(200) % 10, d=np.arange(200) % 4).to_csv("table.csv", index=False)
    run("fit table.csv -t y -o model --group run --drop site --drop c --text d")
    inputs = TABLE[["a", "b"]].assign(d=pd.Categorical(np.arange(200) % 4))
    expected = skrr.SparseKernelRidge().fit(inputs, Y, groups=np.arange(200) % 10)
    assert_allclose(skrr.load("model").predict_interval(inputs), expected.predict_interval(inputs))


def test_rows_without_a_target_are_named_and_still_predicted(run):
    TABLE.assign(y=np.where(np.arange(200) == 3, np.nan, Y)).to_csv("table.csv", index=False)
    assert "1 row (no value of 'y': row 5)" in run("fit table.csv -t y -o model")
    assert len(as_frame(run("predict model table.csv"))) == 200
    assert "199 (1 more have no target)" in run("score model table.csv")


@pytest.mark.parametrize("labelled", ["site", "a"])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_last_row_of_totals_is_never_taken_for_data(labelled, streamed, run, monkeypatch):
    if streamed:
        monkeypatch.setattr(delimited, "CHUNK", 2**12)
        monkeypatch.setattr(sampling, "MOST_ROWS", 100)
    totals = TABLE.sum(numeric_only=True).to_frame().T.assign(**{labelled: "Total"})
    pd.concat([TABLE, totals]).to_csv("totals.csv", index=False)
    assert "totals: row 202" in run("fit totals.csv -t y -o model")
    run("fit table.csv -t y -o clean")
    assert Path("model").read_bytes() == Path("clean").read_bytes()
    assert run("score model totals.csv") == run("score model table.csv")
    assert "totals: row 202" in run("select totals.csv -t y -k 2")


def test_a_last_target_that_is_a_sum_by_chance_stays(run):
    TABLE.assign(y=np.append(Y[:-1], Y[:-1].sum())).to_csv("chance.csv", index=False)
    assert "totals" not in run("fit chance.csv -t y -o model")
    assert re.search("Rows: +200\n", run("score model chance.csv"))


def test_scores_are_those_of_scikit_learn(run):
    def figures(*names):
        text = run("score model new.csv")
        return [float(re.search(f"{name}: +(\\S+)", text)[1]) for name in names]

    X_new, y_new = make_table(seed=1)
    new = pd.DataFrame(X_new, columns=list("abcd")).assign(y=y_new)
    new.to_csv("new.csv", index=False)
    run("fit table.csv -t y -o model")
    measures = "root_mean_squared_error", "mean_absolute_error", "max_error", "r2_score"
    expected = [getattr(metrics, name)(y_new, skrr.load("model").predict(new)) for name in measures]
    assert_allclose(figures("RMSE", "MAE", "Largest error", "R2"), expected, rtol=1e-4)

    TABLE.assign(y=Y > 0).to_csv("classes.csv", index=False)
    run("fit classes.csv -t y -o model")
    new = pd.concat([new.assign(y=y_new > 0), new[:50].assign(y=y_new[:50] <= 0)])  # with ties
    new.to_csv("new.csv", index=False)
    found = skrr.load("model").predict_proba(new)[:, 1]
    expected = [metrics.roc_auc_score(new["y"], found), metrics.log_loss(new["y"], found)]
    assert_allclose(figures("ROC AUC", "Log loss"), expected, atol=1e-4)


def test_without_a_header_columns_are_never_shifted(run, capfd, fitted):
    TABLE[list("yabcd")].to_csv("all.csv", index=False, header=False)
    TABLE[list("abcd")].to_csv("inputs.csv", index=False, header=False)
    TABLE[list("yabcda")].to_csv("more.csv", index=False, header=False)
    run("fit all.csv -t 1 -o model")
    for name in ("all", "inputs"):
        assert_allclose(
            as_frame(run(f"predict model {name}.csv"))["prediction"], fitted.predict(X), atol=1e-9
        )
    assert main(["predict", "model", "more.csv"]) == 1
    assert "needs all 5" in capfd.readouterr().err


def test_libsvm_may_leave_out_the_last_columns(run):
    lines = [f"{y} 1:{a} 2:{b} 3:{c}\n" for y, (a, b, c, _) in zip(Y, X, strict=True)]
    Path("train").write_text("".join(lines))
    Path("new").write_text("0 1:0.5\n")
    run("fit train -t 1 -o model")
    assert_allclose(as_frame(run("predict model new"))["prediction"], np.sin(1), atol=0.1)


@pytest.mark.parametrize("table", ["table.csv", "table.parquet"])
def test_standard_input(table, run):
    run("fit table.csv -t y -o model")
    command = [sys.executable, "-m", "skrr", "predict", "model", "-"]
    piped = subprocess.run(command, input=Path(table).read_bytes(), capture_output=True, check=True)
    assert piped.stdout.decode() == run(f"predict model {table}")


def test_a_constant_model_and_a_wild_value(run):
    TABLE.assign(y=3.0, a=np.append(X[1:, 0], 1e9)).to_csv("table.csv", index=False)
    assert "a typo or a code: row 201)" in run("fit table.csv -t y -o model")
    assert "the model is a constant" in run("show model")
    assert list(as_frame(run("predict model table.csv"))["prediction"]) == [3] * 200


def test_a_model_fitted_on_an_array_takes_columns_in_order(run, fitted):
    skrr.save(fitted, "model")
    TABLE[list("abcd")].to_csv("inputs.csv", index=False)
    assert_allclose(as_frame(run("predict model inputs.csv"))["prediction"], fitted.predict(X))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv -t y -o new", "absent.csv"),
        ("fit table.csv -o new", "--target"),
        ("fit table.csv -t sight -o new", "did you mean 'site'"),
        ("fit table.csv -t site --task regression -o new", "row 2: column 'site' holds 'north'"),
        ("fit table.csv -t y -t y -o new", "named twice"),
        ("fit table.csv -t y -t a -t b -t c -t d --drop site -o new", "no column to predict"),
        ("fit table.csv -t y --weight a -o new", "the weight 'a' is negative"),
        ("fit table.csv -t y --max-centers -1 -o new", "--max-centers"),
        ("fit table.csv -t y -o nowhere/new", "no folder nowhere"),
        ("fit table.csv -t y -o ./table.csv", "is an input"),
        ("predict table.csv table.csv", "not a skrr model"),
        ("predict model table.csv -o new", "needs exactly its 4 columns"),
        ("predict model table.csv -o model", "is an input"),
        ("show table.parquet", "not a skrr model"),
        ("select table.csv -t site", "only 1 class"),
        ("select table.csv -t y --task classification", "only one row"),
        ("fit table.csv -t y -t a --task classification -o new", "one target"),
        ("fit table.csv -t y --drop sight -o new", "did you mean 'site'"),
        ("fit table.csv -t y --group site -o new", "at least 3 groups"),
        ("fit table.csv -t y -o new --report new", "two outputs"),
        ("fit . -t y -o new", "in an input folder"),
        ("predict model table.csv --interval 90", "--interval"),
        ("score model table.csv", "with --target"),
        ("export model -o new.txt", ".c or .onnx"),
        ("export model -o new.c --name 1x", "name must be"),
        ("frobnicate", "No such command"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(command, message, capfd, fitted):
    skrr.save(fitted, "model")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(command.split()) != 0
    output, errors = capfd.readouterr()
    assert (output, errors.count("\n")) == ("", 1)
    assert message in errors
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_select_ranks_and_marks_the_chosen(run):
    output = run("select table.csv --target y")
    assert "regression of y" in output
    assert sorted(re.findall(r"\* +(\w)$", output, re.MULTILINE)) == ["a", "b", "c"]
    assert re.search(r"^ +4 +\S+ +d$", output, re.MULTILINE)


def test_select_takes_text_classes_and_says_what_it_assumed(run):
    TABLE.assign(site=np.where(X[:, 3] > 0, "north", "south"), y=np.arange(200) % 26).to_csv(
        "table.csv", index=False
    )
    assert re.findall(r"\* +(\w)$", run("select table.csv -t site -k 1"), re.MULTILINE) == ["d"]
    assert "taken as classes" in run("select table.csv -t y -k 1")
    told = run("select table.csv -t y -k 1 --task regression --method forward")
    assert "regression of y" in told
    assert "Note" not in told


def test_demo_matches_svr_with_far_fewer_centres(run):
    ours, theirs = np.array(re.findall(r"([\d.]+) +([\d.]+) +[\d.]+ s", run("demo")), dtype=float)
    assert ours[0] < 1.03 * theirs[0]
    assert ours[1] < theirs[1] / 20


def test_a_terminal_gets_a_progress_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(["fit", "table.csv", "-t", "y", "-o", "model"]) == 0
    assert re.search(r"Fitting.*100%", capsys.readouterr().err)


@pytest.mark.parametrize(
    "command",
    [
        *("--help", "predict model table.csv", "score model table.csv", "show model"),
        *("fit table.csv -t y -o model", "fit table.parquet -t c -o model --weight e"),
        *("fit table.csv -t label -o model", "select table.csv -t y", "suggest table.csv -t y"),
    ],
)
def test_commands_import_neither_scikit_learn_nor_pandas(command, run):
    table = TABLE.assign(e=1 + (Y > 0), label=np.where(np.median(Y) < Y, "high", "low"))
    table.to_csv("table.csv", index=False)
    table.to_parquet("table.parquet")
    run("fit table.csv -t y -o model")
    program = "import sys, skrr.cli.main as m; assert not m.main(sys.argv[1:]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, *command.split()], text=True)
    assert "click" in modules.split()
    assert "sklearn" not in modules.split()
    if int(pa.__version__.split(".")[0]) >= 18:  # before which Arrow seeks pandas at every call
        assert "pandas" not in modules.split()


@pytest.mark.parametrize(
    ("joined", "apart"), [("caf\u00e9", "cafe\u0301"), ("le pin", "le\xa0pin")]
)
def test_text_is_the_same_however_it_is_encoded(joined, apart, run):
    def write(path, spellings):
        word = np.resize(spellings, len(Y))
        table = TABLE.assign(site=np.where(X[:, 0] > 0, word, "x"), y=np.where(Y > 0, word, "x"))
        table.drop(columns="a").rename(columns={"site": spellings[0]}).to_csv(path, index=False)

    write("clean.csv", [joined])
    write("mixed.csv", [joined, apart])
    write("apart.csv", [apart])
    run("fit clean.csv -t y -o clean")
    run("fit mixed.csv -t y -o mixed")
    assert joined in skrr.load("clean").used_columns
    assert Path("mixed").read_bytes() == Path("clean").read_bytes()
    assert run("score clean apart.csv") == run("score clean clean.csv")
