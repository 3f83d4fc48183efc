from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nearkin._util.buffers import KEPT_BYTES, Scratch, aligned


@pytest.mark.parametrize("shape", [(1,), (3, 5), (100_001,)])
def test_an_aligned_array_starts_a_cache_line(shape):
    array = aligned(shape, np.float64)
    assert (array.shape, array.ctypes.data % 64, array.flags.c_contiguous) == (shape, 0, True)


def test_a_thread_keeps_only_small_scratch_arrays_and_shares_none():
    def array(size):
        return Scratch().array("test", (size,), np.uint8)

    small, large = array(KEPT_BYTES), array(KEPT_BYTES + 1)
    assert np.shares_memory(small, array(10))
    assert not np.shares_memory(large, array(KEPT_BYTES + 1))
    with ThreadPoolExecutor(1) as pool:
        assert not np.shares_memory(small, pool.submit(array, 10).result())
