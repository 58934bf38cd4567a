"""Each format keeps its own types, and a frame is read as a file is."""

import datetime
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file
from tables import fit, make_mixed, make_table

import skrr
from skrr.cli.main import main
from skrr.data.files import delimited
from skrr.data.files.sources import Source
from skrr.data.files.tables import concatenate
from skrr.data.rows import sampling

X, Y = make_table()
TABLE = pd.DataFrame(X, columns=list("abcd")).assign(y=Y)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capfd):
    def run(command, status=0):
        found = main(command.split())
        output, errors = capfd.readouterr()
        assert found == status, errors
        return output + errors

    return run


def predicted(run, command):
    run(f"predict {command} -o out.csv")
    return pd.read_csv("out.csv", keep_default_na=False)


def read(path, **options):
    return concatenate(list(Source(Path(path), **options).batches()))


@pytest.mark.parametrize("name", [None, "__null_dask_index__", "row"])
def test_an_index_is_no_input(name, run, fitted):
    TABLE.set_axis(pd.Index(Y.argsort().argsort(), name=name)).to_parquet("table")
    label = name or "__index_level_0__"
    assert f"{label} (an index)" in run("fit table -t y -o model")
    assert skrr.load("model").column_names == tuple("abcd")
    assert_array_equal(predicted(run, f"model table --id {label}")[label], Y.argsort().argsort())
    run(f"fit table -t y -o model --numeric {label}")
    assert label in skrr.load("model").used_columns

    TABLE[list("abcd")].set_axis(pd.Index(np.arange(200) % 9, name=name)).to_parquet("inputs")
    assert "(an index)" not in run(f"fit inputs -t d -o model --group {label}")
    skrr.save(fitted, "unnamed")
    assert_allclose(predicted(run, "unnamed inputs")["prediction"], fitted.predict(X))


def test_parquet_keeps_its_types():
    late = datetime.datetime(9999, 12, 31)
    frame = pd.DataFrame(
        {"grade": pd.Categorical([10, 20]), "zip": ["01234", "98765"], "region": ["NA", None]}
    )
    frame.to_parquet("frame")
    table = read("frame")
    assert [table.kind(at) for at in range(3)] == ["text"] * 3
    assert [table.text(at).to_pylist() for at in range(3)] == [
        ["10", "20"],
        ["01234", "98765"],
        ["NA", None],
    ]
    assert_array_equal([table.numbers(0), table.numbers(1)], [[10, 20], [1234, 98765]])
    arrow = pa.table({"until": [late], "grade": pa.array([3]).dictionary_encode()})
    pyarrow.parquet.write_table(arrow, "spark", use_deprecated_int96_timestamps=True)
    assert (read("spark").times(0).tolist(), read("spark").kind(1)) == ([late], "text")


def test_libsvm_may_count_from_0_or_1(run, fitted):
    skrr.save(fitted, "array")
    skrr.save(fit(pd.DataFrame(X), Y), "frame")
    TABLE[list("yabcd")].to_csv("plain.csv", header=False, index=False)
    run("fit plain.csv -t 1 -o numbered")
    middle = X * [0, 1, 1, 0]
    for first in (0, 1):
        dump_svmlight_file(X, Y, "whole", zero_based=not first)
        dump_svmlight_file(middle, Y, "middle", zero_based=not first)
        run("fit whole -t label -o own")
        for model in ("array", "frame", "numbered"):
            found = predicted(run, f"{model} whole")["prediction"]
            assert_allclose(found, fitted.predict(X), atol=1e-6)
            found = predicted(run, f"{model} middle --first-index {first}")["prediction"]
            assert_allclose(found, fitted.predict(middle), atol=1e-6)
        assert_allclose(predicted(run, "own middle")["prediction"], found, atol=0.15)
        assert "start at 0 or at 1" in run("predict array middle", 1)
    assert "indices from 1 to 4" in run("predict array whole --first-index 0", 1)


@pytest.mark.parametrize("start", ["", "1 1:2\n"])
def test_multi_label_libsvm_is_named(start, run):
    Path("table").write_text(start + "1,3 1:0.5 2:1\n2 1:3\n")
    assert "multi-label LIBSVM" in run("fit table -t 1 -o model", 1)


