"""Step centres and scales by L-BFGS, whatever the loss."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from skrr.data.rows.blocks import Rows
from skrr.fit.student.basis import Basis
from skrr.runtime.arrays import Floats

_LONGEST_MOVE, _LONGEST_STRETCH = 10.0, 3.0  # in kernel widths; in log scale


class Steps:
    """A basis as a function of one flat vector, in which all directions are about as stiff."""

    def __init__(self, basis: Basis, strides: Floats) -> None:
        """A unit step moves each centre by its stride, in widths of the kernel."""
        self._basis = basis
        # A scale acts on all centres at once, so its steps are shorter.
        strides = np.append(strides, (np.sum(strides**-2.0) or 1) ** -0.5)[:, None]
        self._lengths = np.ones((len(basis) + 1, len(basis.scales))) * strides * (basis.scales > 0)
        self._lengths[:-1] /= np.where(basis.scales > 0, basis.scales, 1)
        # A line search may try absurd steps, so they level off before anything can overflow.
        longest = np.append(np.full(len(basis), _LONGEST_MOVE), _LONGEST_STRETCH)
        self._limits = longest[:, None] / strides
        self.size = self._lengths.size

    def moved(self, step: Floats) -> Basis:
        change = self._lengths * self._limits * self._levelled(step)
        return Basis(self._basis.centers + change[:-1], self._basis.scales * np.exp(change[-1]))

    def gradient(self, step: Floats, by_centers: Floats, by_scales: Floats) -> Floats:
        slopes = self._lengths * (1 - self._levelled(step) ** 2)
        return (slopes * np.concatenate([by_centers, by_scales[None]])).ravel()

    def _levelled(self, step: Floats) -> Floats:
        return np.tanh(step.reshape(self._lengths.shape) / self._limits)


def descend(
    objective: Callable[[Rows, Floats], tuple[float, Floats]],
    rows: Rows,
    guide: Rows | None,
    size: int,
    passes: int,
    least_gain: float,
) -> Floats:
    """Minimise a mean over the rows by L-BFGS from the origin, with about so many calls.

    A linear term makes up the gradient at the origin to that on the `guide`. The sample then
    supplies only the curvature, and the minimum is near the guide's, for one look at it.
    """
    origin = tilt = np.zeros(size)
    if guide is not None:
        tilt = objective(guide, origin)[1] - objective(rows, origin)[1]

    def tilted(step: Floats) -> tuple[float, Floats]:
        value, gradient = objective(rows, step)
        return value + float(tilt @ step), gradient + tilt

    options = {"maxfun": passes, "maxcor": 20, "maxls": 8, "ftol": least_gain, "gtol": 1e-7}
    return minimize(tilted, origin, jac=True, method="L-BFGS-B", options=options).x
