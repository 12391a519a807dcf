"""The state machine over a site with buildings, where the policy chooses the height."""

import numpy as np
import pytest

from sim_bridge.physics.airframe import Drone, VelocityLoop
from tests.uav_agent.flight.sites import ELL
from tests.uav_agent.flight.vehicles import PARKED
from uav_agent.flight import authority, state_machine
from uav_agent.flight.airspace import airspace_of
from uav_agent.flight.battery import ReturnProfile
from uav_agent.flight.state import FlightConfig, FlightState, Guidance, Inputs, Phase
from uav_agent.site import Vector

CONFIG = FlightConfig(ELL, "takeoff", 1.0, ReturnProfile())
AIRBORNE = PARKED._replace(
    time_s=0.0,
    position=ELL.start_m,
    home=ELL.start_m._replace(z=0),
    mode="offboard",
    intended_mode="offboard",
    armed=True,
    landed=False,
)


def at(x, y, z, vx=0.0, **changes):
    return AIRBORNE._replace(position=Vector(x, y, z), velocity=Vector(vx, 0, 0), **changes)


def test_the_height_follows_the_simulators_though_the_autopilot_drifts():
    airframe, airspace = VelocityLoop(), airspace_of(ELL)
    rates_m_s = np.repeat([1e6, 0, -1, 0, -1e6, 2, 0], [100, 50, 50, 600, 150, 30, 600])
    state, real, simulated = FlightState(Phase.SERVING), *[Drone(30.0, 0.0, 0, 0)] * 2
    track_m = []
    for tick, rate_m_s in enumerate(rates_m_s):
        vehicle = AIRBORNE._replace(
            time_s=tick / 10,
            position=ELL.start_m._replace(z=real.position_m),
            velocity=Vector(0, 0, real.velocity_m_s),
        )
        guidance = Guidance(ELL.start_m, (0, 0), climb_m_s=rate_m_s)
        state, target, _ = state_machine.step(state, Inputs(vehicle, guidance, 0.0), CONFIG)
        real = airframe.climb(real, target.velocity.z + target.z_m - real.position_m + 0.06, 0.1)
        allowed_m_s = airspace.limit_climb(rate_m_s, simulated.position_m)
        simulated = airframe.climb(simulated, allowed_m_s, 0.1)
        track_m.append((real.position_m, simulated.position_m))
    real_m, simulated_m = np.transpose(track_m)
    assert abs(real_m - simulated_m).max() < 0.8
    assert np.ptp(real_m[-500:]) < 0.01
    assert (real_m.min(), real_m.max()) == pytest.approx((20.5, 39.5), abs=0.45)


def test_the_climb_holds_its_place_against_the_wind():
    state = FlightState(Phase.CLIMBING, start=ELL.start_m._replace(z=0))
    step = state_machine.step(state, Inputs(at(61, 60, 8), Guidance(ELL.start_m), 0.0), CONFIG)
    assert step.target.velocity.x < -1


@pytest.mark.parametrize(
    ("vehicle", "refused"),
    [(at(60, 60, 30), False), (at(85, 60, 30), True), (at(55, 60, 30, vx=8), True)],
    ids=["in the open", "over a roof", "heading for one"],
)
def test_land_is_refused_where_it_would_come_down_on_a_building(vehicle, refused):
    state = FlightState(Phase.SERVING)
    assert bool(authority.refusal("land", state, vehicle, CONFIG)) == refused
    assert authority.refusal("return", state, vehicle, CONFIG) is None


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ((60, 60, 3), None),
        ((85, 60, 20), None),
        ((72, 60, 8), "a building is within 5 m"),
        ((250, 60, 30), "the way home is not clear"),  # behind the zone
        ((150, 60, 30, 8), "the way home is not clear"),  # too fast to stop before it
    ],
)
def test_a_handover_needs_a_clear_climb_and_a_clear_way_home(place, cause):
    obstacle = authority.handover_obstacle(at(*place, mode="hold", intended_mode="hold"), ELL)
    assert cause in obstacle if cause else obstacle is None
