"""skrr on whole large tables, beside CatBoost and a network of equal bytes, on one thread each."""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import click
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from classification import LARGE_SETS, fit_svc, read_classes
from classification import split as split_classes
from protocol import geometric_mean, print_table
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import skrr

# The defaults for many rows were settled on the first group only.
TUNING_SETS = ["power", "california", "protein", "kin8nm"]
OTHER_SETS = ["kin40k", "elevators", "cpu_act"]
MIXED_SETS = ["diamonds", "flights"]
BUDGETS = [1024, 4096]
CATBOOST = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
SEARCHED_ROWS = 10_000  # on which the network's settings are chosen


def timed(fit, *arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the peers warn about iteration limits
        start = time.process_time()
        return fit(*arguments), time.process_time() - start


def saved_bytes(booster):
    with tempfile.TemporaryDirectory() as folder:
        booster.save_model(path := str(Path(folder) / "model"))
        return Path(path).stat().st_size


def fit_network(X, y, n_bytes):
    """Two hidden layers of equal width. The activation and the rate are tuned on rows held out."""
    columns = X.shape[1]

    def numbers(width):  # with the inputs' means and scales
        return 2 * columns + (columns + 1) * width + (width + 1) * width + width + 1

    width = max([1, *(own for own in range(1, 300) if 4 * numbers(own) <= n_bytes)])

    def network(activation, rate):
        return MLPRegressor(
            hidden_layer_sizes=(width, width),
            activation=activation,
            learning_rate_init=rate,
            batch_size=256,
            early_stopping=True,
            n_iter_no_change=15,
            tol=1e-5,
            max_iter=300,
            random_state=0,
        )

    grid = [(activation, rate) for activation in ("relu", "tanh") for rate in (0.003, 0.015)]
    head = X[:SEARCHED_ROWS], y[:SEARCHED_ROWS]
    tried = {own: network(*own).fit(*head) for own in grid}
    best = max(tried, key=lambda own: tried[own].best_validation_score_)
    return tried[best] if len(y) <= SEARCHED_ROWS else network(*best).fit(X, y)


def regression(folder, name, seed, with_networks):
    table = pd.read_parquet(Path(folder) / "regression" / f"{name}.parquet")
    y = table.pop("target").to_numpy(float)
    train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [int(0.8 * len(y))])
    text = list(table.select_dtypes(exclude="number"))
    table = table.astype(dict.fromkeys(text, object))

    def rmse(predictions):
        return float(np.sqrt(np.mean((predictions - y[test]) ** 2)) / y[train].std())

    given, new = (table.iloc[train], y[train]), table.iloc[test]
    model, seconds = timed(skrr.SparseKernelRidge().fit, *given)
    booster, its_seconds = timed(CatBoostRegressor(cat_features=text, **CATBOOST).fit, *given)
    row = {"rmse": rmse(model.predict(new)), "bytes": model.n_bytes_, "seconds": seconds}
    row["RMSE / CatBoost"] = row["rmse"] / rmse(booster.predict(new))
    row["Time / CatBoost"] = seconds / its_seconds
    row["CatBoost's bytes / ours"] = saved_bytes(booster) / model.n_bytes_
    if with_networks and not text:
        X = ((table - table.iloc[train].mean()) / table.iloc[train].std().clip(1e-30)).to_numpy()
        mean, spread = y[train].mean(), y[train].std()
        for budget in [None, *BUDGETS]:
            own = model if budget is None else skrr.SparseKernelRidge(max_bytes=budget).fit(*given)
            rival = timed(
                fit_network, X[train], (y[train] - mean) / spread, budget or model.n_bytes_
            )[0]
            label = "RMSE / network" + (f", {budget // 1024} KB" if budget else "")
            row[label] = rmse(own.predict(new)) / rmse(mean + spread * rival.predict(X[test]))
    print(name, "done", file=sys.stderr, flush=True)
    return row


def classes(folder, name, seed):
    X, y, X_test, y_test = split_classes(*read_classes(folder, name), seed, None)
    fits = {
        "skrr": skrr.SparseKernelClassifier().fit,
        "SVC": lambda X, y: fit_svc(X, y)[0],
        "CatBoost": CatBoostClassifier(**CATBOOST).fit,
    }
    row = {"Set": name}
    for by, fit in fits.items():
        model, seconds = timed(fit, X, y)
        size = f" / {model.n_bytes_:,} B" if by == "skrr" else ""
        row[by] = f"{np.mean(model.predict(X_test).ravel() != y_test):.2%} / {seconds:.1f} s{size}"
    return row


def print_regression(rows):
    ratios = [name for name in rows.columns if "/" in name]

    def cells(row):
        return {
            name: "" if np.isnan(row[name]) else f"{row[name]:.{2 * (row[name] < 10)}f}"
            for name in ratios
        }

    lines = [
        {
            "Set": name,
            "RMSE / bytes / time": "{rmse:.3f} / {bytes:,.0f} / {seconds:.1f} s".format(**row),
        }
        | cells(row)
        for name, row in rows.iterrows()
    ]
    groups = {
        "Tuning sets": TUNING_SETS,
        "The other three": OTHER_SETS,
        "All seven": TUNING_SETS + OTHER_SETS,
    }
    for label, names in groups.items():
        if set(names) <= set(rows.index):
            means = rows.loc[names, ratios].apply(geometric_mean)
            lines.append({"Set": f"**{label}**", "RMSE / bytes / time": ""} | cells(means))
    print_table(lines)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--sets", default=",".join(TUNING_SETS + OTHER_SETS + MIXED_SETS + LARGE_SETS))
@click.option("--seed", default=1, show_default=True, help="Split 0 informed the defaults.")
@click.option("--networks/--no-networks", default=True, show_default=True)
def main(folder, sets, seed, networks):
    names = sets.split(",")
    with threadpool_limits(1):
        rows = {
            own: regression(folder, own, seed, networks) for own in names if own not in LARGE_SETS
        }
        if rows:
            print_regression(pd.DataFrame(rows).T)
        if labelled := [classes(folder, own, seed) for own in names if own in LARGE_SETS]:
            print_table(labelled)


if __name__ == "__main__":
    main()
