"""Cholesky factorisation by direct LAPACK calls, whose overhead suits tight loops."""

import numpy as np
from scipy.linalg import get_lapack_funcs

from skrr.runtime.arrays import Floats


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
    return get_lapack_funcs("potri", (factor,))(factor, lower=1, overwrite_c=overwrite)[0]
