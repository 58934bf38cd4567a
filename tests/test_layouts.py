"""Tables among titles, settings, units and notes, as instruments and programs write them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skrr
from skrr.cli.main import main
from skrr.data.files import delimited
from skrr.data.files.sources import Source
from skrr.data.files.tables import concatenate

LAYOUTS = Path(__file__).parent / "layouts"
NAMES = ["temp", "humidity", "volts"]
VALUES = np.loadtxt(LAYOUTS / "clean.csv", delimiter=",", skiprows=1)
HEADER, _, BODY = (LAYOUTS / "clean.csv").read_text().partition("\n")
HEADER += "\n"
SPACED = BODY.replace(",", "  ")
SETTINGS = "".join(f"setting {number},on\n" for number in range(70))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "table").write_text(content, encoding="utf-8")
        source = Source(tmp_path / "table", **options)
        table = concatenate(list(source.batches()))
        values = [table.numbers(at) for at in range(len(table.names)) if table.kind(at) != "text"]
        return table.names, np.column_stack(values), source.notes()

    return read


@pytest.mark.parametrize(
    ("name", "passed"),
    [
        ("logger.dat", "lines 1, 3 to 4"),
        ("names-in-a-comment.dat", "lines 1 to 2"),
        ("notes-below.csv", "lines 27 to 28"),
        ("prose-above.dat", "lines 1, 3 to 4, 6 to 8, 10"),
        ("underlined.txt", "lines 2, 4, 6, 9"),
        ("units-row.csv", "line 2"),
    ],
)
def test_each_layout_gives_the_clean_model_and_says_what_it_passed(name, passed, tmp_path, capfd):
    models = []
    for table in ("clean.csv", name):
        assert main(["fit", str(LAYOUTS / table), "-t", "volts", "-o", str(tmp_path / "m")]) == 0
        models.append(skrr.load(tmp_path / "m"))
    assert capfd.readouterr().out.count(f"passed over {passed}\n") == 1
    assert models[0].column_names == models[1].column_names
    assert_array_equal(*(model.predict(VALUES[:, :2]) for model in models))


@pytest.mark.parametrize(
    "content",
    [
        SETTINGS + HEADER + BODY,
        SETTINGS.replace(",", "\t") + HEADER + BODY * 3,
        SETTINGS + "\n temp humidity volts\n" + SPACED,
        "Run of Monday\ntemp humidity volts\n" + SPACED + "End of file\n",
        "# temp,humidity,volts\n" + BODY + "# 24 rows\n",
        "#temp\thumidity\tvolts\n#(C)\t(%)\t(V)\n" + BODY.replace(",", "\t"),
        "% temp humidity volts\n" + SPACED,
        "#Fields: temp humidity volts\n# sampled each minute\n" + SPACED,
        'VARIABLES = "temp" "humidity" "volts"\n' + SPACED,
        "Columns: temp,humidity,volts\n" + BODY,
        "inputs,,output\n" + HEADER + BODY,
        "probe,room,meter\n" + HEADER + BODY,
        HEADER + "[°C],[%RH],[mV]\n" + BODY,
        HEADER + "K,,kg/m3\n" + BODY,
        HEADER + "----,----,----\n" + BODY + "====,====,====\n",
        HEADER + "***End_of_Header***\n" + BODY,
        HEADER + BODY + "Source: bench 2,,\n(24 rows),,\n",
        HEADER + BODY + ",,\nChecked by Ann, Bo, and Cy\nNext due: 2025-01-31\n",
        (HEADER + "degC,%,V\n" + BODY + "The end\n").replace("\n", "\r\r\n"),
    ],
)
def test_other_layouts(content, read):
    names, values, notes = read(content)
    assert names == NAMES
    assert_array_equal(values, np.tile(VALUES, (max(len(values) // 24, 1), 1)))
    assert len(notes) == (content.count("\n") > 25)


@pytest.mark.parametrize("rows", [1, 2, 7])
def test_a_short_table_with_units(rows, read):
    names, values, _ = read(HEADER + "degC,%,V\n" + "".join(BODY.splitlines(True)[:rows]))
    assert names == NAMES
    assert_array_equal(values, VALUES[:rows])


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("t,V,A\n" + BODY, ["t", "V", "A"]),
        ("t,V,A\ns,mV,mA\n" + BODY, ["t", "V", "A"]),
        ("temp (C) humidity (%) volts (V)\n" + SPACED, ["temp (C)", "humidity (%)", "volts (V)"]),
        ('"humidity","volts"\n' + BODY, ["", "humidity", "volts"]),
        ("# of coats,V,A\n" + BODY, ["# of coats", "V", "A"]),
        ("# made by a script, on Monday\n" + BODY, ["1", "2", "3"]),
    ],
)
def test_names(content, names, read):
    found, values, _ = read(content)
    assert found == names
    assert_array_equal(values, VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "1.5,2\n" + BODY, "row 2 has 2 fields"),
        (HEADER + "1.5,oops,2\n" + BODY, "row 2: column 'humidity' holds 'oops'"),
        (HEADER + "ERR,ERR,ERR\n" + BODY, "row 2: column 'temp' holds 'ERR'"),
        (HEADER + "#DIV/0!,1,2\n" + BODY, "row 2: column 'temp' holds '#DIV/0!'"),
        (HEADER + "1,#REF!,#REF!\n" + BODY, "row 2: column 'humidity' holds '#REF!'"),
        (HEADER + BODY + "#NAME?,,2\n", "row 26: column 'temp' holds '#NAME"),
        (HEADER + "degC,%,V\n1,2,3,4\n" + BODY, "row 3 has 4 fields"),
        (HEADER + "1,2,3\nprobe swapped\n" + BODY, "row 3 has 1 fields"),
        ("temp humidity volts\n1 2 3\nprobe swapped here\n" + SPACED, "row 3: .*'probe'"),
        ("1.5,2\n" + BODY, "row 1 has 2 fields"),
        (HEADER + BODY + "99.0,4", "row 26 has 2 fields"),
        (HEADER + BODY + "99.", "row 26 has 1 fields"),
        (HEADER + BODY + "\n99.0,4\nThe end\n", "row 27 has 2 fields"),
        (HEADER + BODY + "ERR,ERR,ERR\n", "row 26: column 'temp' holds 'ERR'"),
        (HEADER + BODY + "A note\n1,2,3\n", "row 26 has 1 fields"),
        ("site,a,b\n" + "New York,1,2\n" * 20 + "New Yo", "row 22 has 1 fields"),
        ("site,a,b\nNew Yo\n" + "New York,1,2\n" * 20, "row 2 has 1 fields"),
    ],
)
def test_a_damaged_row_is_never_passed_over(content, message, read):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("start", ["#{}", "* {}", "#N/A"])
def test_a_row_may_begin_as_a_comment_does(start, read):
    rows = "".join(f"{start.format(at)},red,{at}\n" for at in range(12))
    names, values, notes = read("# by hand\nid,colour,y\n" + rows)
    assert (names, notes) == (["id", "colour", "y"], ["passed over line 1"])
    assert_array_equal(values[:, -1], range(12))


def test_rows_with_gaps_at_either_end_are_data(read):
    values = read("site,a,b\nNew York,,\nRome,NA,2\n" + "Rome,1,2\n" * 5 + "New York,,\n")[1]
    assert_array_equal(np.isnan(values).sum(axis=1), [2, 1, 0, 0, 0, 0, 0, 2])


def test_skip_overrules_the_rule(read):
    content = "start,step,stop\n5,3.9,95\n\n" + HEADER + BODY
    with pytest.raises(ValueError, match=r"row 4: .*'temp'.*--skip"):
        read(content)
    names, values, notes = read(content, skip=3)
    assert (names, notes) == (NAMES, ["passed over lines 1 to 3"])
    assert_allclose(values, VALUES)
    assert read(content, skip=4)[0] == ["1", "2", "3"]
    with pytest.raises(ValueError, match="nothing after 99 lines"):
        read(content, skip=99)


@pytest.mark.parametrize("chunk", range(150, 200, 7))
def test_notes_are_found_wherever_a_chunk_ends(chunk, read, monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK", chunk)
    _, values, notes = read((LAYOUTS / "notes-below.csv").read_text())
    assert_array_equal(values, VALUES)
    assert notes == ["passed over lines 27 to 28"]
