import _thread
import threading
import time

import pytest

from nearkin._util.threads import map_chunks, thread_count


def test_results_come_in_order_even_when_calls_nest():
    def outer(start, stop):
        return sum(map_chunks(lambda a, b: sum(range(a, b)), stop, 3, 4))

    assert map_chunks(outer, 50, 7, 4) == [sum(range(stop)) for stop in (*range(7, 50, 7), 50)]


def test_chunks_really_run_side_by_side():
    meeting = threading.Barrier(3, timeout=30)
    assert sorted(map_chunks(lambda start, stop: meeting.wait(), 3, 1, 3)) == [0, 1, 2]


def test_an_error_on_another_thread_reaches_the_caller():
    meeting = threading.Barrier(2, timeout=30)

    def work(start, stop):
        meeting.wait()
        if threading.current_thread() is not threading.main_thread():
            raise KeyError(start)

    with pytest.raises(KeyError):
        map_chunks(work, 2, 1, 2)


def test_ctrl_c_abandons_the_chunks_that_have_not_begun():
    begun = []

    def work(start, stop):
        begun.append(start)
        if start == 3:
            _thread.interrupt_main()
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        map_chunks(work, 3000, 1, 2)
    assert len(begun) < 1000


def test_negative_counts_are_taken_from_the_number_of_cores():
    assert thread_count(-1) == thread_count(None)
    assert thread_count(-2) == max(1, thread_count(None) - 1)
    assert thread_count(-9999) == 1
