"""The command when its output is closed, full or narrow, and when it is told to end."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from tables import fit, make_table

import skrr

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a shell and /dev/full")
FIT = "fit table.csv -t y --max-centers 3 -o new"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(skrr.__file__).parents[1])}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = make_table(100)
    table = pd.DataFrame(X, columns=["Δp", "b", "c", "d"])
    skrr.save(fit(table, pd.Series(y, name="y"), max_centers=8), "model")
    table.assign(y=y).to_csv("table.csv", index=False)


def shell(arguments, before="", stdout=subprocess.PIPE):
    command = ["sh", "-c", f'{before} "$0" -m skrr {arguments}', sys.executable]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=ENVIRONMENT)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("fit table.csv -t Δp --max-centers 1 -o new", 0),
        ("show model", 0),
        ("select table.csv -t y -k 1", 0),
        ("score model table.csv -t Δq", 1),
    ],
)
def test_a_name_that_the_output_cannot_encode_is_escaped(arguments, status):
    done = shell(arguments, "PYTHONIOENCODING=cp1252")
    assert done.returncode == status
    assert rb"\u0394" in (done.stderr if status else done.stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict model table.csv >&-", "standard output is closed"),
        ("show model >&-", "standard output is closed"),
        ("predict model table.csv >/dev/full", "standard output: No space left on device"),
        ("show model >/dev/full", "standard output: No space left on device"),
        ("predict model table.csv -o /dev/full", "/dev/full: No space left on device"),
    ],
)
def test_an_output_that_fails_is_named_in_one_line(arguments, message):
    done = shell(arguments)
    assert (done.returncode, done.stderr.decode()) == (1, f"skrr: error: {message}\n")


def test_a_file_that_cannot_grow_is_named_and_removed():
    done = shell("predict model table.csv -o out.csv", "ulimit -f 1;")
    assert done.stderr == b"skrr: error: out.csv: File too large\n"
    assert sorted(os.listdir()) == ["model", "table.csv"]


def test_a_fit_needs_neither_standard_stream():
    assert shell(f"{FIT} >&- 2>&-").returncode == 0
    assert skrr.load("new").n_rows == 100


def test_the_report_is_written_though_nobody_reads_the_summary():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        assert shell(f"{FIT} --report r.html", stdout=pipe).stderr == b""
    assert Path("r.html").read_text(encoding="utf-8").endswith("</html>\n")


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_during_a_write_leaves_no_draft(name):
    program = f"""if True:
        import os, signal
        from skrr.cli.main import main
        signal.signal(signal.{name}, signal.SIG_DFL)
        os.fsync = lambda file: signal.raise_signal(signal.{name})
        main("predict model table.csv -o out.csv".split())
    """
    done = subprocess.run([sys.executable, "-c", program], env=ENVIRONMENT)
    assert sorted(os.listdir()) == ["model", "table.csv"]
    assert done.returncode == 128 + signal.Signals[name]
