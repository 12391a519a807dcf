import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from uav_agent.one_core import OneCore

CORES = os.sched_getaffinity(0)


def cores_while_held_and_after():
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(threading.get_native_id).result()
        one_core = OneCore(other)
        one_core.hold()
        one_core.hold()
        held = [os.sched_getaffinity(thread) for thread in (0, other)]
        one_core.release()
        return held, [os.sched_getaffinity(thread) for thread in (0, other)]


def test_both_threads_share_one_core_and_get_the_others_back():
    (mine, others), after = cores_while_held_and_after()
    assert (len(mine), others, after) == (1, mine, [CORES, CORES])


def test_at_real_time_priority_no_core_is_shared():
    def in_real_time():
        try:
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
        except PermissionError:
            pytest.skip("real-time priority is not allowed here")
        return cores_while_held_and_after()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(in_real_time).result() == ([CORES, CORES], [CORES, CORES])
