import threading

import numpy as np
import pytest

from hazardry import parallel


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "thread_count", lambda: 2)


def test_work_done_meanwhile_runs_beside_the_block_and_its_error_is_raised(two_cores):
    began = threading.Event()

    def work():
        began.set()
        raise KeyError

    with pytest.raises(KeyError), parallel.meanwhile(work):
        assert began.wait(30)


def test_tasks_start_no_threads_and_keep_numpys_settings(two_cores):
    def task(_):
        inner = set(parallel.thread_map(lambda _: threading.get_ident(), range(4)))
        return inner == {threading.get_ident()}, np.geterr()["over"]

    with np.errstate(over="ignore"):
        assert list(parallel.thread_map(task, range(3))) == [(True, "ignore")] * 3


@pytest.mark.parametrize(("count", "parts"), [(100, 1), (101, 2), (201, 4), (400, 4)])
def test_several_parts_are_even_in_number(count, parts):
    assert len(range(0, count, parallel.even_size(count, 100))) == parts
