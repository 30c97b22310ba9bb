"""Names for the arrays that the package passes around, and aids for the loops over them."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# Casts for kernels. An unsigned index is not tested for being negative, which lets loops vectorise.
signed = cast("Callable[[Any], int]", np.int64)
unsigned = cast("Callable[[Any], int]", np.uint64)
lowest_bit = cast("Callable[[int], int]", trailing_zeros)
