"""The speed targets: small fits, predictions, start-up and the use of two cores."""

import subprocess
import sys
import tempfile
import timeit
import warnings
from functools import partial

import click
import numpy as np
import pandas as pd
import polars as pl
import protocol
from protocol import geometric_mean, print_table, products_and_exponentials, target_row
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits

import skrr

BATCH_ROWS = 20_000


def seconds(function, *arguments, number=1, repeat=5):
    return min(timeit.repeat(partial(function, *arguments), number=number, repeat=repeat)) / number


def ratios_on(data):
    (ours, own_fit), (rvm, rvm_fit), (svr, _) = (
        protocol.measure(fit, data)
        for fit in (protocol.fit_skrr, protocol.fit_rvm, protocol.fit_svr)
    )
    X, model = np.resize(data.X_test, (BATCH_ROWS, data.X.shape[1])), ours.model_
    batch, few = seconds(ours.predict, X), (data.X[:100], data.y[:100])
    points = model.formula.encoding.of_table(X)
    ratios = {
        "Fit, against the RVM": own_fit["seconds"] / rvm_fit["seconds"],
        "Fit of 100 rows, against a search over SVR": seconds(protocol.fit_skrr, *few, repeat=2)
        / seconds(protocol.fit_svr, *few, repeat=2),
        "Batch, against the RVM": batch / seconds(rvm.predict, X, repeat=2),
        "Batch, against SVR": batch / seconds(svr.predict, X, repeat=1),
        "Batch, against the machine's limit": batch
        / seconds(products_and_exponentials, points, model),
        "One row, against the RVM": seconds(ours.predict, X[:1], number=200)
        / seconds(rvm.predict, X[:1], number=50),
    }
    for library in (pd, pl):
        named = [
            library.DataFrame({f"x{at}": column for at, column in enumerate(each.T)})
            for each in (data.X, X[:10_000])
        ]
        fitted = skrr.SparseKernelRidge().fit(named[0], data.y)
        ratios[f"{library.__name__}, against an array"] = seconds(
            fitted.predict, named[1]
        ) / seconds(ours.predict, X[:10_000])
    return ratios


def in_python(folder):
    with threadpool_limits(1):
        found = pd.DataFrame(
            [
                ratios_on(protocol.split(*protocol.read_set(folder, name), 0))
                for name in protocol.SETS
            ]
        )
    limits = (0.333, 1, 0.2, 0.005, 2, 0.05, 1.5, 1.5)
    print_table(
        [
            target_row(name, geometric_mean(ratios), limit, 4)
            | {"Worst set": f"{ratios.max():.4f}"}
            for (name, ratios), limit in zip(found.items(), limits, strict=True)
        ]
    )


def start_up(folder):
    def process(*arguments):
        return seconds(
            partial(subprocess.run, check=True, capture_output=True),
            [sys.executable, *arguments],
            repeat=7,
        )

    X, y = protocol.read_set(folder, "concrete")
    with tempfile.TemporaryDirectory() as scratch:
        table = pd.DataFrame(X).add_prefix("x")
        table.to_csv(f"{scratch}/table.csv", index=False)
        skrr.save(skrr.SparseKernelRidge().fit(table, y), f"{scratch}/model")
        predicting = process("-m", "skrr", "predict", f"{scratch}/model", f"{scratch}/table.csv")
    print_table(
        [
            target_row(
                "--help, against importing NumPy",
                process("-m", "skrr", "--help") / process("-c", "import numpy"),
                3,
            ),
            target_row(
                "predict, against importing pandas",
                predicting / process("-c", "import pandas"),
                1.5,
            ),
        ]
    )


def cores(folder):
    def two_against_one(function, *arguments):
        times = []
        for threads in (2, 1):
            with threadpool_limits(threads):
                times.append(seconds(function, *arguments, repeat=2))
        return times[0] / times[1]

    tables = {name: protocol.read_set(folder, name) for name in ("california", "kin40k")}
    tables["a million rows"] = many, targets = protocol.friedman(10**6, 10)
    X, y = tables["california"]
    jobs = {f"fit, {name}": (protocol.fit_skrr, *table) for name, table in tables.items()} | {
        "fit classes, california": (skrr.SparseKernelClassifier().fit, X, y > np.median(y)),
        "predict, a million rows": (protocol.fit_skrr(many, targets)[0].predict, many),
        "select, 20,000 x 100": (skrr.SeparabilitySelector(5).fit, *protocol.friedman(20_000, 100)),
    }
    rows = [
        target_row(f"Two cores against one: {name}", two_against_one(*job), 0.625)
        for name, job in jobs.items()
    ]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            ratio = two_against_one(protocol.fit_skrr, X, y)
            rows.append(target_row("The first of them beside a busy process", ratio, 1.2))
        finally:
            busy.kill()
    folds = [
        seconds(
            partial(cross_val_score, cv=2, n_jobs=count), skrr.SparseKernelRidge(), X, y, repeat=2
        )
        for count in (2, 1)
    ]
    print_table(
        [*rows, target_row("cross_val_score with two jobs, against one", folds[0] / folds[1], 1.2)]
    )


PARTS = {"python": in_python, "start": start_up, "cores": cores}


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(folder, parts):
    warnings.simplefilter("ignore")  # the RVM warns about its iteration limit
    for part in parts or PARTS:
        PARTS[part](folder)


if __name__ == "__main__":
    main()
