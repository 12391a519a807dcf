"""Where calls run: in processes on this machine, or on a Ray cluster. Both outlive a lost worker.

Workers import this before any numerical library, so it must import none.
"""

import contextlib
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from importlib.util import find_spec
from multiprocessing.connection import Connection
from typing import Any

from uav_agent.errors import InputError, RunError, option

_MAX_LOSSES = 3  # in a row: by then it is the job that kills its worker


def on_this_machine[Key, Value](
    calls: Mapping[Key, Callable[[], Value]], processes: int, report: Callable[[str], None]
) -> Generator[tuple[Key, Value]]:
    """Each call's value as it ends. With no `processes`, the calls run here, one by one."""
    if not processes:
        yield from ((key, call()) for key, call in calls.items())
        return
    waiting, losses = dict(calls), 0
    while waiting:
        # Workers end when this pipe closes: after an error, on Ctrl-C, and if we are killed.
        theirs, ours = multiprocessing.Pipe(duplex=False)
        context = multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(min(processes, len(waiting)), context, _start_worker, (theirs,))
        try:
            futures = {pool.submit(call): key for key, call in waiting.items()}
            for future in as_completed(futures):
                yield futures[future], future.result()
                del waiting[futures[future]]
                losses = 0
        except BrokenProcessPool:
            losses += 1
            if losses == _MAX_LOSSES:
                raise RunError(
                    f"a worker died {losses} times in a row; "
                    f"if memory ran out, use fewer {option('workers')}"
                ) from None
            report("a worker was lost; starting the unfinished jobs again")
        finally:
            ours.close()
            pool.shutdown()
            theirs.close()


def _start_worker(lifeline: Connection) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"  # one core each, as on Ray
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def on_ray[Key, Value](
    calls: Mapping[Key, Callable[[], Value]], address: str, gpu: bool
) -> Generator[tuple[Key, Value]]:
    """Each call's value as it ends. Ray runs again whatever was on a node that it lost."""
    if not find_spec("ray"):
        raise InputError(
            f"{option('address')} needs Ray; in the checkout, run: pip install '.[cluster]'"
        )
    _knock(address)
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise RunError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        if gpu and not ray.cluster_resources().get("GPU"):
            raise InputError(f"the cluster at {address} has no GPU; leave out {option('device')}")
        remote: Any = ray.remote(num_cpus=1, num_gpus=int(gpu), max_retries=_MAX_LOSSES)(_call)
        waiting = {remote.remote(call): key for key, call in calls.items()}
        with contextlib.redirect_stdout(sys.stderr):  # Ray prints the loss of a node
            while waiting:
                (ready,), _ = ray.wait(list(waiting))
                yield waiting.pop(ready), ray.get(ready)
    except ray.exceptions.RayError as error:
        raise RunError(f"the cluster gave up on a job: {error}") from None
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray would go on trying a mistyped address for minutes."""
    if address == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise InputError(f"{option('address')} must be HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise RunError(f"no Ray cluster answers at {address}: {error}") from None


def _call[Value](call: Callable[[], Value]) -> Value:
    return call()
