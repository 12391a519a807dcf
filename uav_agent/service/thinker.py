"""Runs the policy on a thread of its own, so that a slow or hung one cannot stop the ticks."""

import queue
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from uav_agent.policy import Floats

T = TypeVar("T")


def checked(name: str, output: object, shape: tuple[int, ...]) -> Floats:
    """One of a policy's outputs, once it has the right shape and only finite numbers."""
    array = np.asarray(output, np.float32)
    if array.shape != shape:
        raise ValueError(f"{name} has the shape {array.shape}, not {shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} is not finite")
    return array


class Thinker(Generic[T]):
    """Works on one question at a time. An answer is the result, or the text of what went wrong."""

    def __init__(self) -> None:
        self.asked_s: float | None = None  # when the open question was put, if there is one
        self._questions: queue.SimpleQueue[Callable[[], T]] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[T | str] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="policy", daemon=True).start()

    def ask(self, question: Callable[[], T]) -> None:
        assert self.asked_s is None
        self.asked_s = time.monotonic()
        self._questions.put(question)

    def answer(self, timeout_s: float = 0.0) -> T | str | None:
        """None if there is none yet."""
        try:
            answer = self._answers.get(timeout=timeout_s)
        except queue.Empty:
            return None
        self.asked_s = None
        return answer

    def _work(self) -> None:
        while True:
            question = self._questions.get()
            try:
                self._answers.put(question())
            except BaseException as error:  # even sys.exit() in a policy is only a fault
                self._answers.put(f"{type(error).__name__}: {error}"[:200])
