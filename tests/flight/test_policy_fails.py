"""A policy that fails, or that would leave the site."""

import math

import msgspec
import onnx
import pytest

from tests.flight.observer import OFFBOARD, RETURN
from uav_agent.policy.model import METADATA_KEY, ModelInfo, Probe
from uav_agent.records import Decision

# It counts the slots in its memory, flies east, and never ends its thirtieth.
HANGING_MODEL = """
<ir_version: 8, opset_import: ["" : 18]>
hanging (float[1, 5] uav, float[1, K, 4] users, float[1, K, 1] memory)
    => (float[1, 2] velocity, float[1, K] scores, float[1, K, 1] next_memory)
    <float one = {1}, float last = {29}, int64[1] axis = {2}, float[1, 2] east = {2, 0}>
{
    next_memory = Add(memory, one)
    scores = Squeeze(next_memory, axis)
    count = ReduceMax<keepdims = 0>(next_memory)
    hangs = Greater(count, last)
    velocity = Loop<body = forever (int64 turn, bool on, float[1, 2] v) => (bool o, float[1, 2] w) {
        o = Identity(on)
        w = Identity(v)
    }>("", hangs, east)
}
"""


def commanded_m_s(rig):
    setpoint = rig.tap.setpoints()[-1]
    return math.hypot(setpoint.vx, setpoint.vy)


@pytest.mark.parametrize("fault", ["nan", "shape", "exception", "overrun"])
def test_a_fault_holds_and_returns_if_it_persists(rig, fault):
    drone = rig.serve(speed=1 if fault == "overrun" else 2)
    start_s = drone.time_s
    for _ in "a short fault", "a lasting one":
        rig.steer("2 0")
        drone.until(lambda: commanded_m_s(rig) > 1, "flying on", 5)
        rig.steer(fault)
        held_s = drone.until(lambda: commanded_m_s(rig) == 0, "holding", 2)
        assert drone.mode == OFFBOARD
    drone.until_mode(RETURN)
    assert drone.intended == RETURN  # so the ticks went on until the agent chose to leave
    assert {(m.vx, m.vy) for m in rig.tap.setpoints(held_s + 0.1)} == {(0, 0)}
    assert all(math.isfinite(m.vx + m.vy + m.vz + m.z) for m in rig.tap.setpoints())
    assert drone.modes_since(start_s) == [OFFBOARD, RETURN]


def test_a_model_that_hangs_holds_and_returns(rig):
    model = onnx.parser.parse_model(HANGING_MODEL)
    probe = Probe([[[0] * 5], [[[0] * 4]], [[[0]]]], [[[2, 0]], [[1]], [[[1]]]])
    about = {"software": "", "scenario": {}, "command": "", "seed": None, "users": None}
    info = ModelInfo(mission="serve", slot_s=0.1, self_test=[probe], **about)
    onnx.helper.set_model_props(model, {METADATA_KEY: msgspec.json.encode(info).decode()})
    rig.policy = rig.folder / "hanging.onnx"
    onnx.save(model, rig.policy)
    drone = rig.serve()
    drone.until(lambda: commanded_m_s(rig) > 1, "flying on", 5)
    held_s = drone.until(lambda: commanded_m_s(rig) == 0, "holding", 5)
    drone.until_mode(RETURN)
    assert drone.intended == RETURN
    assert {(m.vx, m.vy) for m in rig.tap.setpoints(held_s + 0.1)} == {(0, 0)}
    assert len(rig.logged(Decision)) == 29


@pytest.mark.parametrize(
    "pushes",
    [[(1, 0), (-1, 0)], [(0, 1), (0, -1)], [(-1, 1)]],
    ids=["east and west", "north and south", "a corner"],
)
def test_pushing_at_the_edge_stays_within_the_margin(rig, pushes):
    rig.change_site(size_m=80, margin_m=10)
    limit_m = rig.site.size_m / 2 + rig.site.margin_m
    drone = rig.serve()
    start_s = drone.time_s
    for east, north in pushes:
        rig.steer(f"{east * 1e6} {north * 1e6}")

        def outwards_m(east=east, north=north):
            x, y, _ = drone.place()
            return (x * east + y * north) / (east**2 + north**2)

        drone.until(lambda: outwards_m() > limit_m - 12, "reaching the edge", 30)
        drone.until(lambda: drone.speed_m_s < 0.7 or outwards_m() > limit_m, "stopping", 15)
        assert outwards_m() < limit_m
    track = drone.track_since(start_s)
    assert max(max(abs(x), abs(y)) for x, y, _ in track) < limit_m
    assert max(math.hypot(m.vx, m.vy) for m in rig.tap.setpoints()) == pytest.approx(10, abs=0.01)
    assert drone.modes_since(start_s) == [OFFBOARD]
