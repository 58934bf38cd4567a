"""skrr beside a tuned RVM, a tuned SVR, boosting and a Gaussian process, on one thread each."""

import sys

import click
import numpy as np
import pandas as pd
import protocol
from matplotlib.figure import Figure
from protocol import geometric_mean, print_table
from threadpoolctl import threadpool_limits

METHODS = {
    "skrr": protocol.fit_skrr,
    "RVM": protocol.fit_rvm,
    "SVR": protocol.fit_svr,
    "Boosting": protocol.fit_boosting,
    "GP": protocol.fit_gaussian_process,
}


def run(folder, names, seeds):
    """Return a record for each fit, and the sizes and test errors along each of skrr's paths."""
    records, paths = [], {}
    for name in names:
        X, y = protocol.read_set(folder, name)
        for seed in seeds:
            data = protocol.split(X, y, seed)
            for method, fit in METHODS.items():
                model, result = protocol.measure(fit, data)
                if method == "skrr":
                    result["estimate"] = model.estimated_rmse_
                    errors = np.array(list(map(data.rmse, model.path_.model)))
                    paths.setdefault(name, []).append((model.path_.n_bytes, errors))
                records.append({"set": name, "seed": seed, "method": method, **result})
        print(name, "done", file=sys.stderr, flush=True)
    return pd.DataFrame(records), paths


def ratios(results, peer, figure):
    """skrr's figure over a peer's, for each set."""
    means = results.pivot_table(figure, "set", "method")
    return means["skrr"] / means[peer]


def print_sets(results):
    def cell(runs):
        rmse, size, seconds = runs[["rmse", "bytes", "seconds"]].mean()
        return f"{rmse:.3f} / {size:,.0f} B / {seconds:.2f} s"

    print_table(
        [
            {"Set": name}
            | {method: cell(runs) for method, runs in rows.groupby("method", sort=False)}
            for name, rows in results.groupby("set", sort=False)
        ]
    )


def print_ratios(results):
    figures = {"RMSE": "rmse", "Bytes": "bytes", "Fit time": "seconds"}

    print_table(
        [
            {"Against": peer}
            | {
                name: f"{geometric_mean(ratios(results, peer, own)):.3f}"
                for name, own in figures.items()
            }
            | {"RMSE, the worst set": f"{ratios(results, peer, 'rmse').max():.3f}"}
            for peer in list(METHODS)[1:]
        ]
    )
    ours = results[results["method"] == "skrr"].set_index("set")
    squares = (ours[["estimate", "rmse"]] ** 2).groupby("set", sort=False).mean()
    shares = np.sqrt(squares["estimate"] / squares["rmse"])
    print_table([{"": "Estimated over test RMSE", **shares.map("{:.2f}".format)}])


def plot(results, paths, output):
    figure = Figure((11, 5), layout="constrained")
    grid = figure.subplots(2, -(-len(paths) // 2), sharex=True)
    means = results.groupby(["set", "method"])[["bytes", "rmse"]].mean()
    for ax, (name, own) in zip(grid.flat, paths.items(), strict=False):
        budgets = np.geomspace(8, 1.2 * max(8, *(sizes[-1] for sizes, _ in own)), 60)
        within = [errors[sizes.searchsorted(budgets, "right") - 1] for sizes, errors in own]
        ax.plot(budgets, np.mean(within, axis=0), "C0", label="skrr, within so many bytes")
        for method, marker in zip(METHODS, "osD^v", strict=True):
            colour = f"C{list(METHODS).index(method)}"
            ax.plot(*means.loc[name, method], marker, color=colour, label=method)
        ax.set(title=name, xscale="log", ylim=(0, 1.05 * ax.get_ylim()[1]))
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Bytes")
    figure.supylabel("Standardised test RMSE")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False
    )
    figure.savefig(output, dpi=90)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--sets", default=",".join(protocol.SETS), help="Names, separated by commas.")
@click.option("--splits", default=5, show_default=True)
@click.option("--untuned", is_flag=True, help="The sets that informed no default.")
@click.option("--plot", "output", type=click.Path(), help="Draw the error against the bytes here.")
def main(folder, sets, splits, untuned, output):
    with threadpool_limits(1):
        results, paths = run(
            folder, protocol.UNTUNED_SETS if untuned else sets.split(","), range(splits)
        )
    print_sets(results)
    print_ratios(results)
    if output:
        plot(results, paths, output)


if __name__ == "__main__":
    main()
