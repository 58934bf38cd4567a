"""skrr beside a tuned SVC and a tuned relevance vector classifier, on one thread each."""

import sys
import time
import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd
from fastrvm import RVC
from protocol import bytes_of, divide, geometric_mean, print_table, search
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import skrr

SETS = [
    *("banana", "ripley", "pima", "german", "ionosphere"),
    *("waveform", "spambase", "magic", "satimage", "letter"),
]
UNTUNED_SETS = [
    "optdigits",
    "texture",
    "vowel",
    "bupa",
    "saheart",
    "contraceptive",
    "mammographic",
    "wisconsin",
]
NAMES = {"error": "Error", "loss": "Log loss", "bytes": "Bytes", "seconds": "Fit time"}
LARGE_SETS = ["satimage", "magic", "letter"]
# SVC's time is quadratic in the rows, so its grid is searched on this many.
SEARCHED_ROWS = 6000


def read_classes(folder, name, kind="classification"):
    """One set, with an indicator for each value of a text column, and classes from 0."""
    table = pd.read_parquet(
        Path(folder) / ("untuned" * (name in UNTUNED_SETS)) / kind / f"{name}.parquet"
    )
    X = pd.get_dummies(table.drop(columns="target")).to_numpy(dtype=float)
    return X, np.unique(table["target"].to_numpy(), return_inverse=True)[1]


def split(X, y, seed, max_rows=1000):
    """An 80/20 split, standardised by its training rows."""
    train, test, X = divide(X, seed, max_rows)
    return X[train], y[train], X[test], y[test]


def _best(model, X, y, **grid):
    return search(model, X[:SEARCHED_ROWS], y[:SEARCHED_ROWS], StratifiedKFold(3), **grid).fit(X, y)


def fit_svc(X, y):
    model = _best(SVC(), X, y, C=[1, 10, 100])
    return model, len(model.support_)


def fit_rvc(X, y):
    model = _best(RVC(fit_intercept=True, max_iter=1000), X, y)
    return model, len(model.relevance_)


def fit_skrr(X, y):
    model = skrr.SparseKernelClassifier().fit(X, y)
    return model, model.n_centers_


METHODS = {"skrr": fit_skrr, "SVC": fit_svc, "RVC": fit_rvc}


def probabilities(model, X, y, X_test):
    """Each way to get the model's probabilities. SVC has two, and is credited with the better."""
    if not isinstance(model, SVC):
        return [model.predict_proba(X_test)]
    pairwise = SVC(**{**model.get_params(), "probability": True, "random_state": 0})
    ways = [pairwise, CalibratedClassifierCV(model, ensemble=False)]
    return [way.fit(X, y).predict_proba(X_test) for way in ways[: 1 if len(y) > 1000 else 2]]


def measure(fit, X, y, X_test, y_test):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the peers warn about iteration limits
        start = time.perf_counter()
        model, centers = fit(X, y)
        seconds = time.perf_counter() - start
        ways = probabilities(model, X, y, X_test)
    return {
        "error": float(np.mean(model.predict(X_test) != y_test)),
        "loss": min(log_loss(y_test, way, labels=model.classes_) for way in ways),
        "centers": centers,
        "bytes": bytes_of(model, centers, X.shape[1], len(model.classes_) - 1),
        "seconds": seconds,
    }


def run(folder, names, splits_by_method, max_rows):
    records = []
    for name in names:
        X, y = read_classes(folder, name)
        for by, splits in splits_by_method.items():
            for seed in range(splits):
                figures = measure(METHODS[by], *split(X, y, seed, max_rows))
                records.append({"set": name, "seed": seed, "by": by, **figures})
        print(name, "done", file=sys.stderr, flush=True)
    results = pd.DataFrame(records)
    means = results.groupby(["set", "by"], sort=False).mean()
    cell = "{error:.1%} / {loss:.3f} / {bytes:.0f} B / {seconds:.2f} s".format
    print_table(
        [
            {"Set": name} | {by: cell(**means.loc[name, by]) for by in splits_by_method}
            for name in names
        ]
    )
    return results


def ratios(results):
    """skrr's figures over each peer's, as geometric means, on the splits that both ran."""

    def ratio(figure, peer):
        both = results.pivot(index=["set", "seed"], columns="by", values=figure)[["skrr", peer]]
        means = both.dropna().groupby("set").mean()
        return geometric_mean(means["skrr"] / means[peer])

    peers = [by for by in METHODS if by != "skrr" and by in set(results["by"])]
    return [
        {"Against": peer} | {name: f"{ratio(figure, peer):.3f}" for figure, name in NAMES.items()}
        for peer in peers
    ]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--splits", default=3, show_default=True)
@click.option("--rvc-splits", default=0, show_default=True, help="Each takes ten minutes.")
@click.option("--untuned", is_flag=True, help="The sets that informed no default.")
def main(folder, splits, rvc_splits, untuned):
    with threadpool_limits(1):
        methods = {"skrr": splits, "SVC": splits} | ({"RVC": rvc_splits} if rvc_splits else {})
        print_table(ratios(run(folder, UNTUNED_SETS if untuned else SETS, methods, 1000)))


if __name__ == "__main__":
    main()
