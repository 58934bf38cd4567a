"""Kernels between encoded rows and centres."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from skrr.model.arrays import Floats

_FEW_ROWS = 200  # below which the cost of a call counts for more than that of the arithmetic


def squared_distances(rows: Floats, centers: Floats) -> Floats:
    """Return |row - center|^2 for every pair, by one matrix product."""
    if len(rows) < len(centers):  # lifting centres is the slower, so the fewer serve as those
        return _lifted_centers(rows).T @ _lifted_rows(centers)
    return _lifted_rows(rows).T @ _lifted_centers(centers)


def _lifted_rows(rows: Floats) -> Floats:
    """Return the coordinates, the squared length and 1, with a column for each row."""
    lifted = np.empty((rows.shape[1] + 2, len(rows)), rows.dtype)
    lifted[:-2] = rows.T
    if len(rows) < _FEW_ROWS:
        np.vecdot(rows, rows, out=lifted[-2])
    else:
        np.einsum("ij,ij->j", lifted[:-2], lifted[:-2], out=lifted[-2])
    lifted[-1] = 1
    return lifted


def _lifted_centers(centers: Floats) -> Floats:
    ones = np.ones((1, len(centers)), centers.dtype)
    return np.concatenate([-2 * centers.T, ones, np.vecdot(centers, centers)[None]])


def largest_exponent(itemsize: int) -> float:
    """Return the e for which exp(-e) is far below the rounding error of a float of this size.

    Kernel values are floored there: smaller ones would change nothing, but their products
    become subnormal numbers, on which processors are many times slower.
    """
    return 20.0 if itemsize == 4 else 60.0


def gaussian(rows: Floats, centers: Floats) -> Floats:
    """Return exp(-|row - center|^2) for every pair."""
    return _gaussian_of(-_lifted_centers(centers), rows)


def _gaussian_of(exponents: Floats, rows: Floats) -> Floats:
    values = _lifted_rows(rows).T @ exponents
    values.clip(-largest_exponent(values.itemsize), 0, out=values)
    return np.exp(values, out=values)


def _distances(rows: Floats, centers: Floats, power: int) -> Floats:
    """Return the sum of |row - center|^power over the coordinates, for every pair.

    A kernel with a cusp would magnify the rounding errors of `squared_distances` near zero.
    """
    total = np.zeros((len(rows), len(centers)))
    for row_values, center_values in zip(rows.T, centers.T, strict=True):
        differences = np.subtract.outer(row_values, center_values)
        total += np.abs(differences, out=differences) if power == 1 else differences**2
    return total


def _laplacian(rows: Floats, centers: Floats) -> Floats:
    return np.exp(-np.minimum(_distances(rows, centers, 1), largest_exponent(8)))


def _matern(rows: Floats, centers: Floats, nu: float) -> Floats:
    squares = (
        _distances(rows, centers, 2) if nu == 0.5 else np.abs(squared_distances(rows, centers))
    )
    r = np.minimum(np.sqrt(2 * nu * squares), largest_exponent(8))
    return np.polyval(MATERN_POLYNOMIALS[nu], r) * np.exp(-r)


def _polynomial(rows: Floats, centers: Floats, degree: float, coef0: float) -> Floats:
    base = rows @ centers.T + coef0
    power = base.copy()
    for _ in range(int(degree) - 1):
        power *= base
    return power


def _sigmoid(rows: Floats, centers: Floats, coef0: float) -> Floats:
    return np.tanh(rows @ centers.T + coef0)


def _multiquadric(rows: Floats, centers: Floats) -> Floats:
    return np.sqrt(1 + np.abs(squared_distances(rows, centers)))


def _thin_plate(rows: Floats, centers: Floats) -> Floats:
    squares = np.maximum(squared_distances(rows, centers), 1e-100)
    return squares * np.log(squares) / 2


MATERN_POLYNOMIALS = {0.5: [1.0], 1.5: [1.0, 1.0], 2.5: [1 / 3, 1.0, 1.0]}
LARGEST_DEGREE = 10
# Each kernel's function, and the names of its parameters. Widths belong to the encoding.
NAMED_KERNELS: dict[str, tuple[Callable[..., Floats], tuple[str, ...]]] = {
    "gaussian": (gaussian, ()),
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
        if taken.get("nu", 0.5) not in MATERN_POLYNOMIALS:
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5, not {taken['nu']!r}")
        if taken.get("degree", 1) not in range(1, LARGEST_DEGREE + 1):
            raise ValueError(f"degree must be a whole number from 1 to {LARGEST_DEGREE}")
        if not np.isfinite(float(taken.get("coef0", 0))):
            raise ValueError("coef0 must be finite")
        return cls(name, tuple(map(float, taken.values())))

    @property
    def is_named(self) -> bool:
        return isinstance(self.form, str) and self.form in NAMED_KERNELS

    def against(self, centers: Floats) -> Callable[[Floats], Floats]:
        """Return the kernel as a function of the rows, with the centres' share of the work done."""
        if self.form == "gaussian":
            return partial(_gaussian_of, -_lifted_centers(centers))
        return partial(self, centers=centers)

    def __call__(self, rows: Floats, centers: Floats) -> Floats:
        """Return the kernel's value for every row and centre."""
        if not len(centers):
            return np.empty((len(rows), 0))
        if self.form == "precomputed":  # the coordinates are the similarities to the centres
            return rows
        if isinstance(self.form, str):
            return NAMED_KERNELS[self.form][0](rows, centers, *self.parameters)
        values = np.asarray(self.form(rows, centers), dtype=np.float64)
        if values.shape != (len(rows), len(centers)) or not np.isfinite(values).all():
            raise ValueError(
                "kernel(A, B) must return a finite value for each row of A and each row of B: "
                f"shape {(len(rows), len(centers))} was expected, and it gave {values.shape}"
            )
        return values
