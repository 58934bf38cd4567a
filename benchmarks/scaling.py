"""How the default fit's time, memory and error change with the number of rows, on one thread."""

import tracemalloc

import click
import protocol
from threadpoolctl import threadpool_limits


def peak_megabytes(data):
    # Tracing slows a fit down, so memory is measured on a fit of its own.
    tracemalloc.start()
    protocol.fit_skrr(data.X, data.y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False))
@click.option("--sets", default="kin40k,protein", show_default=True)
def main(folder, sets):
    rows = []
    for name in sets.split(","):
        X, y = protocol.read_set(folder, name)
        for count in (100, 2000, 4000, 16000, len(y)):
            data = protocol.split(X, y, seed=0, max_rows=count)
            with threadpool_limits(1):
                model, ours = protocol.measure(protocol.fit_skrr, data)
                _, boosting = protocol.measure(protocol.fit_boosting, data)
            rows.append(
                {
                    "Set": name,
                    "Rows": f"{len(data.y):,}",
                    "RMSE": f"{ours['rmse']:.3f}",
                    "Estimated": f"{model.estimated_rmse_:.3f}",
                    "Centres": ours["centers"],
                    "Seconds": f"{ours['seconds']:.2f}",
                    "Peak MB": f"{peak_megabytes(data):.0f}",
                    "Boosting": f"{boosting['rmse']:.3f} / {boosting['seconds']:.2f} s",
                }
            )
    protocol.print_table(rows)


if __name__ == "__main__":
    main()
