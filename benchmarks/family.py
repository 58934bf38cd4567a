"""A family of pressure sensors: the error on new units, trimmed at six points each.

python benchmarks/family.py
"""

from dataclasses import replace

import numpy as np
from field_problems import grid, pressure_family

import skrr

BENCH = grid(np.linspace(0, 1000, 7), np.linspace(-20, 85, 6))
TRIM_POINTS = grid([0, 500, 1000], [-10, 70])
N_UNITS, N_NEW_UNITS, SEEDS = 30, 50, range(5)


def measure(seed):
    """Return each figure's root mean square over the new units, and the trimmed model's size."""
    rng = np.random.default_rng(seed)
    X = np.vstack([pressure_family(rng, BENCH) for _ in range(N_UNITS)])
    y, units = np.tile(BENCH[:, 0], N_UNITS), np.arange(N_UNITS).repeat(len(BENCH))
    model = skrr.SparseKernelRidge().fit(X, y, groups=units)
    pooled, found = replace(model.model_, family=None), []
    for _ in range(N_NEW_UNITS):
        settings = np.vstack([TRIM_POINTS, rng.uniform([0, -20], [1000, 85], (500, 2))])
        few, rest = np.split(pressure_family(rng, settings), [len(TRIM_POINTS)])
        plain, unit = (skrr.recalibrate(own, few, TRIM_POINTS[:, 0]) for own in (pooled, model))
        truth = settings[len(few) :, 0]
        squares = [np.mean((own.predict(rest) - truth) ** 2) for own in (model, plain, unit)]
        found.append([*squares, unit.estimated_rmse[0] ** 2])
    return [*np.sqrt(np.mean(found, axis=0)), len(unit.trims), unit.n_terms, unit.n_bytes]


if __name__ == "__main__":
    print("| Seed | No trim | Gain and offset | Trimmed | Its estimate | Trims | Terms | Bytes |")
    print("| --- " * 8 + "|")
    for seed in SEEDS:
        print(f"| {seed} | " + " | ".join(f"{own:.3g}" for own in measure(seed)) + " |", flush=True)
