"""Memory for kernels to work in: aligned arrays, and those that a thread uses again."""

import math
import threading
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

LINE_BYTES = 64
KEPT_BYTES = 1 << 23  # Each of a scan's arrays fits this, unless k is in the hundreds.


def aligned(shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    """An empty array that starts a cache line, so that no vector read from it spans two."""
    block = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, block, -block.ctypes.data % LINE_BYTES)


class Scratch(threading.local):
    """Arrays that each thread uses again and again, since fresh memory is slow to touch.

    An array of up to KEPT_BYTES outlasts this object, and passes to the next that the thread uses.
    Two objects that are alive share nothing, since one search may interrupt another.
    """

    _kept = threading.local()  # By name: a block, and a weak reference to its last user.

    def array(self, name: str, shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
        """An uninitialised array. It may share memory with this thread's others of that name."""
        size, own, kept = math.prod(shape) * np.dtype(dtype).itemsize, vars(self), vars(self._kept)
        if name not in own and (last := kept.pop(name, None)) and last[1]() is None:
            own[name] = last[0]
        if name not in own or len(own[name]) < size:
            own[name] = aligned((size,), np.uint8)
        if len(own[name]) <= KEPT_BYTES:
            kept[name] = own[name], weakref.ref(self)
        return np.ndarray(shape, dtype, own[name])