def workbook(rows, merged=(), hidden=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    if hidden:
        sheet = book.create_sheet("settings")
        sheet["A1"], sheet.sheet_state = "kept out of sight", hidden
    book.save("book.xlsx")
    return "book.xlsx"


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_typed_cell_is_never_guessed_at(decimal):
    rows = [["a", "b", "c"], [1.125, -1.125, 1.5], [2, "1.234,5", "more"], [None, 1e-7, "most"]]
    table = read(workbook(rows), decimal=decimal)
    assert_array_equal(table.numbers(0), [1.125, 2, np.nan])
    assert_array_equal(table.numbers(1), [-1.125, 1234.5, 1e-7])
    assert table.text(2).to_pylist() == ["1.5", "more", "most"]


@pytest.mark.parametrize("hidden", ["hidden", "veryHidden"])
def test_merged_cells_and_hidden_sheets(hidden):
    rows = [["Readings"], ["site", "a", "b"], ["north", 1, 2], [None, 3, None], ["south", 5, 6]]
    table = read(workbook([*rows, ["By Ann and Bo"]], ["A1:C1", "A3:A4", "B4:C4"], hidden))
    assert table.text(0).to_pylist()[:3] == ["north", "north", "south"]
    assert_array_equal(table.numbers(2)[:3], [2, 3, 6])
    assert len(read("book.xlsx", sheet="settings", header=False)) == 1


@pytest.mark.parametrize("error", ["#REF!", "#DIV/0!"])
@pytest.mark.parametrize("column", [0, 1, 2])
def test_a_failed_formula_is_named(error, column, run):
    rows = [["site", "a", "y"], *(["north", at / 2, at / 3] for at in range(20))]
    rows[3][1] = "#N/A"
    run(f"fit {workbook(rows)} -t y -o model")
    rows[5][column] = error
    message = f"row 6: column {rows[0][column]!r} holds {error!r}"
    assert message in run(f"fit {workbook(rows)} -t y -o model", 1)


def test_arff_as_its_description_has_it():
    Path("table").write_text(
        """@relation readings % a comment
@attribute\t'the count'\tinteger % which may hold fractions
@attribute day date "MM/dd/yy 'at' H"
@attribute stamp date
@attribute site {NA, 'it\\'s, 5%', '?'}
@data
1.5,\t'02/01/24 at 7', 2024-01-31T12:00:00, NA % a comment
2\t?\t?\t'it\\'s, 5%', {2.5}
{1 "12/31/99 at 23", 3 '?'}, {0}
"""
    )
    table = read("table")
    assert table.names == ["the count", "day", "stamp", "site", "instance weight"]
    assert_array_equal([table.numbers(0), table.numbers(4)], [[1.5, 2, 0], [1, 2.5, 0]])
    assert_array_equal(table.times(1), np.array(["2024-02-01T07", "NaT", "1999-12-31T23"], "M8[h]"))
    assert_array_equal(table.times(2), np.array(["2024-01-31T12", "NaT", "1970"], "M8[h]"))
    assert table.text(3).to_pylist() == ["NA", "it's, 5%", "?"]


def test_arff_weights_weigh_the_rows(run):
    weights = np.arange(200) % 3
    head = "@relation r\n" + "".join(f"@attribute {name} real\n" for name in TABLE) + "@data\n"
    lines = TABLE.to_csv(index=False, header=False).splitlines()
    Path("table").write_text(head + "".join(map("{}, {{{}}}\n".format, lines, weights)))
    run("fit table -t y -o model")
    assert_allclose(skrr.load("model").predict(X), fit(X, Y, weights).predict(X), atol=1e-9)


def test_a_folder_may_have_an_empty_part(run):
    Path("table").mkdir()
    TABLE.to_parquet("table/part1")
    Path("table/part0").touch()
    assert "the empty file table/part0" in run("fit table -t y -o model")
    assert skrr.load("model").n_rows == 200


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_the_first_accent_may_come_late(encoding):
    rows = delimited.CHUNK // 1000
    Path("table").write_text("n,word\n" + f"1,{'x' * 1000}\n" * rows + "2,café\n", encoding)
    assert read("table").text(1)[-1].as_py() == "café"


DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta((80 * (X[:, 1] + 2)).round(), "D")
PRICES = (1000 * (X[:, 0] + 2)).round()


@pytest.mark.parametrize(
    ("price", "day"),
    [
        ("${:,.0f}".format, "%d.%m.%Y"),
        (lambda value: f"{value:,.2f} €".translate(str.maketrans(".,", ",.")), "%m/%d/%y"),
    ],
)
def test_a_frame_is_read_as_its_file_is(price, day, run):
    typed = pd.DataFrame({"price": PRICES, "day": DAYS})
    written = pd.DataFrame({"price": list(map(price, PRICES)), "day": DAYS.strftime(day)})
    y = np.sin(X[:, 0]) + X[:, 1]
    written.assign(y=y.round(6) * 1e6).astype({"y": int}).to_csv("table.csv", index=False)
    run("fit table.csv -t y -o file")
    skrr.save(fit(written, y), "frame")
    expected = fit(typed, y).predict(typed)
    for model, unit in (("file", 1e6), ("frame", 1)):
        # A row by itself may not show how it is written, but the model remembers.
        found = [skrr.load(model).predict(written[at : at + 1])[0] for at in range(0, 200, 5)]
        assert_allclose(np.divide(found, unit), expected[::5], atol=0.02)


@pytest.mark.parametrize(
    ("cells", "message"), [(["1,200", "950"], "thousands mark"), (["01/02/2024"] * 2, "month")]
)
def test_a_frame_that_is_ambiguous_is_refused(cells, message):
    with pytest.raises(ValueError, match=f"column 'a': nothing tells.*{message}"):
        fit(pd.DataFrame({"a": cells * 5}), np.arange(10))


def test_leading_zeros_make_text(run):
    codes = np.array(["01234", "20000", "00501"])[np.arange(200) % 3]
    table = TABLE.assign(zip=codes, y=Y + (codes == "01234"))
    table.to_csv("table.csv", index=False)
    assert "--numeric" in run("fit table.csv -t y -o model")
    for model in (skrr.load("model"), fit(table.drop(columns="y"), table["y"]).model_):
        assert model.schema.categories == {4: ("00501", "01234", "20000")}
    run("fit table.csv -t y -o model --numeric zip")
    assert not skrr.load("model").schema.categories
    run("fit table.csv -t zip -o model")
    assert skrr.load("model").classes.tolist() == ["00501", "01234", "20000"]


REGIONS = TABLE.assign(y=np.where(Y > 0, "NA", np.where(X[:, 3] > 0, "EU", "Asia")))


def as_r_writes(frame):
    return frame.to_csv(index=False, quoting=2, na_rep="gap").replace('"gap"', "NA")


@pytest.mark.parametrize(
    ("write", "option"),
    [
        (lambda frame: frame.to_parquet(), ""),
        (lambda frame: as_r_writes(frame).encode(), ""),
        (lambda frame: frame.to_csv(index=False).encode(), ""),
        (lambda frame: frame.dropna().to_csv(index=False).encode(), "--keep NA"),
    ],
)
@pytest.mark.parametrize("streamed", [False, True])
def test_na_is_a_class_where_the_file_shows_it(write, option, streamed, run, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 150 if streamed else 1000)
    Path("table").write_bytes(write(REGIONS.assign(y=REGIONS["y"].mask(np.arange(200) % 10 == 3))))
    run(f"fit table -t y -o model {option}")
    model = skrr.load("model")
    assert (model.classes.tolist(), model.n_rows) == (["Asia", "EU", "NA"], 180)
    assert "180" in run("score model table").splitlines()[0]


@pytest.mark.parametrize(
    "text",
    [
        REGIONS.to_csv(index=False),
        REGIONS.to_csv(index=False, quoting=1),
        as_r_writes(REGIONS.replace("NA", None)),
    ],
    ids=["plain", "all quoted", "R"],
)
def test_otherwise_na_is_a_gap_and_the_summary_says_how_to_keep_it(text, run):
    Path("table").write_text(text)
    assert "give --keep NA" in run("fit table -t y -o model")
    assert skrr.load("model").classes.tolist() == ["Asia", "EU"]


def test_masked_cells_are_missing():
    mask = np.random.default_rng(0).random(X.shape) < 0.1
    masked, gaps = np.ma.array(np.where(mask, -9999, X), mask=mask), np.where(mask, np.nan, X)
    model = fit(masked, Y)
    for predict in (model.predict, model.model_.predict):
        assert_array_equal(predict(masked), fit(gaps, Y).predict(gaps))
    selector = skrr.SeparabilitySelector(4).fit(masked, Y)
    assert_array_equal(selector.transform(masked), gaps)
    y = np.ma.array(Y, mask=np.arange(200) == 5)
    for call in (
        lambda: fit(X, y),
        lambda: fit(X, Y, abs(y)),
        lambda: skrr.SparseKernelRidge().fit(X, Y, groups=(y > 0) + np.arange(200) % 5),
        lambda: skrr.SparseKernelClassifier().fit(X, y > 0),
        lambda: skrr.separability(masked, Y > 0),
        lambda: skrr.condense(np.sum, masked),
        lambda: skrr.backward_deletion(masked, Y, 1),
    ):
        with pytest.raises(ValueError, match="NaN"):
            call()


@pytest.mark.parametrize("command", ["predict", "score"])
def test_rows_that_training_never_met_are_counted(command, run):
    table, y = make_mixed()
    table.assign(y=y).to_csv("table.csv", index=False)
    run("fit table.csv -t y -o model")
    assert "ote:" not in run(f"{command} model table.csv")
    table.loc[:6, "alloy"], table.loc[5:7, "load"] = "zinc", np.nan
    table.assign(y=y, gap=np.nan).to_csv("new.csv", index=False)
    said = run(f"{command} model new.csv")
    assert "7 rows have a category that the model does not know, in column alloy (7)" in said
    assert "300 rows have no value, in column gap (300), load (3)" in said
    assert "outside" not in said


def test_rows_outside_the_training_range_are_counted(run, fitted):
    new = make_table(seed=1)[0].clip(-1, 1)
    new[:5, 0], new[3:7, 2], new[:, 3] = 2.5, -3, 99  # the last column is not used
    pd.DataFrame(new).to_csv("new.csv", index=False)
    skrr.save(fitted, "model")
    note = "7 rows have a value outside the training range, in column 0 (5), 2 (4)"
    assert run("predict model new.csv -o out.csv") == f"skrr: note: {note}\n"
    assert np.sum(~fitted.in_range(new)) == 7
    skrr.save(replace(fitted.model_, ranges=None), "model")
    assert run("predict model new.csv -o out.csv") == ""
