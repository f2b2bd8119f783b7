import sys
import threading

import pytest

from app.errors import BadSettings
from app.tasks import Threads, tasks_on


def test_blocks_run_side_by_side_and_come_back_in_order():
    def work(meeting, block):
        meeting.wait(10)
        return block

    assert list(Threads(3).map(work, threading.Barrier(3), range(12))) == list(range(12))


def test_only_a_few_blocks_are_held_at_once_and_none_starts_after_an_error():
    blocks = iter(range(1_000))
    with pytest.raises(ZeroDivisionError):
        list(Threads(2).map(divmod, 1, blocks))
    assert next(blocks) < 10


def test_without_dask_a_cluster_is_refused_with_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "app.cluster", raising=False)
    with pytest.raises(BadSettings, match=r"latecast\[cluster\]"), tasks_on("tcp://127.0.0.1:1"):
        pass
