import _thread
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from nearkin import DigitFeatures, samples
from nearkin._util import threads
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


def test_the_cores_are_those_that_joblib_finds_under_a_quota(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 7)
    monkeypatch.setattr(threads, "_cores", threads._cores.__wrapped__)
    assert [thread_count(asked) for asked in (None, -2, 9)] == [7, 6, 9]


def test_threads_that_fit_digit_features_leave_blas_as_it_was():
    pictures = samples.digits(drawn=0).rows[:300]
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as pool:
        fitted = list(pool.map(lambda _: DigitFeatures().fit(pictures), range(4)))
        assert {i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas"} == {2}
    assert len({features.transform(pictures[:5]).tobytes() for features in fitted}) == 1
