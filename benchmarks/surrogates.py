"""Regret of suggested runs beside a Gaussian process, deviations, Sobol indices and cycles."""

import time
import warnings
from functools import partial

import click
import numpy as np
import pandas as pd
from field_problems import SIMULATION
from protocol import figure_row, geometric_mean, print_table
from scipy.optimize import minimize
from scipy.stats import norm, qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern
from threadpoolctl import threadpool_limits

import skrr

STARTING_RUNS, SUGGESTED_RUNS = 10, 30
LEAST_REGRET = 1e-6  # below which all count alike, so that no one problem rules the mean
EXACT = 1e-4  # of the target's spread


def branin(X):
    a, b = X.T
    bowl = (b - 5.1 / (4 * np.pi**2) * a * a + 5 / np.pi * a - 6) ** 2
    return bowl + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def camel(X):
    a, b = X.T
    return (4 - 2.1 * a * a + a**4 / 3) * a * a + a * b + (4 * b * b - 4) * b * b


def hartmann(rates, middles, X):
    exponents = np.sum(rates * (X[:, None] - np.array(middles) / 1e4) ** 2, axis=2)
    return -np.exp(-exponents) @ [1, 1.2, 3, 3.2]


hartmann_3 = partial(
    hartmann,
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
hartmann_6 = partial(
    hartmann,
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)
# Each function, its box and its least value.
PROBLEMS = {
    "Branin": (branin, [(-5, 10), (0, 15)], 0.39788736),
    "Hartmann-3": (hartmann_3, [(0, 1)] * 3, -3.86277979),
    "Hartmann-6": (hartmann_6, [(0, 1)] * 6, -3.32236801),
    "Six-hump camel": (camel, [(-3, 3), (-2, 2)], -1.03162845),
}


def process_suggestion(X, y, bounds, random_state):
    """Expected improvement: the best of 2,000 random points, refined by L-BFGS."""
    low, high = np.transpose(bounds)
    kernel = ConstantKernel() * Matern(np.ones(len(low)), (1e-2, 1e2), nu=2.5)
    process = GaussianProcessRegressor(
        kernel, alpha=1e-8, normalize_y=True, n_restarts_optimizer=2, random_state=random_state
    )
    with warnings.catch_warnings(action="ignore"):
        process.fit((X - low) / (high - low), y)

        def improvement(points):
            mean, std = process.predict(np.atleast_2d(points), return_std=True)
            z = (y.min() - mean) / np.maximum(std, 1e-12)
            return std * (z * norm.cdf(z) + norm.pdf(z))

        points = np.random.default_rng(random_state).random((2000, len(low)))
        start = points[improvement(points).argmax()]
        best = minimize(lambda x: -improvement(x)[0], start, bounds=[(0, 1)] * len(low)).x
    return low + (high - low) * best[None]


def search(suggest, problem, seed):
    """Return the regret, and the CPU time of one suggestion."""
    function, bounds, least = problem
    X = qmc.scale(
        qmc.LatinHypercube(len(bounds), rng=seed).random(STARTING_RUNS), *zip(*bounds, strict=True)
    )
    start = time.process_time()
    for step in range(SUGGESTED_RUNS):
        X = np.vstack([X, suggest(X, function(X), bounds, random_state=100 * seed + step)])
    regret = max(function(X).min() - least, LEAST_REGRET)
    return regret, (time.process_time() - start) / SUGGESTED_RUNS


def regrets(seeds):
    rows, ratios = [], []
    for name, problem in PROBLEMS.items():
        ours, peers = (
            np.median([search(suggest, problem, seed) for seed in range(seeds)], axis=0)
            for suggest in (skrr.suggest, process_suggestion)
        )
        figures = {
            "Regret": ours[0],
            "GP's": peers[0],
            "Seconds": ours[1],
            "GP's seconds": peers[1],
        }
        rows.append({"": name} | {key: f"{value:.2g}" for key, value in figures.items()})
        ratios.append(ours / peers)
    print_table(rows)
    regret, seconds = map(geometric_mean, np.transpose(ratios))
    return [figure_row("Regret / GP's", regret), figure_row("Time / GP's", seconds)]


def ishigami(X):
    return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2


def sobol(seeds):
    first, second, together = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 0.08 * np.pi**8 / 225
    known = np.array([[first, second, 0], [first + together, second, together]])
    known, errors = known / (first + second + together), []
    for seed in range(seeds):
        X = np.pi * (2 * qmc.LatinHypercube(3, rng=seed).random(300) - 1)
        found = skrr.sobol_indices(
            skrr.SparseKernelRidge().fit(X, ishigami(X)), [(-np.pi, np.pi)] * 3
        )
        errors.append(np.abs([found.first, found.total] - known).max())
    return [figure_row("Largest error of Ishigami's Sobol indices", max(errors), 4)]


def hourly_load(rng):
    """Two years of hours, with two peaks a day, quiet weekends, and a winter high."""
    times = pd.date_range("2022-01-01", "2023-12-31 23:00", freq="h")
    hour, day, weekend = times.hour.values, times.day_of_year.values, times.day_of_week >= 5
    peaks = np.exp(-((hour - 8) ** 2) / 6) + 1.3 * np.exp(-((hour - 18) ** 2) / 10)
    load = 50 + 20 * peaks * (1 - 0.4 * weekend) - 8 * weekend + 12 * np.cos(2 * np.pi * day / 365)
    turns = 2 * np.pi * np.column_stack([hour / 24, day / 365, times.day_of_week / 7])
    by_hand = np.column_stack([np.sin(turns), np.cos(turns), weekend])
    return pd.DataFrame({"time": times}), by_hand, load + rng.normal(0, 2, len(load))


def cycles(seeds):
    ratios = {"random hours": [], "the last quarter": []}
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        *tables, y = hourly_load(rng)
        splits = rng.random(len(y)) < 0.2, np.arange(len(y)) > 7 / 8 * len(y)
        for own, test in zip(ratios.values(), splits, strict=True):
            predictions = [
                skrr.SparseKernelRidge().fit(X[~test], y[~test]).predict(X[test]) for X in tables
            ]
            own.append(np.divide(*np.linalg.norm(predictions - y[test], axis=1)))
    return [
        figure_row(f"RMSE from the timestamp / by hand, on {name}", geometric_mean(own))
        for name, own in ratios.items()
    ]


def deviations(seeds):
    rows, inexact = [], []
    for make in SIMULATION:
        shares, errors = [], []
        for problem in (make(np.random.default_rng(seed)) for seed in range(seeds)):
            model = skrr.SparseKernelRidge().fit(problem.X, problem.y)
            predictions, std = model.predict(problem.X_new, return_std=True)
            shares.append(np.mean(np.abs(predictions - problem.y_new) <= 1.645 * std))
            errors.append(
                np.sqrt(np.mean((predictions - problem.y_new) ** 2) / problem.y_new.var())
            )
        figures = {
            "RMSE / spread": f"{np.median(errors):.1e}",
            "Within 1.645 std": f"{np.mean(shares):.1%}",
        }
        rows.append({"": make.__name__} | figures)
        inexact += [np.mean(shares)] * bool(np.median(errors) > EXACT)
    print_table(rows)
    return [
        figure_row(f"The {name} share within 1.645 std, of inexact fits", end(inexact))
        for name, end in (("least", min), ("largest", max))
    ]


PARTS = {"regrets": regrets, "deviations": deviations, "sobol": sobol, "cycles": cycles}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--seeds", default=10)
def main(parts, seeds):
    with threadpool_limits(1):
        print_table([row for name in parts or PARTS for row in PARTS[name](seeds)])


if __name__ == "__main__":
    main()
