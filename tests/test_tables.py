"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skrr.files.tables import read_table

CLEAN = "température,site,load\n-1.5,north,1200\n2.25,south,35\n0.125,east,4000\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def assert_clean(table):
    assert_array_equal(table.numbers(table.find("température")), [-1.5, 2.25, 0.125])
    assert_array_equal(table.numbers(table.find("load")), [1200, 35, 4000])
    assert table.why_unusable(table.find("site")) == "not numbers"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("load", " Load "),
        CLEAN.replace("north", '"far,\nnorth"'),
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace("-1.5", "\u22121.5"),
        "Readings\n\n" + CLEAN,
        "Readings,,\nby Ann,May,\n" + CLEAN,
        EUROPEAN,
        EUROPEAN.replace("1200", "1.200"),
        "sep=;\n" + EUROPEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
    ],
)
def test_variants_read_as_the_clean_file(content, read):
    assert_clean(read(content))


def test_parquet_with_row_labels_and_categories(read):
    columns = {"température": [-1.5, 2.25, 0.125], "site": list("nse"), "load": [1200, 35, 4000]}
    table = read(pd.DataFrame(columns, index=[7, 3, 4]).astype({"site": "category"}).to_parquet())
    assert_clean(table)
    assert table.why_unusable(3) == "no name"


def test_one_column_and_booleans(read):
    assert_array_equal(read("wind speed\n1.5\n2\n").numbers(0), [1.5, 2])
    assert_array_equal(read("a,b\nTRUE,1\nfalse,2\n").numbers(0), [1, 0])


def test_an_ambiguous_mark_needs_the_option(read):
    with pytest.raises(ValueError, match=r"1,234.*--decimal"):
        read("a;b\n1,234;5\n")
    assert read("a;b\n1,234;5\n", decimal=",").numbers(0) == [1.234]
    assert read("a;b\n1,234;5\n", decimal=".").numbers(0) == [1234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,load\n", "no rows"),
        ("1,2\n3,4\n", "no row above it names"),
        (b"\x00\x01\x02\x81", "neither a CSV nor a Parquet"),
        (b"PAR1 and no more", "table.csv: .*[Pp]arquet"),
        (CLEAN + "1,x,2,3\n", "row 5 has 4 fields"),
        ("Title\n" + CLEAN + "\n1,2\n", "row 7 has 2 fields"),
        ("Title\n" + CLEAN + " \n\n1,x,n/a\n", "row 8: column 'load' has no value"),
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
