"""SeparabilitySelector beside the Relief family and other selectors, on one thread each."""

import time
import tracemalloc
from functools import partial
from pathlib import Path

import click
import more_problems
import numpy as np
import pandas as pd
import selection_problems
from joblib import Parallel, delayed
from protocol import geometric_mean, print_table
from selectors_compared import SELECTORS, separability
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import skrr

REAL_SETS = ["madelon", "colon", "leukemia", "lung_small", "usps"]
SIZES = (5, 10, 20)


@click.group(help=__doc__)
@click.pass_context
def main(context):
    context.with_resource(threadpool_limits(1))
    X, y, _ = more_problems.sphere(np.random.default_rng(0))
    for select in SELECTORS.values():  # compiling and importing are not to be timed
        select(X[:, :8], y, [4])


def accuracy(X, y, train, test, columns):
    if not len(columns):
        return np.mean(y[test] == np.bincount(y[train]).argmax())
    model = make_pipeline(StandardScaler(), SVC(C=3)).fit(X[train][:, columns], y[train])
    return model.score(X[test][:, columns], y[test])


def recall_runs(selectors, problems, seeds):
    for problem, make in problems.items():
        for seed in seeds:
            X, y, relevant = make(np.random.default_rng(seed))
            for name, select in selectors.items():
                start = time.perf_counter()
                (columns,) = select(X, y, [len(relevant)])
                seconds = time.perf_counter() - start
                yield problem, name, np.isin(relevant, columns).mean(), seconds


def print_means(runs, figures, formats):
    """Print a row for each problem and a column for each selector; return the means."""
    table = pd.DataFrame(runs, columns=["problem", "selector", *figures])
    means = table.groupby(["problem", "selector"], sort=False).mean()
    overall = means.groupby("selector", sort=False).mean()
    groups = [(name, means.loc[name]) for name in table["problem"].unique()]
    if len(groups) > 1:
        groups.append(("Mean", overall))
    print_table(
        [
            {"": problem} | {name: formats.format(*row) for name, row in rows.iterrows()}
            for problem, rows in groups
        ]
    )
    return means


@main.command()
@click.option("--seeds", default=20, show_default=True)
@click.option("--more", is_flag=True, help="The problems of more_problems.py.")
def synthetic(seeds, more):
    """Recall and time. The problem of clusters is judged by an SVC."""
    problems = dict((more_problems if more else selection_problems).PROBLEMS)
    of_clusters = problems.pop("clusters-in-500", None)
    means = print_means(
        recall_runs(SELECTORS, problems, range(seeds)), ["recall", "seconds"], "{:.2f} / {:.2f} s"
    )
    if of_clusters:
        runs = cluster_runs(of_clusters, range(seeds))
        clusters = print_means(runs, ["top 5", "top 20", "seconds"], "{:.3f}, {:.3f} / {:.2f} s")
        means = pd.concat([means, clusters])
    seconds = means["seconds"].unstack()
    print(f"\nTimes faster than TuRF: {geometric_mean(seconds['TuRF'] / seconds['skrr']):.1f}")


def cluster_runs(make, seeds):
    train, test = np.split(np.arange(4000), 2)
    for seed in seeds:
        X, y, _ = make(np.random.default_rng(seed), n=4000)
        for name, select in SELECTORS.items():
            start = time.perf_counter()
            heads = select(X[train], y[train], [5, 20])
            seconds = time.perf_counter() - start
            errors = [1 - accuracy(X, y, train, test, columns) for columns in heads]
            yield "clusters-in-500", name, *errors, seconds


@main.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
def real(folder):
    """An SVC's accuracy on the top 5, 10 and 20 columns, selected inside each fold."""

    def folds():
        for name in REAL_SETS:
            table = pd.read_parquet(Path(folder) / "selection" / f"{name}.parquet")
            X, y = table.iloc[:, :-1].to_numpy(float), pd.factorize(table["target"])[0]
            repeats = 2 if len(y) < 100 else 1
            splitter = RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=0)
            for train, test in splitter.split(X, y):
                yield name, X, y, np.random.default_rng(0).permutation(train)[:2500], test

    # Nothing is timed here, so folds may share the cores.
    runs = Parallel(-1, max_nbytes=None)(delayed(fold_runs)(*fold) for fold in folds())
    print_means([run for fold in runs for run in fold], ["accuracy"], "{:.3f}")


