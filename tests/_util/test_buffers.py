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

    small = array(KEPT_BYTES)
    assert np.shares_memory(small, array(10))
    with ThreadPoolExecutor(1) as pool:
        assert not np.shares_memory(small, pool.submit(array, 10).result())
    assert not np.shares_memory(array(KEPT_BYTES + 1), array(KEPT_BYTES + 1))


def test_a_search_that_interrupts_another_shares_no_scratch_with_it():
    outer = Scratch()
    for _ in range(3):
        held = outer.array("test", (10,), np.uint8)
        assert not np.shares_memory(held, Scratch().array("test", (10,), np.uint8))
