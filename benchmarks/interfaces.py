"""Each feature through each interface, beside a peer or the machine's limit.

The tables are of the borehole function, on which the search was not tuned.
"""

import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

import click
import numpy as np
import pandas as pd
import polars as pl
import protocol
from protocol import print_table, products_and_exponentials
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import skrr

ROWS, WIDTHS = (50, 1000, 20_000, 10**6), (8, 100)
MOST_EXACT_ROWS = 1000  # for the peers whose time is quadratic or worse
MOST_PAIRED_ROWS = 20_000
PATIENCE = 0.5  # seconds, after which a timing is not repeated


def borehole(rows, columns, seed=0):
    """The flow of water through a borehole, with 5% noise. Columns after the eighth are idle."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, columns))
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    X[:, :8] = low + (high - low) * X[:, :8]
    radius, reach, upper, upper_head, lower, lower_head, length, conductivity = X.T[:8]
    log = np.log(reach / radius)
    drag = 1 + 2 * length * upper / (log * radius**2 * conductivity) + upper / lower
    flow = 2 * np.pi * upper * (upper_head - lower_head) / (log * drag)
    return X.round(6), flow * (1 + 0.05 * rng.normal(size=rows))


def timed(function, *arguments):
    """Return the least time of a few calls, as text."""
    times = []
    while sum(times) < PATIENCE and len(times) < 20:
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    least = min(times)
    return f"{least:.3g} s" if least >= 0.1 else f"{1000 * least:.2g} ms"


def command(*arguments):
    line = [sys.executable, "-m", "skrr", *map(str, arguments)]
    return timed(partial(subprocess.run, line, check=True, stdout=subprocess.DEVNULL))


class Case:
    """One table in each form, and a row of results for each feature."""

    def __init__(self, rows, columns, scratch):
        self.X, self.y = borehole(rows, columns)
        self.labels = np.digitize(self.y, np.quantile(self.y, [1 / 3, 2 / 3]))
        named = {f"x{at}": column for at, column in enumerate(self.X.T)}
        self.forms = {"Array": self.X, "pandas": pd.DataFrame(named), "polars": pl.DataFrame(named)}
        self.file, self.model_file, self.scratch = f"{scratch}/t.csv", f"{scratch}/model", scratch
        pl.DataFrame(named | {"y": self.y, "label": self.labels}).write_csv(self.file)
        self.standard = (self.X - self.X.mean(axis=0)) / self.X.std(axis=0)
        self.is_small, self.results = rows <= MOST_EXACT_ROWS, []

    def add(self, feature, call, shell, peer, peer_time):
        """`call` takes a form's name and its table. `shell` is a command's arguments."""
        row = {"Feature": feature, "Table": f"{len(self.X):,} x {self.X.shape[1]}"}
        row |= {form: timed(call, form, X) for form, X in self.forms.items()}
        row["Command"] = command(*shell) if shell else ""
        self.results.append(row | {"Beside": f"{peer}: {peer_time}"})

    def fitting(self, feature, kind, y, target, other, peer):
        fitted = {}
        shell = ["fit", self.file, "-t", target, "--drop", other, "-o", self.model_file]

        def fit(form, X):
            fitted[form] = kind().fit(X, y)

        self.add(feature, fit, shell, peer[0], timed(peer[1], self.standard, y))
        return fitted

    def predicting(self, feature, fitted, method, *options):
        model = fitted["Array"].model_
        points = model.formula.encoding.encode(model.source_values(self.X))
        limit = timed(products_and_exponentials, points, model)
        shell = ["predict", self.model_file, self.file, *options]
        self.add(feature, lambda form, X: getattr(fitted[form], method)(X), shell, "limit", limit)

    def regression(self):
        peer = ("SVR", protocol.fit_svr) if self.is_small else ("boosting", protocol.fit_boosting)
        fitted = self.fitting("Fit", skrr.SparseKernelRidge, self.y, "y", "label", peer)
        self.predicting("Predict", fitted, "predict")
        self.predicting("Intervals", fitted, "predict_interval", "--interval", 0.9)
        self.add(
            "Condense",
            lambda form, X: skrr.condense(fitted[form], X),
            None,
            "its own fit",
            self.results[0]["Array"],
        )
        self.add(
            "Report",
            lambda form, X: skrr.report(fitted[form], X=X),
            None,
            "without X",
            timed(skrr.report, fitted["Array"]),
        )
        return fitted["pandas"]

    def classification(self):
        grid = {"C": [1, 10, 100], "gamma": protocol.gammas(self.X)}
        peer = ("SVC", GridSearchCV(SVC(), grid, cv=3).fit)
        peer = peer if self.is_small else ("boosting", HistGradientBoostingClassifier().fit)
        kind = skrr.SparseKernelClassifier
        fitted = self.fitting("Fit classes", kind, self.labels, "label", "y", peer)
        self.predicting("Probabilities", fitted, "predict_proba")

    def selection(self):
        self.add(
            "Select 5",
            lambda form, X: skrr.SeparabilitySelector(5).fit(X, self.y),
            ["select", self.file, "-t", "y", "--drop", "label", "-k", 5],
            "boosting's fit",
            timed(protocol.fit_boosting, self.X, self.y),
        )
        if len(self.X) <= MOST_PAIRED_ROWS:
            points = self.standard / self.X.shape[1]
            half = points[: len(points) // 2]  # the kernel is symmetric
            gamma = 1 / self.X.var(axis=0) / self.X.shape[1]
            self.add(
                "Separability",
                lambda form, X: skrr.separability(X, self.labels, gamma),
                None,
                "limit",
                timed(products_and_exponentials, points, half, np.ones(len(half))),
            )


def model_files(estimator, scratch):
    """What does not depend on the table's size."""
    path, pickled = f"{scratch}/regression", pickle.dumps(estimator.model_)
    skrr.save(estimator, path)
    rows = [("Load", timed(skrr.load, path), command("show", path))]
    for suffix, export in (("c", skrr.to_c), ("onnx", skrr.to_onnx)):
        export(estimator)  # which imports what it needs
        shell = command("export", path, "-o", f"{scratch}/model.{suffix}")
        rows.append((f"Export to .{suffix}", timed(export, estimator), shell))
    rows.append(("Unpickle, for comparison", timed(pickle.loads, pickled), ""))
    print_table([dict(zip(("", "Python", "Command"), row, strict=True)) for row in rows])


@click.command(help=__doc__)
@click.option("--rows", multiple=True, default=ROWS, show_default=True)
@click.option("--columns", multiple=True, default=WIDTHS, show_default=True)
def main(rows, columns):
    warnings.simplefilter("ignore")
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        for count in rows:
            for width in columns:
                case = Case(count, width, scratch)
                estimator = case.regression()
                case.classification()
                case.selection()
                results += case.results
        features = [row["Feature"] for row in results]
        print_table(sorted(results, key=lambda row: features.index(row["Feature"])))
        model_files(estimator, scratch)


if __name__ == "__main__":
    main()
