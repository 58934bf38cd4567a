"""Find rows with equal inputs, and tell copies from the repeated settings of an experiment."""

import numpy as np

from skrr.runtime.arrays import Array, Floats, Indices

# Limits within which inputs count as the settings of an experiment, which later rows will repeat.
_MOST_SETTINGS, _MOST_LEVELS, _LEAST_RUNS = 64, 8, 3


def number_distinct(rows: Floats) -> tuple[Indices, Indices]:
    """Return one of each distinct row, in an order fixed by their values, and which each row is."""
    # Sorting a hash of each row is many times faster than sorting the rows.
    bits = np.ascontiguousarray(rows + 0.0, dtype=np.float64).view(np.uint64)
    keys = mix(mix(bits)) @ mix(
        np.arange(1, rows.shape[1] + 1, dtype=np.uint64) << np.uint64(1) | 1
    )
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def mix(keys: Array) -> Floats:
    """Scramble 64-bit integers, one to one."""
    keys = (keys ^ (keys >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return keys ^ (keys >> np.uint64(29))


def group_means(group: Indices, targets: Floats, weights: Floats) -> Floats:
    """Return the weighted mean of each target in each group of rows."""
    sums = np.column_stack([np.bincount(group, weights * target) for target in targets.T])
    return sums / np.bincount(group, weights)[:, None]


def are_settings(distinct: Floats, n_rows: int) -> bool:
    """Tell whether a table's distinct inputs are the few, repeated settings of an experiment."""
    few = len(distinct) <= min(_MOST_SETTINGS, n_rows // _LEAST_RUNS)
    return few and _most_levels(distinct) <= _MOST_LEVELS


def lie_on_grid(distinct: Floats) -> bool:
    """Tell whether separate observations could well have had the very same inputs."""
    return distinct.shape[1] == 1 or _most_levels(distinct) <= max(_MOST_LEVELS, len(distinct) // 2)


def _most_levels(unit: Floats) -> int:
    """Return the largest number of different values in any column."""
    return 1 + int(np.count_nonzero(np.diff(np.sort(unit, axis=0), axis=0), axis=0).max())
