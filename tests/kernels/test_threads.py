"""Sharing work among threads."""

import threading

import pytest

from fourfold.kernels.threads import each, one_thread, thread_count


def test_results_keep_their_order_even_when_jobs_nest():
    assert each(lambda i: sum(each(abs, range(i))), range(50)) == [sum(range(i)) for i in range(50)]


def test_the_earliest_failure_reaches_the_caller():
    def work(item):
        if item >= 3:
            raise KeyError(item)

    with pytest.raises(KeyError, match="3"):
        each(work, range(10))


def test_a_worker_of_another_scheduler_stays_on_its_thread():
    with one_thread():
        assert set(each(lambda _: threading.get_ident(), range(99))) == {threading.get_ident()}


def test_omp_num_threads_is_honoured(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count() == 1
