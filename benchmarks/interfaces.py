"""Each feature through each interface, on tables of a heat exchanger that informed no default.

Needs gcc.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

import click
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
from exports import run_c
from protocol import print_table

import skrr

SHAPES = ("100x8", "100x100", "20000x8", "20000x100", "1000000x8")
MOST_PAIRED_ROWS = 20_000  # for what is quadratic in them
EXPLAINED_ROWS, RUNS = 1000, 100
PATIENCE = 0.3  # seconds, after which a timing is not repeated


def exchanger(rows, columns):
    """The duty of a counterflow heat exchanger, with 3% noise. Eight columns matter."""
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(rows, columns))
    low = np.array([0.2, 0.2, 60, 5, 1, 800, 800, 0])
    X[:, :8] = low + (np.array([2, 2, 140, 40, 12, 6000, 6000, 0.8]) - low) * X[:, :8]
    hot, cold, inlet, supply, area, inner, outer, fouling = X.T[:8]
    least, most = np.sort([2.1 * hot, 4.18 * cold], axis=0)
    decay = np.exp(-area / (1000 / inner + 1000 / outer + fouling) * (1 / least - 1 / most))
    duty = least * (inlet - supply) * (1 - decay) / (1 - least / most * decay)
    return X.round(6), duty * (1 + 0.03 * rng.normal(size=rows))


def as_text(seconds):
    return f"{seconds:.2g} s" if seconds >= 0.1 else f"{1000 * seconds:.2g} ms"


def timed(function, *arguments, **options):
    """Return the least time of a few calls, as text."""
    times = []
    while sum(times) < PATIENCE and len(times) < 20:
        start = time.perf_counter()
        function(*arguments, **options)
        times.append(time.perf_counter() - start)
    return as_text(min(times))


class Case:
    """One table in each form, and a row of times for each feature."""

    def __init__(self, rows, columns, scratch):
        self.X, self.y = exchanger(rows, columns)
        self.labels = np.digitize(self.y, np.quantile(self.y, [1 / 3, 2 / 3]))
        named = {f"x{at}": column for at, column in enumerate(self.X.T)}
        self.forms = {"Array": self.X, "pandas": pd.DataFrame(named), "polars": pl.DataFrame(named)}
        table = pl.DataFrame(named | {"y": self.y, "label": self.labels})
        for name, count in (("all", rows), ("some", EXPLAINED_ROWS), ("runs", RUNS)):
            table.head(count).write_csv(f"{scratch}/{name}.csv")
        self.scratch, self.results = scratch, []

    def add(self, feature, call, shell=None, forms=None, **more):
        """`call` takes a form's name and its table. `shell` is a command's arguments."""
        row = {"Feature": feature} | dict.fromkeys([*self.forms, "Command", "C", "ONNX"], "")
        row |= {form: timed(call, form, self.forms[form]) for form in forms or self.forms}
        if shell:
            line = [sys.executable, "-m", "skrr", *shell.split()]
            run = partial(subprocess.run, line, check=True, cwd=self.scratch)
            row["Command"] = timed(run, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.results.append(row | more)

    def fitting(self, feature, estimator, y, options):
        fitted = {}

        def fit(form, X):
            fitted[form] = estimator().fit(X, y)

        self.add(feature, fit, f"fit all.csv -o model {options}")
        return fitted

    def exported(self, estimator, outputs, **options):
        model, settings = estimator.model_, onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        graph = skrr.to_onnx(model, **options).SerializeToString()
        times = {
            "ONNX": timed(onnxruntime.InferenceSession(graph, settings).run, None, {"X": self.X})
        }
        if not options:
            each = run_c(skrr.to_c(model), self.X[:, model.needed()], outputs)[1]
            times["C"] = as_text(each * len(self.X))
        return times

    def regression(self):
        own = self.fitting("Fit", skrr.SparseKernelRidge, self.y, "-t y --drop label")
        one, predict = own["Array"], "predict model all.csv"
        self.add("Predict", lambda f, X: own[f].predict(X), predict, **self.exported(one, 1))
        first = {form: X[:1] for form, X in self.forms.items()}
        self.add("Predict one row", lambda f, X: own[f].predict(first[f]))
        self.add(
            "Intervals",
            lambda f, X: own[f].predict_interval(X),
            f"{predict} --interval 0.9",
            **self.exported(one, 1, interval=0.9),
        )
        self.add("Deviations", lambda f, X: own[f].predict(X, return_std=True), f"{predict} --std")
        self.add("Range check", lambda f, X: own[f].in_range(X))
        self.add("Gradient", lambda f, X: own[f].gradient(X), f"{predict} --gradient")
        self.add(
            f"Contributions, {EXPLAINED_ROWS:,} rows at most",
            lambda f, X: own[f].contributions(X[:EXPLAINED_ROWS]),
            "predict model some.csv --explain",
        )
        self.add("Score", lambda f, X: own[f].score(X, self.y), "score model all.csv")
        self.add("Report", lambda f, X: skrr.report(own[f], X=X), "report model all.csv -o page")
        self.add("Condense", lambda f, X: skrr.condense(own[f], X), forms=["Array"])
        self.of_the_model(one)

    def of_the_model(self, estimator):
        def add(feature, function, shell):
            self.add(feature, lambda form, X: function(estimator), shell, ["Array"])

        add("Sobol indices", skrr.sobol_indices, "sobol model")
        add("Load", lambda _: skrr.load(f"{self.scratch}/model"), "show model")
        for precision in ("float", "int"):
            shell = f"export model -o model.c --precision {precision}"
            add(f"Export to C, {precision}", partial(skrr.to_c, precision=precision), shell)
        add("Export to ONNX", skrr.to_onnx, "export model -o model.onnx")
        trim = partial(skrr.recalibrate, X=self.X[:RUNS], y=self.y[:RUNS])
        add(f"Recalibrate, {RUNS} rows", trim, "recalibrate model runs.csv")

    def specifications(self):
        for feature, parameters, options in (
            ("Fit, monotonic", {"monotonic_cst": {4: 1}}, "--increasing x4"),
            ("Fit to a largest error", {"max_error": 300}, "--max-error 300"),
        ):
            fit = skrr.SparseKernelRidge(**parameters).fit
            shell = f"fit all.csv -t y --drop label -o model {options}"
            self.add(feature, lambda form, X, fit=fit: fit(X, self.y), shell, ["Array"])

    def classification(self):
        kind = skrr.SparseKernelClassifier
        own = self.fitting("Fit classes", kind, self.labels, "-t label --drop y")
        self.add(
            "Probabilities",
            lambda form, X: own[form].predict_proba(X),
            "predict model all.csv",
            **self.exported(own["Array"], 3),
        )

    def without_a_model(self):
        self.add(
            f"Suggest, after {RUNS} runs",
            lambda form, X: skrr.suggest(X[:RUNS], self.y[:RUNS]),
            "suggest runs.csv -t y --drop label",
        )
        select = skrr.SeparabilitySelector(5).fit
        shell = "select all.csv -t y --drop label -k 5"
        self.add("Select 5", lambda form, X: select(X, self.y), shell, ["Array"])
        if len(self.X) <= MOST_PAIRED_ROWS:
            gamma = 1 / self.X.var(axis=0) / self.X.shape[1]
            measure = partial(skrr.separability, y=self.labels, gamma=gamma)
            self.add("Separability", lambda form, X: measure(X), forms=["Array"])


@click.command(help=__doc__)
@click.argument("shapes", nargs=-1)
def main(shapes):
    warnings.simplefilter("ignore")
    for shape in shapes or SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            case = Case(*map(int, shape.split("x")), scratch)
            case.regression()
            case.specifications()
            case.classification()
            case.without_a_model()
        print(f"\n{shape}")
        print_table(case.results)


if __name__ == "__main__":
    main()
