"""Memory for kernels to work in: aligned arrays, and those that a thread uses again."""

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

LINE_BYTES = 64
KEPT_BYTES = 1 << 23  # A scan's arrays fit this, unless k is in the hundreds and the rows are wide.


def aligned(shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    """An empty array that starts a cache line, so that no vector read from it spans two."""
    block = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, block, -block.ctypes.data % LINE_BYTES)


class Scratch(threading.local):
    """Arrays that each thread uses again and again, since fresh memory is slow to touch.

    Those of up to KEPT_BYTES last as long as the thread, and larger ones as long as this object.
    """

    _small = threading.local()

    def array(self, name: str, shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
        """An uninitialised array. It may share memory with this thread's others of that name."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        blocks = vars(self._small if size <= KEPT_BYTES else self)
        if name not in blocks or len(blocks[name]) < size:
            blocks[name] = aligned((size,), np.uint8)
        return np.ndarray(shape, dtype, blocks[name])
