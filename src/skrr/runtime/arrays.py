"""Names for the two kinds of array that the code passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]  # float64, or float32 where a comment says why
Indices: TypeAlias = NDArray[np.intp]
# An array of any library that follows the array API, on any device.
Array: TypeAlias = Any
