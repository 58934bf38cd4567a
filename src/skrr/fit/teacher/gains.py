"""How much each new column would add to a fitted model, judged from its residuals alone."""

import numpy as np

from skrr.runtime.arrays import Floats
from skrr.runtime.numpy_ops import gaussian

_CENTERS, _MOST_TARGETS = 96, 8
_SIZES = np.array([1, 2, 4, 8, 16, 32, 64])


def residual_gains(points: Floats, residuals: Floats, probes: Floats) -> Floats:
    """Return the log likelihood that each probe would gain, as a factor on a smooth function.

    The function is a mix of the leading few shapes that the model's own kernel gives, and each
    probe is credited with the best number of them. Its size is tried too, for an even effect.
    """
    shapes = _leading_shapes(points)
    sizes = np.minimum(_SIZES, shapes.shape[1])
    # A long tail would give a few rows all the say.
    odd = np.clip((probes - probes.mean(axis=0)) / (probes.std(axis=0) + 1e-30), -2, 2)
    best = np.zeros(probes.shape[1])
    for raw in (odd, np.abs(odd)):
        probe = (raw - raw.mean(axis=0)).astype(np.float32)
        probe_squares = probe * probe
        scores = np.zeros((shapes.shape[1], probes.shape[1]))
        for target in residuals.T[:_MOST_TARGETS]:
            # Orthogonal terms give independent scores, however uneven the residuals are.
            terms = np.linalg.qr(shapes * target[:, None])[0].astype(np.float32).T
            scores += (terms @ probe) ** 2 / ((terms * terms) @ probe_squares + 1e-30)
        freedom = sizes[:, None] * min(residuals.shape[1], _MOST_TARGETS)
        # The likelihood ratio for a common variance of that many standard normal scores.
        ratios = np.maximum(scores.cumsum(axis=0)[sizes - 1] / freedom, 1)
        best = np.maximum(best, np.max(freedom * (ratios - 1 - np.log(ratios)) / 2, axis=0))
    return best


def _leading_shapes(points: Floats) -> Floats:
    """Return a constant, then orthogonal functions of the points from the smoothest on."""
    kernel = gaussian(points, points[:_CENTERS])
    kernel -= kernel.mean(axis=0)
    spectrum, vectors = np.linalg.eigh(kernel.T @ kernel)
    sound = vectors[:, spectrum > 1e-13 * spectrum[-1]][:, ::-1][:, : _SIZES[-1] - 1]
    return np.column_stack([np.ones(len(points)), kernel @ sound])[:, : len(points) // 2]
