"""skrr beside a tuned RVM, a tuned SVR, boosting and a Gaussian process, on one thread each."""

import sys

import click
import pandas as pd
import protocol
from protocol import geometric_mean, print_table
from threadpoolctl import threadpool_limits

METHODS = {
    "skrr": protocol.fit_skrr,
    "RVM": protocol.fit_rvm,
    "SVR": protocol.fit_svr,
    "Boosting": protocol.fit_boosting,
    "GP": protocol.fit_gaussian_process,
}


def run(folder, names, seeds, process_splits):
    records = []
    for name in names:
        X, y = protocol.read_set(folder, name)
        for seed in seeds:
            data = protocol.split(X, y, seed)
            for method, fit in METHODS.items():
                if method == "GP" and seed not in seeds[:process_splits]:
                    continue
                model, result = protocol.measure(fit, data)
                if method == "skrr":
                    result["miss"] = abs(model.estimated_rmse_ / result["rmse"] - 1)
                records.append({"set": name, "seed": seed, "method": method, **result})
        print(name, "done", file=sys.stderr, flush=True)
    return pd.DataFrame(records)


def ratios(results, peer, figure):
    """skrr's figure over a peer's for each set, on the splits that both ran."""
    paired = results.pivot(index=["set", "seed"], columns="method", values=figure)[["skrr", peer]]
    means = paired.dropna().groupby("set").mean()
    return means["skrr"] / means[peer]


def print_sets(results):
    def cell(runs):
        rmse, size, seconds = runs[["rmse", "bytes", "seconds"]].mean()
        size = "" if runs["method"].iloc[0] in ("Boosting", "GP") else f" / {size:,.0f} B"
        return f"{rmse:.3f}{size} / {seconds:.2f} s"

    print_table(
        [
            {"Set": name}
            | {method: cell(runs) for method, runs in rows.groupby("method", sort=False)}
            for name, rows in results.groupby("set", sort=False)
        ]
    )


def print_ratios(results):
    figures = {"RMSE": "rmse", "Bytes": "bytes", "Fit time": "seconds"}

    def cell(peer, figure):
        found = ratios(results, peer, figure)
        return f"{geometric_mean(found):.3f}" if len(found) else ""

    print_table(
        [
            {"Against": peer}
            | {name: cell(peer, figure) for name, figure in figures.items()}
            | {"RMSE, the worst set": f"{ratios(results, peer, 'rmse').max():.3f}"}
            for peer in list(METHODS)[1:]
        ]
    )
    print(f"\nThe error estimate misses by {results['miss'].mean():.1%} on average.")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--sets", default=",".join(protocol.SETS), help="Names, separated by commas.")
@click.option("--splits", default=3, show_default=True)
@click.option("--gp-splits", default=1, show_default=True, type=click.IntRange(min=1))
@click.option("--first-seed", default=0, show_default=True)
@click.option("--untuned", is_flag=True, help="The sets that informed no default.")
def main(folder, sets, splits, gp_splits, first_seed, untuned):
    names = protocol.UNTUNED_SETS if untuned else sets.split(",")
    with threadpool_limits(1):
        results = run(folder, names, range(first_seed, first_seed + splits), gp_splits)
    print_sets(results)
    print_ratios(results)


if __name__ == "__main__":
    main()
