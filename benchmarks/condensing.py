"""Condense a tuned SVR on each set, and see what that costs on the test rows."""

import time
import warnings

import click
import numpy as np
import pandas as pd
import protocol
from protocol import figure_row, geometric_mean, print_table
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

import skrr


def run(data):
    svr, vectors = protocol.fit_svr(data.X, data.y)
    start = time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the table shows the agreement
        small = skrr.condense(svr, data.X)
    seconds = time.perf_counter() - start
    gap = np.sqrt(np.mean((small.predict(data.X_test) - svr.predict(data.X_test)) ** 2))
    return {
        "SVR's bytes": protocol.bytes_of(svr, vectors, data.X.shape[1]),
        "Condensed bytes": small.n_bytes_,
        "SVR's RMSE": data.rmse(svr),
        "Condensed RMSE": data.rmse(small),
        "Gap reported": small.agreement_.rmse,
        "Gap on test rows": gap,
        "Seconds": seconds,
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--sets", default=",".join(protocol.SETS), help="Names, separated by commas.")
@click.option("--splits", default=3, show_default=True)
@click.option("--first-seed", default=0, show_default=True)
def main(folder, sets, splits, first_seed):
    means = {}
    for name in sets.split(","):
        X, y = protocol.read_set(folder, name)
        with threadpool_limits(1):
            runs = [run(protocol.split(X, y, first_seed + seed)) for seed in range(splits)]
        means[name] = pd.DataFrame(runs).mean()
    print_table([{"Set": name, **row.map("{:.5g}".format)} for name, row in means.items()])
    table = pd.DataFrame(means).T
    size = geometric_mean(table["Condensed bytes"] / table["SVR's bytes"])
    error = geometric_mean(table["Condensed RMSE"] / table["SVR's RMSE"])
    print_table(
        [
            figure_row("Bytes against the SVR's", size),
            figure_row("Test RMSE against the SVR's", error),
        ]
    )


if __name__ == "__main__":
    main()
