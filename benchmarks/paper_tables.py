"""Tables 1 to 3 of Wang, Bo and Jiao (2006). Without a data FOLDER, only the first (sinc)."""

import click
import numpy as np
import paper_protocol
import protocol
from joblib import Parallel, delayed

# Name, split, number of runs, unit of the error, and the paper's mean error and size by method.
EXPERIMENTS = [
    ("Sinc, errors in units of 0.001", paper_protocol.sinc, 100, 1e-3,
     {"SKRR": (0.85, 7.2), "KRR": (0.88, 100), "SVR": (1.45, 35.4), "RVM": (0.98, 7.0)}),
    ("Boston", paper_protocol.boston, 100, 1,
     {"SKRR": (10.05, 52.2), "KRR": (9.75, 481), "SVR": (10.51, 166), "RVM": (10.08, 48.8)}),
    ("Abalone", paper_protocol.abalone, 10, 1,
     {"SKRR": (4.64, 18.9), "KRR": (4.61, 1000), "SVR": (4.66, 468.9), "RVM": (4.59, 11.3)}),
]  # fmt: skip


def run(fit, split, seed, folder):
    result = protocol.measure(fit, split(seed, folder))[1]
    return result["rmse"] ** 2, result["centers"]


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False))
@click.option("--skip-peers", is_flag=True, help="Leave out SVR and RVM, which take the time.")
@click.option("--jobs", default=-1, help="Processes to use; by default one for each core.")
def main(folder, skip_peers, jobs):
    for title, split, runs, unit, paper in EXPERIMENTS if folder else EXPERIMENTS[:1]:
        rows = []
        for name, fit in paper_protocol.methods(split, int(paper["SKRR"][1] / 2)).items():
            if skip_peers and name in ("SVR", "RVM"):
                continue
            results = Parallel(jobs)(delayed(run)(fit, split, seed, folder) for seed in range(runs))
            errors, sizes = np.transpose(results)
            printed_error, printed_size = paper.get(name, ("", ""))
            rows.append(
                {
                    title: name,
                    "MSE": f"{errors.mean() / unit:.2f} ± {errors.std() / unit:.2f}",
                    "Paper's MSE": printed_error,
                    "Centres": f"{sizes.mean():.1f} ± {sizes.std():.1f}",
                    "Paper's centres": printed_size,
                }
            )
        protocol.print_table(rows)


if __name__ == "__main__":
    main()
