"""skrr on calibrations, simulations and records, beside the best plain peer, on one thread each."""

import time
import warnings

import click
import field_problems
import more_field_problems
import numpy as np
import pandas as pd
from field_problems import best_peer, error
from protocol import geometric_mean, print_table
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits

import skrr

LEAST_RATIO = 0.25  # so that no one problem carries the mean
EXACT = 1e-4  # of the target's spread


def gaussian_process_seconds(problem):
    """The time of one peer: scikit-learn's Gaussian process, as `field_problems` fits it."""
    X, y = problem.X[problem.sound], problem.y[problem.sound]
    if len(y) > 600:
        return np.nan
    shape = kernels.ConstantKernel(1, (1e-3, 1e6)) * kernels.RBF(np.ones(X.shape[1]), (1e-3, 1e4))
    model = GaussianProcessRegressor(
        shape + kernels.WhiteKernel(1e-2, (1e-10, 10)),
        normalize_y=True,
        n_restarts_optimizer=2 * (len(y) <= 150),
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        start = time.process_time()
        model.fit(minmax_scale(X, (-1, 1)), y)
    return time.process_time() - start


def measure(problem):
    start = time.process_time()
    model = skrr.SparseKernelRidge().fit(problem.X, problem.y)
    seconds = time.process_time() - start
    own, (lower, upper) = (
        error(model.predict(problem.X_new), problem),
        model.predict_interval(problem.X_new).T,
    )
    inside = (
        (problem.X_new >= problem.X.min(axis=0)) & (problem.X_new <= problem.X.max(axis=0))
    ).all(axis=1)
    slack = EXACT * problem.y.std()
    covered = ((lower - slack <= problem.y_new) & (problem.y_new <= upper + slack))[inside]
    return {
        "error": own,
        "ratio": own / best_peer(problem)[0],
        "coverage": covered.mean() if inside.any() else np.nan,
        "terms": model.n_terms_,
        "centers": model.n_centers_,
        "seconds": seconds,
        "process": gaussian_process_seconds(problem),
    }


def run(problems, seeds):
    means = pd.DataFrame(
        {
            make.__name__: pd.DataFrame(
                [measure(make(np.random.default_rng(seed))) for seed in seeds]
            ).mean()
            for make in problems
        }
    ).T
    print_table(
        [
            {
                "Problem": name,
                "Error / best peer": f"{row.ratio:.2f}",
                "Coverage": f"{row.coverage:.0%}",
                "Terms / centres": f"{row.terms:.0f} / {row.centers:.0f}",
                "Seconds": f"{row.seconds:.2f}",
            }
            for name, row in means.iterrows()
        ]
    )
    timed = means.dropna(subset="process")
    return {
        "Error / best peer": f"{geometric_mean(means.ratio.clip(lower=LEAST_RATIO)):.2f}",
        "The worst": f"{means.ratio.max():.2f}",
        "Coverage": f"{means.coverage[means.error > 1.001 * EXACT].mean():.1%}",
        "The least": f"{means.coverage.min():.1%}",
        "Median seconds": f"{timed.seconds.median():.2f}",
        "The Gaussian process's": f"{timed.process.median():.2f}",
    }


@click.command(help=__doc__)
@click.option("--seeds", default=3, show_default=True)
def main(seeds):
    with threadpool_limits(1):
        groups = {"field_problems": field_problems, "more_field_problems": more_field_problems}
        print_table(
            [{"Problems": name} | run(own.PROBLEMS, range(seeds)) for name, own in groups.items()]
        )


if __name__ == "__main__":
    main()
