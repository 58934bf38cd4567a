"""Whole data sets and millions of rows, beside Nystroem features and boosting, on all cores."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from protocol import friedman, geometric_mean, print_table, target_row, waves
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skrr

SETS = ["kin8nm", "power", "california", "protein", "kin40k", "elevators", "diamonds", "flights"]
SEARCHED_ROWS = 10_000  # Nystroem's gamma is chosen on this many, which saves it most of its time


def fit_nystroem(X, y):
    def fit(gamma, rows):
        features = Nystroem(gamma=gamma / X.shape[1], n_components=1000, random_state=0)
        ridge = RidgeCV(np.logspace(-8, 1, 10))
        return make_pipeline(StandardScaler(), features, ridge).fit(X[:rows], y[:rows])

    searched = {gamma: fit(gamma, SEARCHED_ROWS) for gamma in (0.03, 0.1, 0.3, 1, 3)}
    best = max(searched, key=lambda gamma: searched[gamma][-1].best_score_)
    return searched[best] if len(y) <= SEARCHED_ROWS else fit(best, None)


METHODS = {
    "skrr": lambda X, y: skrr.SparseKernelRidge().fit(X, y),
    "Boosting": lambda X, y: HistGradientBoostingRegressor(random_state=0).fit(X, y),
    "skrr, at most 100": lambda X, y: skrr.SparseKernelRidge(100).fit(X, y),
    "Nystroem": fit_nystroem,
}


def measure(method, X, y, cut):
    """Return the standardised test RMSE, the seconds, and both as a table's cell."""
    start = time.perf_counter()
    model = METHODS[method](X[:cut], y[:cut])
    seconds = time.perf_counter() - start
    rmse = np.sqrt(np.mean((model.predict(X[cut:]) - y[cut:]) ** 2)) / y[:cut].std()
    size = f" / {model.n_centers_}" if hasattr(model, "n_centers_") else ""
    return rmse, seconds, f"{rmse:.4f}{size} / {seconds:.1f} s"


def whole_sets(folder):
    rows, figures = [], []
    for name in SETS:
        table = pd.read_parquet(Path(folder) / "regression" / f"{name}.parquet").sample(
            frac=1, random_state=0
        )
        y, cut = table.pop("target").to_numpy(float), int(0.8 * len(table))
        table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
        dummies = pd.get_dummies(table).to_numpy(float)
        found = {by: measure(by, dummies if by == "Nystroem" else table, y, cut) for by in METHODS}
        rows.append({"Set": name, "Rows": f"{cut:,}"} | {by: each[2] for by, each in found.items()})
        ours, boosting, small, nystroem = found.values()
        figures.append((ours[0] / boosting[0], small[0] / nystroem[0], small[1] / nystroem[1]))
    print_table(rows)
    boosting, nystroem, times = np.array(figures).T
    print_table(
        [
            target_row("RMSE against boosting", geometric_mean(boosting), 0.8),
            target_row("The same on the worst set", boosting.max(), 1.1),
            target_row("RMSE with 100 centres against Nystroem", geometric_mean(nystroem), 1.02),
            target_row("The same on the worst set", nystroem.max(), 1.02),
            target_row("Fit time with 100 centres against Nystroem", geometric_mean(times), 0.25),
        ]
    )


def millions(folder):
    rows, targets = [], []
    for make in (friedman, waves):
        found = {}
        for count in (10**5, 10**6, 10**7):
            X, y = make(count + 50_000, 10)
            found[count] = [measure(by, X, y, count) for by in ("skrr", "Boosting")]
            cells = dict(zip(("skrr", "Boosting"), (each[2] for each in found[count]), strict=True))
            rows.append({"Function": make.__name__, "Rows": f"{count:,}", **cells})
        (ours, theirs), more = found[10**6], found[10**7][0]
        targets.append(
            target_row(
                f"{make.__name__}: time at a million, against boosting", ours[1] / theirs[1], 2
            )
        )
        targets.append(
            target_row(f"{make.__name__}: time for ten times as many", more[1] / ours[1], 10)
        )
    print_table(rows)
    print_table(targets)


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


def files(folder):
    """Ten million rows of 20 columns, sorted by the target."""
    X, y = friedman(10**7, 20)
    order = np.argsort(y)
    table = pa.table(
        {f"x{at}": X[order, at].round(6) for at in range(20)} | {"y": y[order].round(6)}
    )
    X_test, y_test = friedman(50_000, 20, seed=1)
    rows = []
    for form, write in (("parquet", pyarrow.parquet.write_table), ("csv", pyarrow.csv.write_csv)):
        with tempfile.TemporaryDirectory() as scratch:
            path, model = f"{scratch}/table.{form}", f"{scratch}/model"
            write(table, path)
            fitting, predicting = (
                run_command("fit", path, "-t", "y", "-o", model),
                run_command("predict", model, path),
            )
            rmse = np.sqrt(np.mean((skrr.load(model).predict(X_test) - y_test) ** 2))
            rows.append(
                {
                    "File": f"{form}, {os.path.getsize(path) / 1e9:.1f} GB",
                    "fit": "{:.0f} s, {:.2f} GB".format(*fitting),
                    "predict": "{:.0f} s, {:.2f} GB".format(*predicting),
                    "RMSE (the noise is 1)": f"{rmse:.3f}",
                }
            )
    print_table(rows)


PARTS = {"sets": whole_sets, "millions": millions, "files": files}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(folder, parts):
    skrr.SparseKernelRidge  # noqa: B018 (so that no timing includes the import)
    for part in parts or PARTS:
        PARTS[part](folder)


if __name__ == "__main__":
    main()
