"""Algorithm 2 of the 2006 paper: the leave-one-out error of every penalty from one decomposition.

With Z = U S V', let M = U diag(alpha / (s^2 + alpha)) U', plus the projection off U if U is
not square. A free intercept, whose column is b, turns M into P = M - M b b' M / (b' M b).
The residual of row i, when it is left out, is (P y)_i / P_ii.
"""

import numpy as np
from scipy.linalg import eigh, svd

from skrr.runtime.arrays import Floats

# A penalty is resolved if its root is this many rounding errors of the largest singular value.
_RESOLVED = 30.0
_SINGLE_PRECISION_ERROR = 1e-4  # a smaller mean squared error needs double precision


def loo_errors(Z: Floats, y: Floats, roots: Floats, alphas: Floats) -> Floats:
    """Return each penalty's weighted mean squared error, as penalties by targets.

    The rows of Z and y are already multiplied by `roots`, the roots of their weights.
    A penalty too small to outweigh the rounding errors of Z gets an infinite error.
    """
    U, values = _decompose(Z)
    thin = U.shape[1] < len(U)
    shrinkage = (alphas / (values[:, None] ** 2 + alphas)).astype(U.dtype)

    def times_m(vector: Floats) -> Floats:
        rotated = vector.astype(U.dtype) @ U
        off = (vector - U @ rotated)[:, None] if thin else np.zeros(1)
        return U @ (shrinkage * rotated[:, None]) + off

    squares, m_b = U * U, times_m(roots)
    correction = m_b / np.maximum(roots @ m_b, 1e-100)
    diagonal = squares @ shrinkage - correction * m_b  # of P
    if thin:
        diagonal += 1 - squares.sum(axis=1, keepdims=True)
    least_alpha = (_RESOLVED * float(np.finfo(Z.dtype).eps) * values.max()) ** 2
    resolved = (alphas >= least_alpha) & (diagonal > 0).all(axis=0)
    errors = np.full((len(alphas), y.shape[1]), np.inf)
    for index, target in enumerate(y.T):
        residuals = (times_m(target) - correction * (target @ m_b))[:, resolved]
        errors[resolved, index] = np.sum((residuals / diagonal[:, resolved]) ** 2, axis=0)
    return errors / (roots @ roots)


def quick_loo_errors(Z: Floats, y: Floats, roots: Floats, alphas: Floats, needed: Floats) -> Floats:
    """The same to three digits or so, for targets of order 1 and increasing penalties.

    Single precision serves unless the best of the `needed` penalties is near its limit.
    """
    largest = max(Z.max(), -Z.min())
    if 1e-8 < largest < 1e8:
        single = Z.astype(np.float32)
        single[np.abs(single) < 1e-12 * largest] = 0  # their products would be subnormal, and slow
        errors = loo_errors(single, y, roots, alphas)
        means = np.where(needed, errors.mean(axis=1), np.inf)
        unresolved = alphas[np.isinf(errors[:, 0])].max(initial=0)
        clear_of_limit = alphas[means.argmin()] > 10 * unresolved
        if clear_of_limit and max(_SINGLE_PRECISION_ERROR, 10 * unresolved) < means.min() < np.inf:
            return errors
    return loo_errors(Z, y, roots, alphas)


def _decompose(Z: Floats) -> tuple[Floats, Floats]:
    """Return the left singular vectors and the singular values."""
    rounding = 100 * np.finfo(np.float64).eps + 2 * np.finfo(Z.dtype).eps
    if len(Z) == Z.shape[1] and (Z - Z.T).max() <= rounding * max(Z.max(), -Z.min()):
        # A symmetric matrix's eigenvalues, less their signs, are those at half the cost.
        values, U = eigh(Z.T, driver="evd", check_finite=False)
    else:
        U, values, _ = svd(Z, full_matrices=False, check_finite=False)
    return U, np.abs(values, dtype=np.float64)
