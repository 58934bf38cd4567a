"""Files as people save them give the clean file's values, or a message that names the cause."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skrr.data.files import delimited
from skrr.data.files.sources import Source
from skrr.data.files.tables import concatenate

CLEAN = "température,site,load\n-1.5,north,1200\n2.25,south,35\n0.125,east,4000\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ARFF = """% A comment
@RELATION readings
@attribute température real
@attribute 'site' {north, south, east}
@attribute load integer
@attribute day date "yyyy-MM-dd"
@data
-1.5,'north',1200,2024-01-31
% Another
2.25,south,35,?
0.125,"east",4000,2024-02-01
"""


def read_whole(path, **options):
    return concatenate(list(Source(path, **options).batches()))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_whole(path, **options)

    return read


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return content.getvalue()


FRAME = pd.read_csv(io.StringIO(CLEAN))
VARIANTS = {
    "clean": CLEAN,
    "no last newline": CLEAN.rstrip(),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces after commas": CLEAN.replace(",", ", ").replace("north", '"north"'),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", " \n ").replace("south", '"south"'),
    "aligned with commas": EUROPEAN.replace(";", "  "),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "name in another case": CLEAN.replace("load", " Load "),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "currency": CLEAN.replace("1200", '"$1,200.00"').replace("-1.5", "(1.5)"),
    "per cent": CLEAN.replace("0.125", "12.5%"),
    "minus sign": CLEAN.replace("-1.5", "\u22121.5"),
    "title": "Readings of 2024\n\n" + CLEAN,
    "padded title": "Readings,,\nby Ann,May,\n" + CLEAN,
    "European": EUROPEAN,
    "European thousands": EUROPEAN.replace("1200", "1.200"),
    "sep line": "sep=;\n" + EUROPEAN,
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
    "gzip": gzip.compress(CLEAN.encode()),
    "ARFF": ARFF,
    "Parquet": FRAME.set_axis([7, 3, 4]).astype({"site": "category"}).to_parquet(),
    "Excel": workbook(empty=pd.DataFrame(), data=FRAME),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_read_as_the_clean_file(variant, read):
    table = read(VARIANTS[variant])
    assert_array_equal(table.numbers(table.find("température")), [-1.5, 2.25, 0.125])
    assert_array_equal(table.numbers(table.find("load")), [1200, 35, 4000])
    assert table.kind(table.find("site")) == "text"
    assert table.text(table.find("site")).to_pylist() == ["north", "south", "east"]


@pytest.mark.parametrize(
    "content",
    [
        "a,1.5,?\nb,2,7\na,3,8\n",
        ' a   1.5  NA\n "b" 2\t7\n a   3    8\n',
        "Title\na;1,5;\nb;2;7\na;3;8\n",
    ],
)
def test_columns_without_a_header_are_named_by_number(content, read):
    table = read(content)
    assert table.names == ["1", "2", "3"]
    assert_array_equal([table.numbers(1), table.numbers(2)], [[1.5, 2, 3], [np.nan, 7, 8]])


@pytest.mark.parametrize(
    ("content", "options", "names"),
    [
        ("400,410,sugar\n1,2,3\n4,5,6\n", {}, ["400", "410", "sugar"]),
        ("0,1,2\n1.5,2,3\n4,5,6\n", {}, ["0", "1", "2"]),
        ("400,410\n1,2\n4,5\n", {"header": True}, ["400", "410"]),
        ("a,b\nc,d\n", {"header": False}, ["1", "2"]),
        ("wind speed   air temp\n1.5  2\n3    4\n", {}, ["wind speed", "air temp"]),
        ("wind speed\n1.5\n2\n", {}, ["wind speed"]),
        ("place,note\nNew York,no 5\nSan Jose,no 6\n", {}, ["place", "note"]),
    ],
)
def test_what_counts_as_a_header(content, options, names, read):
    table = read(content, **options)
    assert (table.names, len(table)) == (names, 2)


def test_libsvm(read):
    table = read("+1 1:0.5 3:2 \n\n-1 2:-1 # a comment\n")
    assert_array_equal([table.numbers(at) for at in range(4)], [[1, -1], [0.5, 0], [0, -1], [2, 0]])
    assert (table.find("1"), table.find("label"), table.where(1)[-5:]) == (0, 0, "row 3")


def test_missing_values_booleans_and_clocks(read):
    table = read("a,b,c,d\nTRUE,?,none,1:30\nfalse,-,NA,0:00:01.5\n,2,some,\n")
    assert_array_equal([table.numbers(0), table.numbers(1)], [[1, 0, np.nan], [np.nan, np.nan, 2]])
    assert table.text(2).to_pylist() == ["none", None, "some"]
    assert_allclose(table.numbers(3), [5400, 1.5, np.nan])
    assert_array_equal(read('x\n1\n""\n\n3\n').numbers(0), [1, np.nan, 3])


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-02-01", "2024-03-13 14:30"),
        ("2024-02-01T01:00:00+01:00", "2024-03-13T14:30:00Z"),
        ("2024/2/1", "2024/03/13 14:30:00"),
        ("01.02.2024", "13.03.2024 14:30"),
        ("2/1/24", "3/13/24 2:30 PM"),
        ("1 Feb 2024", "13-Mar-24 14:30"),
        ("February 1, 2024", "Mar 13, 2024 14:30"),
    ],
)
def test_dates(cells, read):
    table = read("day;n\n" + "".join(f"{cell};1\n" for cell in (*cells, "NA")))
    assert table.kind(0) == "dates"
    assert_array_equal(
        table.times(0), np.array(["2024-02-01", "2024-03-13T14:30", "NaT"], "M8[us]")
    )


def test_what_is_ambiguous_needs_an_option(read):
    with pytest.raises(ValueError, match=r"'a'.*1,234.*--decimal"):
        read("a;b\n1,234;5\n").numbers(0)
    assert read("a;b\n1,234;5\n", decimal=",").numbers(0) == [1.234]
    assert read("a;b\n1,234;5\n", decimal=".").numbers(0) == [1234]
    with pytest.raises(ValueError, match=r"01/02/2024.*--dates"):
        read("a,b\n01/02/2024,5\n").times(0)
    assert read("a,b\n01/02/2024,5\n", dates="mdy").times(0) == np.datetime64("2024-01-02")
    two = workbook(first=FRAME, second=FRAME[:1])
    with pytest.raises(ValueError, match=r"first.*second.*--sheet"):
        read(two)
    assert len(read(two, sheet="second")) == 1


def test_chunks_end_between_rows_and_keep_the_count(read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK", 50)
    rows = "".join(f'{number},"a\n""b"",\nc"\n' for number in range(100))
    table = read("n,note\n" + rows)
    assert_array_equal(table.numbers(0), np.arange(100))
    assert set(table.text(1).to_pylist()) == {'a\n"b",\nc'}
    with pytest.raises(ValueError, match="row 102 has 3 fields"):
        read("n,note\n" + rows + "1,2,3\n")


def test_a_folder_is_one_table(tmp_path):
    for site, order in (("a", ["x", "y"]), ("b", ["y", "x"])):
        (tmp_path / f"site={site}").mkdir()
        frame = pd.DataFrame({"x": [1, 2], "y": [3.5, 4]})[order]
        frame.to_csv(tmp_path / f"site={site}/part10.csv", index=False)
        (10 * frame).to_parquet(tmp_path / f"site={site}/part2.parquet")
    (tmp_path / "_SUCCESS").touch()
    table = read_whole(tmp_path)
    assert_array_equal(table.numbers(table.find("x")), [10, 20, 1, 2] * 2)
    assert table.text(table.find("site")).to_pylist() == list("aaaabbbb")
    assert table.where(7).endswith("part10.csv, row 3")
    (tmp_path / "z.csv").write_text("x,z\n1,2\n")
    with pytest.raises(ValueError, match=r"z\.csv: its columns differ"):
        read_whole(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,load\n", "no rows"),
        ("1,2\n3,4\n", "no header, so its columns are named 1 to 2"),
        (b"\x00\x01\x02\x81", "not a table"),
        (b"PAR1 and no more", "table.csv: .*[Pp]arquet"),
        (b"PK\x03\x04 and no more", "table.csv: .*spreadsheet"),
        (b"\x1f\x8b and no more", "table.csv: "),
        (ARFF.replace("2.25,", ""), "line 10"),
        ("1 1:2\n0 1:3 oops\n", "row 2: .*LIBSVM"),
        ("1 1:2 999999999:1\n", "limits are 200,000 columns"),
        pytest.param("1," * 200_000 + "1\n", "200,001 columns, and the limit", id="too wide"),
        (CLEAN + "1,x,2,3\n", "row 5 has 4 fields"),
        ("Title\n" + CLEAN + "\n1,2\n", "row 7 has 2 fields"),
        (CLEAN.replace("35", '"35'), "row 3 opens a quote"),
        (CLEAN.replace("35", "broken"), "row 3: column 'load' holds 'broken'"),
        (CLEAN.replace("35", "inf"), "row 3: column 'load' holds 'inf'"),
        (EUROPEAN.replace("35", "3.5"), "row 3: column 'load' holds '3.5'"),
        (CLEAN.replace("site", "load"), "more than one column named 'load'"),
        (CLEAN.replace("load", "loads"), "did you mean 'loads'"),
    ],
)
def test_faults_are_named(content, message, read):
    def load_column():
        table = read(content)
        return table.numbers(table.find("load"))

    with pytest.raises(ValueError, match=message):
        load_column()
