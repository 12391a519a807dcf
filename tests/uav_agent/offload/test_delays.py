from hypothesis import given, settings
from hypothesis import strategies as st

from uav_agent.net.wire import MAX_MESSAGE_BYTES, Snapshot, encode
from uav_agent.offload.delays import Delays
from uav_agent.service.tasks import EndedTasks


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.integers(0, 3300), st.sampled_from(["", "unsent", "lost"])), max_size=8)
)
def test_every_delay_of_any_burst_is_logged_once_though_single_reports_are_lost(steps):
    delays, agent, last, done, logged_s, was_lost = Delays(), EndedTasks(), None, 0, [], False
    while steps or delays.untold_s or was_lost:
        burst, fate = steps.pop() if steps else (0, "")
        for done in range(done + 1, done + 1 + burst):  # noqa: B020
            delays.add(done + 0.5)
        tasks_done, delays_s = delays.to_tell(in_contact=True)
        report = Snapshot(
            name="a", session="s", sequence=0, tasks_done=tasks_done, delays_s=delays_s
        )
        assert len(encode(report)) < MAX_MESSAGE_BYTES
        if fate == "unsent":
            continue
        delays.mark_told(tasks_done)
        delays.begin_slot()
        if not (was_lost := fate == "lost" and not was_lost):
            agent.note(report, last, 1)
            last = report
            logged_s += [delay_s for ended in agent.take(0) for delay_s in ended.delays_s]
    assert logged_s == [number + 1.5 for number in range(done)]
