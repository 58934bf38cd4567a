"""What useless columns cost, and how skrr does on tables with far more columns than it needs."""

import time

import classification
import click
import numpy as np
import protocol
from protocol import figure_row, print_table
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from skrr import SparseKernelClassifier, SparseKernelRidge

ADDED = 500


def fit_and_score(X, y, X_test, y_test):
    """Return the test error, the seconds of the fit, and the columns that the model uses."""
    classes = y.dtype.kind == "i"
    start = time.perf_counter()
    model = (SparseKernelClassifier if classes else SparseKernelRidge)().fit(X, y)
    seconds = time.perf_counter() - start
    predicted = model.predict(X_test)
    error = np.mean(predicted != y_test) if classes else np.sqrt(np.mean((predicted - y_test) ** 2))
    return error, seconds, model.model_.used_columns


def with_and_without_noise(data, seed):
    X, y, X_test, y_test = data
    rng = np.random.default_rng(seed)
    wide, wide_test = (
        np.hstack([part, rng.normal(size=(len(part), ADDED))]) for part in (X, X_test)
    )
    plain, noisy = fit_and_score(*data), fit_and_score(wide, y, wide_test, y_test)
    return *plain[:2], *noisy[:2], sum(column >= X.shape[1] for column in noisy[2])


def added_noise(splits_by_set, seeds):
    rows, ratios = [], []
    for name, split in splits_by_set.items():
        runs = [with_and_without_noise(split(seed), seed) for seed in seeds]
        error, seconds, wide_error, wide_seconds, strays = np.mean(runs, axis=0)
        ratios.append((wide_error / error, wide_seconds / seconds))
        rows.append(
            {
                "Set": name,
                "As it is": f"{error:.3f} / {seconds:.2f} s",
                f"With {ADDED} noise columns": f"{wide_error:.3f} / {wide_seconds:.2f} s",
                "Noise columns used": f"{strays:.1f}",
            }
        )
    print_table(rows)
    errors, times = np.mean(ratios, axis=0)
    print_table([figure_row("Mean error ratio", errors), figure_row("Mean time ratio", times)])


def regression_splits(folder):
    def splitter(X, y):
        return lambda seed: tuple(vars(protocol.split(X, y, seed)).values())

    return {name: splitter(*protocol.read_set(folder, name)) for name in protocol.SETS}


def classification_splits(folder):
    def splitter(X, y):
        return lambda seed: classification.split(X, y, seed)

    return {n: splitter(*classification.read_classes(folder, n)) for n in classification.SETS}


def needles(folder, seeds):
    X, y = classification.read_classes(folder, "madelon", "selection")
    runs = {"madelon": [fit_and_score(*classification.split(X, y, seed, None)) for seed in seeds]}
    for rows in (400, 1000):
        tables = [np.random.default_rng(seed).normal(size=(rows + 2000, ADDED)) for seed in seeds]
        labelled = [(X, (X[:, 7] * X[:, 300] > 0).astype(int)) for X in tables]
        runs[f"XOR, {rows} rows"] = [
            fit_and_score(X[:rows], y[:rows], X[rows:], y[rows:]) for X, y in labelled
        ]
    print_table(
        [
            {
                "Set": name,
                "Error": f"{np.mean([run[0] for run in own]):.1%}",
                "Most columns": max(len(run[2]) for run in own),
                "Seconds": f"{np.mean([run[1] for run in own]):.1f}",
            }
            for name, own in runs.items()
        ]
    )


def genes(folder, seeds):
    search = GridSearchCV(SVC(kernel="linear"), {"C": [1e-4, 1e-3, 1e-2, 0.1, 1]}, cv=3)
    rows = []
    for name in ("colon", "leukemia", "lung_small"):
        X, y = classification.read_classes(folder, name, "selection")
        folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=len(seeds), random_state=seeds[0])
        ours = cross_validate(SparseKernelClassifier(), X, y, cv=folds, return_estimator=True)
        theirs = cross_validate(make_pipeline(StandardScaler(), search), X, y, cv=folds)
        estimates = [each.estimated_error_ for each in ours["estimator"]]
        used = [len(each.model_.used_columns) for each in ours["estimator"]]
        rows.append(
            {
                "Set": name,
                "skrr": f"{1 - ours['test_score'].mean():.1%}",
                "Its own estimate": f"{np.mean(estimates):.1%}",
                "Median columns": f"{np.median(used):.0f} of {X.shape[1]}",
                "Seconds": f"{ours['fit_time'].mean():.1f}",
                "Linear SVC": f"{1 - theirs['test_score'].mean():.1%}",
                "Its standard error": f"{theirs['test_score'].std(ddof=1) / np.sqrt(5):.1%}",
            }
        )
    print_table(rows)


PARTS = {
    "regression": lambda folder, seeds: added_noise(regression_splits(folder), seeds),
    "classification": lambda folder, seeds: added_noise(classification_splits(folder), seeds),
    "needles": needles,
    "genes": genes,
}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--splits", default=3, show_default=True)
@click.option("--first-seed", default=0, show_default=True)
def main(folder, parts, splits, first_seed):
    with threadpool_limits(1):
        for part in parts or PARTS:
            PARTS[part](folder, range(first_seed, first_seed + splits))


if __name__ == "__main__":
    main()
