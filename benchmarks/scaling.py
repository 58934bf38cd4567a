"""Millions of rows: in memory beside histogram boosting, and from files with their peak memory."""

import os
import subprocess
import sys
import tempfile
import time

import click
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from protocol import fit_boosting, fit_skrr, friedman, print_table, rough, waves
from threadpoolctl import threadpool_limits

import skrr

TEST_ROWS, PART_ROWS = 50_000, 10**6
WRITERS = {"parquet": pyarrow.parquet.ParquetWriter, "csv": pyarrow.csv.CSVWriter}


def measure(fit, X, y, cut):
    """Return the standardised test RMSE and the seconds, as a table's cell."""
    start = time.perf_counter()
    model = fit(X[:cut], y[:cut])[0]
    seconds = time.perf_counter() - start
    rmse = np.sqrt(np.mean((model.predict(X[cut:]) - y[cut:]) ** 2)) / y[:cut].std()
    return f"{rmse:.3f} / {seconds:.1f} s"


def millions():
    rows = []
    for make in (rough, waves):
        for count, threads in ((10**6, 1), (10**6, 2), (10**7, 2)):
            X, y = make(count + TEST_ROWS, 10)
            row = {"Function": make.__name__, "Rows": f"{count:,}", "Threads": threads}
            with threadpool_limits(threads):
                row["skrr"] = measure(fit_skrr, X, y, count)
                rows.append(row | {"Boosting": measure(fit_boosting, X, y, count)})
    print_table(rows)


def run_command(*arguments):
    """Return the seconds and the peak memory in GB."""
    # A child inherits its parent's peak, so a small process in between does the measuring.
    program = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-c", program, sys.executable, "-m", "skrr", *arguments]
    )
    return time.perf_counter() - start, int(peak) * 1024 / 1e9


def write(path, form, count):
    """Write Friedman's function in 20 columns, a part at a time, each sorted by the target."""
    schema = pa.schema(dict.fromkeys([*(f"x{at}" for at in range(20)), "y"], pa.float64()))
    with WRITERS[form](path, schema) as writer:
        for part in range(count // PART_ROWS):
            X, y = friedman(PART_ROWS, 20, seed=part + 1)
            columns = np.column_stack([X, y])[np.argsort(y)].round(6).T
            writer.write_table(pa.table(list(columns), schema=schema))


def files():
    rows, (X_test, y_test) = [], friedman(TEST_ROWS, 20)
    for form, count in (("csv", 10**6), ("csv", 10**7), ("parquet", 10**7), ("parquet", 10**8)):
        with tempfile.TemporaryDirectory() as scratch:
            path, model = f"{scratch}/table.{form}", f"{scratch}/model"
            write(path, form, count)
            fitting = run_command("fit", path, "-t", "y", "-o", model)
            rmse = np.sqrt(np.mean((skrr.load(model).predict(X_test) - y_test) ** 2))
            rows.append(
                {
                    "Rows": f"{count:,}",
                    "File": f"{form}, {os.path.getsize(path) / 1e9:.1f} GB",
                    "fit": "{:.0f} s, {:.2f} GB".format(*fitting),
                    "predict": "{:.0f} s, {:.2f} GB".format(*run_command("predict", model, path)),
                    "RMSE (the noise is 1)": f"{rmse:.3f}",
                }
            )
    print_table(rows)


PARTS = {"millions": millions, "files": files}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts):
    for part in parts or PARTS:
        PARTS[part]()


if __name__ == "__main__":
    main()
