"""Deletion and the whole of Algorithm 3 against the algorithms as printed, on one thread."""

import sys
import time
from pathlib import Path

import click
import numpy as np
from protocol import print_table
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1
from threadpoolctl import threadpool_limits

import skrr
from skrr.papers.deletion.published import DEFAULT_ALPHAS, default_sigmas

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import as_printed


def gaussian(A, B, sigma):
    return np.exp(-cdist(A, B, "sqeuclidean") / (2 * sigma**2))


def timed(function, repeats):
    """Return the function's result and its best time."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def compare(name, ours, printed, repeats):
    (found, fast), (expected, slow) = timed(ours, repeats), timed(printed, repeats)
    return {
        "": name,
        "skrr": f"{fast:.2f} s",
        "As printed": f"{slow:.2f} s",
        "Times faster": f"{slow / fast:.1f}",
        "Same result": "yes" if np.array_equal(found, expected) else "NO",
    }


def deletion(count, repeats):
    X, y = make_friedman1(count, noise=1, random_state=0)
    Z = gaussian(X, X, 0.8)
    return compare(
        f"Deletion, {count:,} columns",
        lambda: skrr.backward_deletion(Z, y, 0.01).order,
        lambda: as_printed.algorithm_1(Z, y, 0.01)[0],
        repeats,
    )


def whole(columns):
    X, y = make_friedman1(1000, columns, noise=1, random_state=0)
    sigmas = default_sigmas(as_printed.to_plus_minus_one(X, X))
    return compare(
        f"Algorithm 3, 1,000 rows of {columns} columns, {len(sigmas)} widths",
        lambda: skrr.BackwardDeletionRidge().fit(X, y).support_,
        lambda: as_printed.algorithm_3(gaussian, X, y, sigmas, DEFAULT_ALPHAS, 0.01)[2],
        repeats=3,
    )


@click.command(help=__doc__)
def main():
    with threadpool_limits(1):
        print_table([deletion(1000, 3), whole(5), whole(10), deletion(3000, 1)])


if __name__ == "__main__":
    main()
