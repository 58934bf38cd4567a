"""More selection problems. Each gives X, y and the relevant columns.

No default was tuned on them, except that `sphere` and `ishigami` shaped the credit for effects
that turn.
"""

import numpy as np
from selection_problems import shuffled


def sphere(rng):
    """The class is whether four columns lie inside a ball."""
    X = rng.normal(size=(300, 200))
    return shuffled(rng, X, (np.sum(X[:, :4] ** 2, axis=1) > 3.36).astype(int), 4)


def multiplexer(rng):
    """Two bits say which of four others is the class, and a tenth of the classes are flipped."""
    X = rng.integers(2, size=(400, 100))
    y = X[np.arange(400), 2 + 2 * X[:, 0] + X[:, 1]] ^ (rng.random(400) < 0.1)
    return shuffled(rng, X.astype(float), y, 6)


def ishigami(rng):
    """Ishigami's function, in which one column acts through two full waves."""
    X = rng.uniform(-np.pi, np.pi, (400, 60))
    y = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    return shuffled(rng, X, y, 3)


def heavy_product(rng):
    """A noisy product of two heavy-tailed columns, plus a third."""
    X = rng.standard_t(2, (400, 200))
    return shuffled(rng, X, X[:, 0] * X[:, 1] + 0.5 * X[:, 2] + rng.normal(size=400), 3)


def correlated_noise(rng):
    """XOR among useless columns that share five hidden factors."""
    X = rng.normal(size=(600, 100))
    X[:, 2:] += rng.normal(size=(600, 5)).repeat(20, axis=1)[:, 2:]
    return shuffled(rng, X, (X[:, 0] * X[:, 1] > 0).astype(int), 2)


def rare_corner(rng):
    """One row in sixteen is positive: those in a corner of three columns."""
    X = rng.random((600, 200))
    return shuffled(rng, X, (X[:, :3] > 0.6).all(axis=1).astype(int), 3)


def ring(rng):
    """A ring in two columns, with a tenth of the classes flipped."""
    X = rng.uniform(-1, 1, (300, 100))
    inside = np.abs(np.hypot(X[:, 0], X[:, 1]) - 0.75) < 0.22
    return shuffled(rng, X, (inside ^ (rng.random(300) < 0.1)).astype(int), 2)


def gate(rng):
    """One column decides which of two others the target follows."""
    X = rng.normal(size=(250, 300))
    y = np.where(X[:, 0] > 0, X[:, 1], -X[:, 2]) + 0.5 * rng.normal(size=250)
    return shuffled(rng, X, y, 3)


def diagonal_bands(rng):
    """Three classes take turns in bands across the sum of two columns."""
    X = rng.random((500, 60))
    return shuffled(rng, X, (3 * (X[:, 0] + X[:, 1])).astype(int) % 3, 2)


_ALL = [
    sphere,
    ishigami,
    multiplexer,
    heavy_product,
    correlated_noise,
    rare_corner,
    ring,
    gate,
    diagonal_bands,
]
PROBLEMS = {function.__name__.replace("_", "-"): function for function in _ALL}
