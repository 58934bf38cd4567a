"""Names for the kinds of array that the code passes around, and their root mean square."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]  # float64, or float32 where a comment says why
Indices: TypeAlias = NDArray[np.intp]
# An array of any library that follows the array API, on any device.
Array: TypeAlias = Any


def rms(values: Any) -> Any:
    """Return the root mean square down the first axis. No square can overflow or vanish."""
    return np.hypot.reduce(values, initial=0) / np.sqrt(len(values))