def fold_runs(name, X, y, train, test):
    heads = {selector: select(X[train], y[train], SIZES) for selector, select in SELECTORS.items()}
    return [
        (name, selector, np.mean([accuracy(X, y, train, test, columns) for columns in sets]))
        for selector, sets in heads.items()
    ]


@main.command()
@click.option("--seeds", default=5, show_default=True)
def methods(seeds):
    """Mean recall and time of skrr's own searches, on the smaller problems."""
    searches = {name: {"method": name} for name in ("backward", "forward", "individual")}
    for value in (0, 1e-4, 1e-3, 1e-2, 0.5):
        searches[f"weights, {value:g}"] = {"method": "weights", "regularization": value}
    problems = {
        name: make
        for name, make in selection_problems.PROBLEMS.items()
        if len(make(np.random.default_rng(0))[1]) <= 1000
    }
    selectors = {name: partial(separability, **options) for name, options in searches.items()}
    runs = pd.DataFrame(recall_runs(selectors, problems, range(seeds)))
    means = runs.groupby(1, sort=False)[[2, 3]].mean()
    print_table(
        [
            {"Method": n, "Recall": f"{r:.2f}", "Seconds": f"{s:.2f}"}
            for n, r, s in means.itertuples()
        ]
    )


@main.command()
def counting():
    """What the automatic count selects from pure noise and from smaller problems, and its time."""

    def noise(rows, columns, draw):
        return lambda rng: (draw(rng, (rows, columns)), draw(rng, rows), [])

    problems = selection_problems.PROBLEMS
    cases = {
        "noise, 100 x 20": (noise(100, 20, lambda rng, size: rng.normal(size=size)), 500),
        "noise, 60 x 500, binary": (
            noise(60, 500, lambda rng, size: rng.integers(2, size=size)),
            500,
        ),
        **{name: (problems[name], 100) for name in ("weston-100", "xor-in-50", "friedman-in-100")},
    }
    rows = []
    for name, (make, seeds) in cases.items():
        found, useless = [], []
        for seed in range(seeds):
            X, y, relevant = make(np.random.default_rng(seed))
            chosen = skrr.SeparabilitySelector().fit(X, y).get_support(indices=True)
            found.extend(np.isin(relevant, chosen))
            useless.append(not np.isin(chosen, relevant).all())
        recall = f"{np.mean(found):.2f}" if found else ""
        rows.append(
            {
                "": name,
                "Runs": seeds,
                "Recall": recall,
                "Runs with a useless column": f"{np.mean(useless):.1%}",
            }
        )
    print_table(rows)

    def seconds(count, X, y):
        start = time.perf_counter()
        skrr.SeparabilitySelector(count).fit(X, y)
        return time.perf_counter() - start

    for module in (selection_problems, more_problems):
        makers = module.PROBLEMS.values()
        tables = (make(np.random.default_rng(seed)) for make in makers for seed in range(5))
        ratios = [seconds(None, X, y) / seconds(len(own), X, y) for X, y, own in tables]
        print(
            f"\nTime over that with the count given, on {module.__name__}: "
            f"{geometric_mean(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})"
        )


@main.command()
def scale():
    """Time and memory on long and on wide tables, with the count given and found."""
    rows = []
    for shape in [(10_000, 100), (100_000, 100), (200, 5_000), (200, 50_000)]:
        X = np.random.default_rng(0).normal(size=shape)
        y = X[:, 0] * X[:, 1] > 0 if shape[0] > shape[1] else X[:, 0] + X[:, 1] > 0
        row = {"Table": "{:,} x {:,}".format(*shape)}
        for label, count in (("Count given", 2), ("Count found", None)):
            tracemalloc.start()
            start = time.perf_counter()
            chosen = skrr.SeparabilitySelector(count).fit(X, y).get_support(indices=True)
            seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            right = "right" if list(chosen) == [0, 1] else f"chose {chosen}"
            row[label] = f"{seconds:.1f} s, {(peak + X.nbytes) / 1e6:.0f} MB, {right}"
        rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    main()
