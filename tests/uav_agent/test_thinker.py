import itertools
import queue

from uav_agent.service.thinker import Thinker


def test_a_rehearsal_gives_no_answer_and_the_next_question_gets_its_own():
    thinker, calls, count = Thinker(period_s=0.01), queue.SimpleQueue(), itertools.count()

    def question():
        calls.put(number := next(count))
        return number

    # A question that the machine happens to delay counts as slow, and is not rehearsed.
    for _ in range(100):
        thinker.ask(question)
        assert thinker.answer(10) == calls.get()
        try:
            calls.get(timeout=1)
        except queue.Empty:
            continue
        thinker.ask(lambda: "next")
        assert thinker.answer(10) == "next"
        assert calls.empty()
        return
    raise AssertionError("no question was rehearsed")
