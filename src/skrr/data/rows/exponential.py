"""The exponential of a block's kernel exponents, on any device."""

import numpy as np

from skrr.data.rows.blocks import namespace
from skrr.runtime.arrays import Array
from skrr.runtime.numpy_ops import largest_exponent


def bounded_exp(exponent: Array, overwrite: bool = False) -> Array:
    """Return exp(exponent), held clear of both subnormal numbers and overflow."""
    xp = namespace(exponent)
    limit = largest_exponent(4 if exponent.dtype == xp.float32 else 8)
    if isinstance(exponent, np.ndarray):  # the standard has no way to work in place
        bounded = exponent.clip(-limit, limit, out=exponent if overwrite else None)
        return np.exp(bounded, out=bounded)
    return xp.exp(xp.clip(exponent, -limit, limit))
