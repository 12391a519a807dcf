"""The records of made-up flights: the simulator's own slots, between a climb and a landing."""

from itertools import islice

import numpy as np
from msgspec.structs import replace

from sim_bridge.missions import serve
from sim_bridge.missions.serve import episodes
from sim_bridge.missions.serve.metrics import metrics
from sim_bridge.missions.trace import trace
from sim_bridge.physics.draws import Draws
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario, scenario_to_dict
from tests.maps import CAMPUS
from uav_agent import records
from uav_agent.flight.airspace import airspace_of
from uav_agent.site import Anchor

START_S = 100.0
CLIMB_S = 3
POWER_W = 150.0


def header(scenario=None, **changes):
    scenario = scenario or load_scenario("field")
    size_m = scenario.site.size_m
    values = {
        "time_s": START_S,
        "format_version": records.FORMAT_VERSION,
        "software": "uav-mec test",
        "started_utc": "2026-01-01T00:00:00Z",
        "mission": scenario.mission,
        "scenario": scenario_to_dict(scenario),
        "policy": "centroid",
        "model_sha256": None,
        "autopilot": "none",
        "site": scenario.site,
        "anchor": Anchor(47.0, 8.0, 400.0),
        "fence_m": (-60.0, -60.0, size_m + 60, size_m + 60),
        "slot_s": scenario.slot_s,
        "slots": scenario.slots,
        "energy_source": "modelled",
        "shadow": False,
    }
    return records.Header(**values | changes)


def vehicle(time_s, x_m=200.0, y_m=200.0, vx_m_s=0.0, vy_m_s=0.0, z_m=30.0):
    return records.VehicleState(
        time_s=time_s,
        **{"x_m": x_m, "y_m": y_m, "z_m": z_m, "vx_m_s": vx_m_s, "vy_m_s": vy_m_s, "vz_m_s": 0.0},
        mode="Offboard",
        armed=True,
        battery_fraction=0.9,
        power_w=POWER_W,
        energy_j=POWER_W * (time_s - START_S),
    )


def setpoint(time_s, vx_m_s=0.0, vy_m_s=0.0):
    return records.Setpoint(
        time_s=time_s, vx_m_s=vx_m_s, vy_m_s=vy_m_s, vz_m_s=0.0, z_m=30.0, latency_ms=1.0
    )


def status(time_s, phase="serving", slots=0, refusals=None, telemetry_age_s=0.01):
    return records.Status(
        time_s=time_s,
        phase=phase,
        refusals={"handover": "it is flying"} if refusals is None else refusals,
        devices=8,
        rejected_messages=0,
        slots=slots,
        late_slots=slots // 10,
        missed_ticks=0,
        telemetry_age_s=telemetry_age_s,
    )


def note(number):
    return records.Event(time_s=number / 10, level="info", text=f"note {number}")


def ending(time_s, outcome="completed"):
    return records.Ending(time_s=time_s, outcome=outcome, tick_p99_ms=1.5)


def serve_records(seconds, names=None, simulated=True, seed=3, **header_changes):
    """`centroid` on `field`. Real devices each finish two tasks a second."""
    names = names or [f"user-{number}" for number in range(8)]
    scenario = load_scenario("field", [f"users.count={len(names)}"])
    policy = load_policy("centroid", scenario).policy
    yield header(scenario, **header_changes)
    yield status(START_S, "climbing")
    for second in range(CLIMB_S):
        yield vehicle(START_S + second, z_m=10.0 * second)
        yield setpoint(START_S + second)
    slots = round(seconds * 10)
    played = episodes.play(scenario, policy, trace(scenario, Draws.for_episodes(seed, [0])))
    for slot, (state, sums, total, *_) in enumerate(islice(played, slots)):
        time_s = START_S + CLIMB_S + slot / 10
        yield from _slot_records(time_s, slot, names, state, sums)
        if slot % 5 == 0 or slot == slots - 1:
            yield status(time_s, slots=slot + 1)
        if slot % 10 == 9:
            yield _totals(time_s, slot + 1, names, total, simulated)
            if simulated:
                yield records.FleetState(
                    time_s=time_s,
                    seed=seed,
                    slots=slot + 1,
                    names=names,
                    backlog_mbit=state.backlog_mbit[0].tolist(),
                    metrics=metrics(scenario, total),
                )
            else:
                for name in names:
                    yield records.TaskDelays(time_s=time_s, name=name, delays_s=[0.1, 0.3])
    yield records.Event(time_s=time_s, level="info", text=f"{names[0]} was served last")
    yield status(time_s + 1, "returning", slots)
    yield vehicle(time_s + 1)
    yield vehicle(time_s + 4, z_m=0.0)
    yield ending(time_s + 4)


