"""Names for the two kinds of array that the code passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating]
Indices: TypeAlias = NDArray[np.intp]
# An array of any library that follows the array API, on any device.
Array: TypeAlias = Any
