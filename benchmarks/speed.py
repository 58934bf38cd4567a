"""The speed of prediction beside peers, of the command's start, and of two cores beside one.

Every figure is how many times as fast skrr is.
"""

import subprocess
import sys
import tempfile
import timeit
import warnings
from functools import partial

import click
import large
import numpy as np
import pandas as pd
import protocol
from catboost import CatBoostRegressor
from protocol import print_table
from threadpoolctl import threadpool_limits

import skrr

BATCH_ROWS = 20_000


def seconds(function, *arguments, number=1, repeat=7):
    return min(timeit.repeat(partial(function, *arguments), number=number, repeat=repeat)) / number


def prediction(folder):
    def fit_catboost(X, y):
        return partial(CatBoostRegressor(**large.CATBOOST).fit(X, y).predict, thread_count=1)

    peers = {
        "RVM": (protocol.UNTUNED_SETS, 1000, lambda X, y: protocol.fit_rvm(X, y)[0].predict),
        "SVR": (protocol.UNTUNED_SETS, 1000, lambda X, y: protocol.fit_svr(X, y)[0].predict),
        "CatBoost": (large.TUNING_SETS + large.OTHER_SETS, None, fit_catboost),
    }
    rows = []
    for peer, (names, most_rows, fit) in peers.items():
        batch, one = [], []
        for name in names:
            data = protocol.split(*protocol.read_set(folder, name), 0, most_rows)
            X = np.resize(data.X_test, (BATCH_ROWS, data.X.shape[1]))
            with threadpool_limits(1):
                ours, theirs = protocol.fit_skrr(data.X, data.y)[0].predict, fit(data.X, data.y)
                batch.append(seconds(theirs, X) / seconds(ours, X))
                one.append(seconds(theirs, X[:1], number=50) / seconds(ours, X[:1], number=500))
        # A median, since on a set of noise skrr's constant would carry a mean.
        cells = (f"{np.median(own):.1f} ({min(own):.1f} to {max(own):.1f})" for own in (batch, one))
        rows.append(
            dict(zip(["Against", f"{BATCH_ROWS:,} rows", "One row"], [peer, *cells], strict=True))
        )
    print_table(rows)


def start_up(folder):
    def process(*arguments):
        run = partial(subprocess.run, check=True, capture_output=True)
        return f"{seconds(run, [sys.executable, *arguments]):.2f} s"

    X, y = protocol.read_set(folder, "wankara")
    with tempfile.TemporaryDirectory() as scratch:
        table, model = f"{scratch}/table.csv", f"{scratch}/model"
        pd.DataFrame(X).add_prefix("x").assign(y=y).sample(100, random_state=0).to_csv(
            table, index=False
        )
        times = {
            "skrr --help": process("-m", "skrr", "--help"),
            "skrr fit": process("-m", "skrr", "fit", table, "-t", "y", "-o", model),
            "skrr predict": process("-m", "skrr", "predict", model, table),
            "Importing scikit-learn's SVR": process("-c", "import sklearn.svm"),
        }
    print_table([times])


def cores(folder):
    def gain(function, *arguments):
        times = []
        for threads in (1, 2):
            with threadpool_limits(threads):
                times.append(seconds(function, *arguments, repeat=2))
        return f"{times[0] / times[1]:.2f}"

    X, y = protocol.rough(10**7, 10)
    million = X[: 10**6], y[: 10**6]
    gains = {
        "Fit, a million rows": gain(protocol.fit_skrr, *million),
        "Fit, ten million": gain(protocol.fit_skrr, X, y),
        "Predict, a million": gain(protocol.fit_skrr(*million)[0].predict, million[0]),
        "Select, 20,000 x 100": gain(
            skrr.SeparabilitySelector(5).fit, *protocol.rough(20_000, 100)
        ),
    }
    print_table([gains])


PARTS = {"prediction": prediction, "start": start_up, "cores": cores}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(folder, parts):
    warnings.simplefilter("ignore")  # the RVM warns about its iteration limit
    for part in parts or PARTS:
        PARTS[part](folder)


if __name__ == "__main__":
    main()
