"""The pool by itself. The tasks are functions of this module, which a helper imports by its name."""

import logging
import os
import sys
import threading
import time
from contextlib import closing
from functools import partial

import pytest

from gpubake.errors import BakeError
from gpubake.kernels.device import should_stop
from gpubake.workers.helper import call_in_parent
from gpubake.workers.pool import Pool, Staffing, count_helpers, map_batches
from gpubake.workers.shared import Shared
from tests.support.game import wait_for

ONLY_A_HELPER = Staffing(1, 1, os.getpid)


def run(*tasks, staffing=ONLY_A_HELPER):
    with closing(Pool()) as pool:
        return [future.result() for future in pool.submit(tasks, staffing)]


def append_and_count(shared):
    shared.get().append(0)
    return len(shared.get())


def test_a_helper_gets_one_copy_of_what_is_shared_and_can_call_its_parent():
    shared = Shared([])
    count = partial(append_and_count, shared)
    helper, parent, *counts = run(os.getpid, partial(call_in_parent, os.getpid), count, count)
    assert helper != parent == os.getpid()
    assert (counts, shared.get()) == ([1, 2], [])


def test_what_no_task_asks_for_is_not_sent():
    assert run(partial(bool, Shared(threading.Lock()))) == [True]


def chatter():
    print("this is no message", flush=True)
    logging.getLogger("gpubake").warning("100%s of it", "%")
    return sys.stdin.read()


def test_a_task_may_print_and_its_log_is_the_parents(caplog):
    assert run(chatter) == [""]
    assert caplog.record_tuples == [("gpubake", logging.WARNING, "100% of it")]


class Awkward(Exception):
    def __init__(self, one, two):
        super().__init__(one + two)


def fail(kind, *arguments):
    raise kind(*arguments)


def test_errors_arrive_as_they_are_or_else_as_text():
    with pytest.raises(BakeError) as caught:
        run(partial(fail, BakeError, "is cut short"))
    assert str(caught.value) == "is cut short"
    with pytest.raises(RuntimeError, match="Awkward: ab"):
        run(partial(fail, Awkward, "a", "b"))


@pytest.mark.parametrize("end", [partial(os._exit, 9), sys.exit])
def test_a_helper_that_dies_fails_its_task(end):
    with pytest.raises(BakeError, match="a worker process was killed"):
        run(end)


def test_a_helper_that_cannot_get_ready_leaves_the_tasks_to_its_thread(monkeypatch):
    assert run(os.getpid, staffing=Staffing(1, 1, partial(fail, ImportError))) == [os.getpid()]
    assert run(os.getpid, staffing=Staffing(1, 1, lambda: "cannot be pickled")) == [os.getpid()]
    monkeypatch.setattr(sys, "executable", "no-such-python")
    assert run(os.getpid) == [os.getpid()]


def test_nobody_waits_for_a_helper_to_get_ready():
    never_ready = Staffing(2, 1, partial(time.sleep, 10**6))
    assert set(run(*[partial(time.sleep, 0.01)] * 20, staffing=never_ready)) == {None}


def work_until_stopped(marker):
    marker.touch()
    while not should_stop.get()():
        time.sleep(0.005)
    return "what was finished"


@pytest.mark.parametrize("staffing", [Staffing(1), ONLY_A_HELPER], ids=["thread", "helper"])
def test_closing_stops_the_task_at_hand_and_drops_the_rest(tmp_path, staffing):
    with closing(Pool()) as pool:
        begun, waiting = pool.submit([partial(work_until_stopped, tmp_path / name) for name in "ab"], staffing)
        wait_for((tmp_path / "a").exists)
    assert (begun.result(), waiting.cancelled()) == ("what was finished", True)


def test_batches_come_back_in_order(use_helpers):
    helpers = use_helpers()
    batches = map_batches(list, range(1000), 2)
    assert [item for batch in batches for item in batch] == list(range(1000))
    assert helpers


@pytest.mark.parametrize(
    ("seconds", "workers", "count"), [(0.1, 16, 0), (0.21, 16, 4), (60, 8, 7), (60, 12, 7), (60, 30, 19), (60, 1, 0)]
)
def test_helpers_are_as_many_as_the_work_repays(seconds, workers, count):
    assert count_helpers(seconds, workers) == count


def test_the_last_worker_waits_while_its_core_is_taken():
    is_free, both_run = threading.Event(), threading.Barrier(2)
    staffing = Staffing(2, is_a_core_taken=lambda: not is_free.is_set())
    assert len(set(run(*[partial(thread_after, 0.02)] * 8, staffing=staffing))) == 1
    assert sorted(run(is_free.set, *[partial(both_run.wait, 30)] * 2, staffing=staffing)[1:]) == [0, 1]


def thread_after(seconds):
    time.sleep(seconds)
    return threading.get_ident()
