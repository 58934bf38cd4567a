"""Coverage and interval score, beside split conformal around a tuned SVR and a Gaussian process."""

import sys
import warnings

import click
import numpy as np
import pandas as pd
import protocol
from protocol import figure_row, geometric_mean, print_table
from scipy.stats import norm
from threadpoolctl import threadpool_limits

COVERAGES = (0.8, 0.9, 0.95)
CALIBRATION_SHARE = 0.25
MOST_TEST_ROWS = 4000


def skrr_intervals(X, y, X_test):
    model = protocol.fit_skrr(X, y)[0]
    return [model.predict_interval(X_test, coverage) for coverage in COVERAGES]


def conformal_intervals(X, y, X_test):
    held = int(CALIBRATION_SHARE * len(y))
    model = protocol.fit_svr(X[held:], y[held:])[0]
    errors, middles = np.sort(np.abs(model.predict(X[:held]) - y[:held])), model.predict(X_test)
    widths = [errors[int(np.ceil((held + 1) * coverage)) - 1] for coverage in COVERAGES]
    return [middles[:, None] + [-width, width] for width in widths]


def process_intervals(X, y, X_test):
    middles, spreads = protocol.fit_gaussian_process(X, y)[0].predict(X_test, return_std=True)
    return [np.column_stack(norm.interval(coverage, middles, spreads)) for coverage in COVERAGES]


METHODS = {"skrr": skrr_intervals, "SVR": conformal_intervals, "GP": process_intervals}


def judge(bounds, y, coverage):
    """The interval score is the width, plus a price for each unit by which a target is missed."""
    misses = np.maximum(bounds[:, 0] - y, 0) + np.maximum(y - bounds[:, 1], 0)
    score = np.mean(bounds[:, 1] - bounds[:, 0] + 2 / (1 - coverage) * misses)
    return {"coverage": coverage, "covered": np.mean(misses == 0), "score": score}


def run(folder, seeds_by_method):
    records = []
    for name in protocol.SETS:
        X, y = protocol.read_set(folder, name)
        for method, seeds in seeds_by_method.items():
            for seed in seeds:
                data = protocol.split(X, y, seed)
                found = METHODS[method](data.X, data.y, data.X_test[:MOST_TEST_ROWS])
                records += [
                    {"set": name, "seed": seed, "method": method}
                    | judge(bounds, data.y_test[:MOST_TEST_ROWS], coverage)
                    for bounds, coverage in zip(found, COVERAGES, strict=True)
                ]
        print(name, "done", file=sys.stderr, flush=True)
    return pd.DataFrame(records)


def report(results):
    ours = results[results["method"] == "skrr"]
    covered = 100 * ours.pivot_table("covered", "set", "coverage", sort=False)
    scores = results.pivot_table("score", ["set", "seed"], "method")
    ratios = {}
    for peer in scores.columns.drop("skrr"):
        paired = scores[["skrr", peer]].dropna().groupby("set").mean()
        ratios[peer] = paired["skrr"] / paired[peer]
    print_table(
        [
            {"Set": name}
            | {f"Covered at {coverage:.0%}": f"{row[coverage]:.1f}%" for coverage in COVERAGES}
            | {f"Score against {peer}": f"{ratio[name]:.2f}" for peer, ratio in ratios.items()}
            for name, row in covered.iterrows()
        ]
    )
    gaps = covered - 100 * covered.columns.to_numpy()
    print_table(
        [
            figure_row(
                "Points by which mean coverage is off, at worst", gaps.mean().abs().max(), 1
            ),
            figure_row("Points by which a set is under, at worst", -gaps.min().min(), 1),
            *(figure_row(f"Score against {peer}", geometric_mean(r)) for peer, r in ratios.items()),
        ]
    )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--splits", default=20, show_default=True)
@click.option("--svr-splits", default=5, show_default=True)
@click.option("--gp-splits", default=1, show_default=True)
@click.option("--first-seed", default=0, show_default=True)
def main(folder, splits, svr_splits, gp_splits, first_seed):
    counts = {"skrr": splits, "SVR": svr_splits, "GP": gp_splits}
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the Gaussian process warns about its bounds
        report(run(folder, {by: range(first_seed, first_seed + n) for by, n in counts.items()}))


if __name__ == "__main__":
    main()
