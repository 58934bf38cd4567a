"""Cholesky factorisation by direct LAPACK calls, whose overhead suits tight loops."""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from skrr.runtime.arrays import Floats

_LEAF_ROWS, _MOST_HALVED_ROWS = 80, 600


def cholesky(matrix: Floats, overwrite: bool = False) -> Floats:
    """Return the lower factor of a symmetric positive definite matrix."""
    if not len(matrix):
        return matrix
    # The transpose is the same matrix in the order that LAPACK takes without a copy.
    factor, failed = get_lapack_funcs("potrf", (matrix,))(matrix.T, lower=1, overwrite_a=overwrite)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return factor


def solve_lower(factor: Floats, right: Floats, transposed: bool = False) -> Floats:
    """Solve L x = right, or L' x = right."""
    if not len(factor):
        return right
    return get_lapack_funcs("trtrs", (factor,))(factor, right, lower=1, trans=transposed)[0]


def solve_factored(factor: Floats, right: Floats) -> Floats:
    """Solve L L' x = right."""
    if not len(factor):
        return right
    return get_lapack_funcs("potrs", (factor,))(factor, right, lower=1)[0]


def inverse_triangle(factor: Floats, overwrite: bool = False) -> Floats:
    """Return the lower triangle of (L L')^-1, with zeros above it."""
    if not _LEAF_ROWS < len(factor) < _MOST_HALVED_ROWS:
        return get_lapack_funcs("potri", (factor,))(factor, lower=1, overwrite_c=overwrite)[0]
    inverse = _inverse_lower(factor)
    return get_lapack_funcs("lauum", (inverse,))(inverse, lower=1, overwrite_c=1)[0]


def _inverse_lower(factor: Floats) -> Floats:
    """Invert by halves. On a few hundred rows, OpenBLAS's own routine takes twice as long."""
    if len(factor) <= _LEAF_ROWS:
        return get_lapack_funcs("trtri", (factor,))(factor, lower=1)[0]
    half, product = len(factor) // 32 * 16, get_blas_funcs("trmm", (factor,))
    inverse = np.zeros_like(factor, order="F")
    first = inverse[:half, :half] = _inverse_lower(factor[:half, :half])
    second = inverse[half:, half:] = _inverse_lower(factor[half:, half:])
    corner = product(-1, first, factor[half:, :half], side=1, lower=1)
    inverse[half:, :half] = product(1, second, corner, lower=1, overwrite_b=1)
    return inverse
