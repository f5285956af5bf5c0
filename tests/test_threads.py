import threading

import pytest

from bayesic import threads


def test_work_is_done_while_every_pooled_thread_waits_for_it():
    """So it is when one caller builds a table that all the others need."""
    done = threading.Event()
    waiting = [threads._pool().submit(done.wait, 60) for _ in range(threads.cores())]
    assert threads.each(abs, [-1, -2, -3]) == [1, 2, 3]
    done.set()
    assert all(one.result() for one in waiting)


def test_calls_nest_and_raise():
    assert threads.each(lambda n: sum(threads.each(abs, range(n))), range(6)) == [0, 0, 1, 3, 6, 10]
    with pytest.raises(ZeroDivisionError):
        threads.each(lambda n: 1 / n, [1, 0, 2])