def campus_records():
    """Real devices, and a drone that keeps 6 m beside and 8 m above the roof of the tower."""
    campus = load_scenario(CAMPUS)
    outline_m = airspace_of(campus.site).outline_m
    yield header(campus, outline_m=outline_m)
    yield from [records.Event(time_s=START_S, level="warning", text="<b>untrained</b>")] * 2
    for record in islice(serve_records(4, simulated=False), 1, None):
        serving = START_S + CLIMB_S <= record.time_s < START_S + CLIMB_S + 4
        if isinstance(record, records.VehicleState) and serving:
            record = replace(record, x_m=70.0, y_m=52.0, z_m=72.0)
        elif isinstance(record, records.Setpoint):
            record = replace(record, limited=record.time_s < START_S + CLIMB_S + 0.95)
        yield record


def _slot_records(time_s, slot, names, state, sums):
    uav, users = (array[0].tolist() for array in serve.observe(state))
    yield vehicle(time_s, *uav[:4])
    yield records.Observation(
        time_s=time_s, slot=slot, names=names, uav=uav, users=users, fresh=[], late=False, z_m=30.0
    )
    served = names[int(np.argmax(sums.sent_mbit))]
    yield records.Decision(time_s=time_s, slot=slot, vx_m_s=uav[2], vy_m_s=uav[3], user=served)
    yield setpoint(time_s, 1.1 * uav[2], 1.1 * uav[3])


def _totals(time_s, slots, names, total, simulated):
    columns = ("offered_mbit", "dropped_mbit", "sent_mbit", "held_mbit_s")
    return records.Totals(
        time_s=time_s,
        slots=slots,
        names=names,
        **{column: getattr(total, column)[0].tolist() for column in columns},
        server_held_mbit_s=float(total.server_held_mbit_s[0]),
        energy_j=POWER_W * slots / 10,
        simulated=simulated,
    )


def relay_records():
    """Two users and two servers: one plan on the way, then three in service."""
    yield header(mission="relay", policy="mine.py:policy")
    for second, slot in enumerate([None, 0, 10, 20]):
        yield vehicle(START_S + second)
        yield records.Plan(
            time_s=START_S + second,
            slot=slot,
            user_names=["a", "b"],
            server_names=["north", "south"],
            users=[[100.0, 100.0, 0.5], [300.0, 120.0, 0.25]],
            servers=[[200.0, 380.0, 4.0], [200.0, 20.0, 8.0]],
            position_m=[210.0, 150.0, 60.0],
            matching=[1, 0],
            delays_s=[9.0, 9.0] if slot is None else [0.1 * second, 0.3 * second],
        )
    yield ending(START_S + 4)


def simulated_relay_records(seconds):
    """The fleet's own relay, whose users' delays grow by 0.1 s each second."""
    yield header(load_scenario("relay"), policy="nearest")
    yield vehicle(START_S, z_m=0.0)
    plan = list(relay_records())[-2]
    for second in range(seconds + 1):
        time_s, slots = START_S + CLIMB_S + second, 10 * second
        yield vehicle(time_s)
        yield setpoint(time_s)
        yield replace(plan, time_s=time_s, slot=slots, delays_s=[0.1 * (second + 1)] * 2)
        sums = {key: [0.0] for key in ("offered_mbit", "dropped_mbit", "sent_mbit", "held_mbit_s")}
        sums |= {"server_held_mbit_s": 0.0, "energy_j": POWER_W * second}
        yield records.Totals(time_s=time_s, slots=slots, names=["a"], **sums, simulated=True)
        yield records.FleetState(
            time_s=time_s, seed=0, slots=slots, names=["a"], backlog_mbit=[0.5], metrics={}
        )
    yield vehicle(time_s + 4, z_m=0.0)
    yield ending(time_s + 4)
