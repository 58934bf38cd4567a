"""skrr beside a tuned RVM, a tuned SVR, boosting and a Gaussian process, on one thread each."""

import sys

import click
import pandas as pd
import protocol
from protocol import geometric_mean, print_table, target_row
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
        rmse, centers, seconds = runs[["rmse", "centers", "seconds"]].mean()
        size = "" if runs["method"].iloc[0] in ("Boosting", "GP") else f" / {centers:.0f}"
        return f"{rmse:.3f}{size} / {seconds:.2f} s"

    print_table(
        [
            {"Set": name}
            | {method: cell(runs) for method, runs in rows.groupby("method", sort=False)}
            for name, rows in results.groupby("set", sort=False)
        ]
    )


def figures(results):
    """Each target's name, measured figure and limit."""

    def mean_ratio(peer, figure):
        return geometric_mean(ratios(results, peer, figure))

    return [
        ("RMSE against the RVM", mean_ratio("RVM", "rmse"), 0.73),
        ("The same on the worst set", ratios(results, "RVM", "rmse").max(), 1.03),
        ("Centres against the RVM", mean_ratio("RVM", "centers"), 0.33),
        ("RMSE against the GP", mean_ratio("GP", "rmse"), 1.02),
        ("Fit time against the RVM", mean_ratio("RVM", "seconds"), 0.5),
        ("Fit time against the GP", mean_ratio("GP", "seconds"), 0.05),
        ("Mean relative miss of the error estimate", results["miss"].mean(), 0.1),
    ]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--sets", default=",".join(protocol.SETS), help="Names, separated by commas.")
@click.option("--splits", default=3, show_default=True)
@click.option("--gp-splits", default=1, show_default=True, type=click.IntRange(min=1))
@click.option("--first-seed", default=0, show_default=True)
def main(folder, sets, splits, gp_splits, first_seed):
    with threadpool_limits(1):
        results = run(folder, sets.split(","), range(first_seed, first_seed + splits), gp_splits)
    print_sets(results)
    rows = [target_row(*figure) for figure in figures(results)]
    confirming = results[results["set"].isin(protocol.CONFIRMING_SETS)]
    if len(confirming):
        for row, (_, measured, _) in zip(rows, figures(confirming), strict=True):
            row["Confirming sets alone"] = f"{measured:.3f}"
    print_table(rows)


if __name__ == "__main__":
    main()
