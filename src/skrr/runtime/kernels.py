"""Kernels between encoded rows and centres. Widths belong to the encoding."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import mul

import numpy as np

from skrr.runtime.arrays import Floats
from skrr.runtime.numpy_ops import NUMPY, largest_exponent
from skrr.runtime.ops import Centers, Ops, Value

_MATERN_POLYNOMIALS = {0.5: [1.0], 1.5: [1.0, 1.0], 2.5: [1.0, 1.0, 1 / 3]}
LARGEST_DEGREE = 10


def _gaussian(ops: Ops, x: Value, centers: Centers) -> Value:
    return ops.gaussians(x, centers)


def _laplacian(ops: Ops, x: Value, centers: Centers) -> Value:
    r = ops.distances(x, centers.positions, power=1, exact=True)
    return ops.apply("exp", ops.clip(r, 0.0, largest_exponent(8)) * -1.0)


def _matern(ops: Ops, x: Value, centers: Centers, nu: float) -> Value:
    # A cusp would magnify the rounding errors of distances near zero.
    squares = ops.distances(x, centers.positions, exact=nu == 0.5)
    r = ops.clip(ops.apply("sqrt", squares * (2 * nu)), 0.0, largest_exponent(8))
    factor = reduce(lambda total, own: r * total + own, _MATERN_POLYNOMIALS[nu][::-1])
    return ops.apply("exp", r * -1.0) * factor


def _polynomial(ops: Ops, x: Value, centers: Centers, degree: float, coef0: float) -> Value:
    return reduce(mul, [x @ centers.positions.T + coef0] * int(degree))


def _sigmoid(ops: Ops, x: Value, centers: Centers, coef0: float) -> Value:
    return ops.apply("tanh", x @ centers.positions.T + coef0)


def _multiquadric(ops: Ops, x: Value, centers: Centers) -> Value:
    return ops.apply("sqrt", ops.distances(x, centers.positions) + 1.0)


def _thin_plate(ops: Ops, x: Value, centers: Centers) -> Value:
    squares = ops.clip(ops.distances(x, centers.positions), 1e-30, np.inf)
    return squares * ops.apply("log", squares) * 0.5


# Each kernel's function, and the names of its parameters.
NAMED_KERNELS: dict[str, tuple[Callable[..., Value], tuple[str, ...]]] = {
    "gaussian": (_gaussian, ()),
    "laplacian": (_laplacian, ()),
    "matern": (_matern, ("nu",)),
    "polynomial": (_polynomial, ("degree", "coef0")),
    "sigmoid": (_sigmoid, ("coef0",)),
    "multiquadric": (_multiquadric, ()),
    "thin_plate": (_thin_plate, ()),
}


@dataclass(frozen=True)
class Kernel:
    """A named kernel with its parameters, the user's own function, or "precomputed"."""

    form: str | Callable[[Floats, Floats], Floats] = "gaussian"
    parameters: tuple[float, ...] = ()

    @classmethod
    def named(cls, name: str, options: dict[str, float]) -> "Kernel":
        """Return a named kernel, with those of the options that it takes."""
        if not isinstance(name, str) or name not in NAMED_KERNELS:
            raise ValueError(f"kernel {name!r} is not one of {', '.join(NAMED_KERNELS)}")
        taken = {key: options[key] for key in NAMED_KERNELS[name][1]}
        if taken.get("nu", 0.5) not in _MATERN_POLYNOMIALS:
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5, not {taken['nu']!r}")
        if taken.get("degree", 1) not in range(1, LARGEST_DEGREE + 1):
            raise ValueError(f"degree must be a whole number from 1 to {LARGEST_DEGREE}")
        if not np.isfinite(float(taken.get("coef0", 0))):
            raise ValueError("coef0 must be finite")
        return cls(name, tuple(map(float, taken.values())))

    @property
    def is_named(self) -> bool:
        return isinstance(self.form, str) and self.form in NAMED_KERNELS

    def __call__(self, rows: Floats, centers: Floats) -> Floats:
        """Return the kernel's value for every row and centre."""
        return self.evaluate(NUMPY, rows, Centers(centers))

    def weighted(self, ops: Ops, x: Value, centers: Centers, weights: Floats) -> Value:
        if self.form == "gaussian":
            return ops.gaussian_sum(x, centers, weights)
        return self.evaluate(ops, x, centers) @ weights

    def evaluate(self, ops: Ops, x: Value, centers: Centers) -> Value:
        if self.form == "precomputed":  # the coordinates are the similarities to the centres
            return x
        if isinstance(self.form, str):
            return NAMED_KERNELS[self.form][0](ops, x, centers, *self.parameters)
        values = np.asarray(self.form(x, centers.positions), dtype=np.float64)
        if values.shape != (len(x), len(centers)) or not np.isfinite(values).all():
            raise ValueError(
                "kernel(A, B) must return a finite value for each row of A and each row of B: "
                f"shape {(len(x), len(centers))} was expected, and it gave {values.shape}"
            )
        return values
