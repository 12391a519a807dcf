import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sim_bridge.missions.relay.delay import delays
from sim_bridge.missions.relay.episodes import metrics
from sim_bridge.missions.relay.factors import FactorProcess, reward
from sim_bridge.missions.relay.layouts import layouts
from sim_bridge.physics.channel import Channel
from sim_bridge.scenario import load_scenario

PBJO, RELAY = load_scenario("pbjo"), load_scenario("relay")


class Stepped(Channel, frozen=True):
    """10 Mbit/s within 100 m, and 1 Mbit/s beyond."""

    def rate_mbit_s(self, distance_m, height_m):
        return np.where(distance_m < 100, 10.0, 1.0)


@pytest.mark.parametrize(
    ("distance_m", "height_m", "nlos_db", "rate_mbit_s"),
    [
        (0, 100, 2, 23.43693),
        (100, 100, 20, 22.23302),
        (300, 40, 2, 19.93268),
        (300, 40, 20, 14.3724),
    ],
)
def test_equations_1_to_7(distance_m, height_m, nlos_db, rate_mbit_s):
    """Worked in decibels by eq. 5, for 1 W, 1 GHz, 1 MHz and −174 dBm/Hz."""
    channel = replace(PBJO.channel, nlos_loss_db=nlos_db)
    assert channel.rate_mbit_s(np.array([distance_m]), height_m) == pytest.approx(rate_mbit_s)


def test_equations_8_to_13():
    users = [[0, 0, 2], [0, 0, 1], [500, 0, 3], [0, 0, 4], [0, 0, 1]]
    servers = [[0, 0, 2], [500, 0, 4]]
    found = delays(replace(PBJO, channel=Stepped()), [0, 0, 50], users, servers, [0, 0, 0, 0, 1])
    # Server 0: 1 Mbit arrives at 0.2 and ends at 0.7. 2 Mbit arrives at 0.4, waits, ends at 1.7.
    # 3 Mbit arrives at 3.3 to an idle server, and ends at 4.8. 4 Mbit arrived at 0.8, but goes
    # last, and ends at 6.8. Server 1: 1 Mbit arrives at 1.1, and ends at 1.35.
    assert found == pytest.approx([1.7, 0.7, 4.8, 6.8, 1.35])
    assert metrics([found]) == pytest.approx({"delay_s": 3.07, "worst_user_delay_s": 6.8})


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 5))
def test_the_running_maximum_is_the_queue_of_equation_11(seed, user_count, server_count):
    random = np.random.default_rng(seed)
    users = random.uniform((0, 0, 0.1), (1000, 1000, 2), (user_count, 3)).round(1)  # with ties
    servers = random.uniform((0, 0, 1), (1000, 1000, 50), (server_count, 3))
    matching, free_s, wanted = random.integers(server_count, size=user_count), {}, {}
    for user in sorted(range(user_count), key=lambda user: users[user, 2]):
        task_mbit, server = users[user, 2], matching[user]
        hops_m = np.hypot(*(np.array([users[user, :2], servers[server, :2]]) - (300, 600)).T)
        arrival_s = (task_mbit / RELAY.channel.rate_mbit_s(hops_m, 80)).sum()
        start_s = max(arrival_s, free_s.get(server, 0))
        wanted[user] = free_s[server] = start_s + task_mbit / servers[server, 2]
    found = delays(RELAY, [300, 600, 80], users, servers, matching)
    assert found == pytest.approx([wanted[user] for user in range(user_count)])


def test_equations_15_to_17():
    site = layouts(PBJO, 0)
    process = FactorProcess(PBJO, site)
    action = np.zeros((1, 30), np.float32)
    action[0, :3] = 1, -7, 0.5
    action[0, 3 + 2 :: 3] = 1  # everyone's factor for the third server
    state = process.step(process.start(1), action)
    position_m, factors = process.plan(state)
    assert position_m[0] == pytest.approx([210, 190, 122])
    assert factors[0, 4] == pytest.approx([0.5, 0.5, 0.6])
    assert (process.delays_s(state) == delays(PBJO, position_m, *site, [[2] * 9])).all()
    assert process.step(np.ones_like(state), np.ones_like(action)).max() == 1
    assert reward(0.6, 0.8) == pytest.approx(0.25)
