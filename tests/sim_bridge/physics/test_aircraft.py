"""One description of the aircraft gives the power and the battery everywhere."""

import numpy as np
import pytest
import torch

import uavmec
from sim_bridge.missions.unused import Use
from sim_bridge.physics import battery
from sim_bridge.physics.aircraft import bridge_curve
from sim_bridge.physics.power import Power, RotaryWing
from sim_bridge.physics.quadrotor import level_flight_w
from sim_bridge.scenario import load_scenario, scenario_from_dict, scenario_to_dict, with_overrides
from sim_bridge.scenario.unused_keys import unused_keys
from tests.uav_agent.flight.vehicles import PARKED
from uav_agent.errors import InputError
from uav_agent.flight.battery import Drain, ReturnProfile, reason_to_return
from uav_agent.site import Vector

HEXA = ["quadrotor.mass_kg=6", "quadrotor.rotor_count=6", "quadrotor.rotor_radius_m=0.2"]
FIT = ["power.blade_w=150", "power.induced_w=320"]


def field(*overrides):
    return load_scenario("field", overrides)


def watts(scenario, velocity=(0, 0, 0), previous=None):
    now, before = np.array([[velocity], [previous or velocity]], float)
    return scenario.power_w(now, before, 0.1)[0]


@pytest.mark.parametrize(
    "keys", [HEXA, ["quadrotor.mass_kg=1.5"], [*HEXA, "quadrotor.payload_kg=2"]]
)
def test_a_described_aircraft_draws_what_its_rotors_do_on_the_bridge(keys):
    scenario = field(*keys)
    assert bridge_curve(scenario.power, scenario.quadrotor) is None
    for speed in 0, 3, 7, 10:
        rotors_w = level_flight_w(scenario.quadrotor, speed)
        assert watts(scenario, (speed, 0, 0)) == pytest.approx(rotors_w, rel=0.04)


def test_otherwise_the_bridge_follows_the_curve_unless_that_was_fitted_to_it():
    def followed(*keys):
        scenario = field(*keys)
        return bridge_curve(scenario.power, scenario.quadrotor)

    assert followed() == followed(*FIT, "power.from_bridge=true") == RotaryWing()
    assert followed(*HEXA, *FIT).steady_w(0) == pytest.approx(470)
    assert followed(*HEXA, *FIT, "power.from_bridge=true") is None


def test_turning_climbing_and_wind_cost_power():
    hexa, windy = field(*HEXA), field(*HEXA, "quadrotor.wind_m_s=8")
    assert watts(hexa, (5, 0, 0), (4.97, 0.5, 0)) > 1.1 * watts(hexa, (5, 0, 0))
    assert watts(hexa, (0, 0, 2)) - watts(hexa) == pytest.approx(2 * 6 * 9.807 / 0.75, rel=1e-3)
    assert watts(windy, (8, 0, 0)) == pytest.approx(watts(hexa))  # it comes from the west
    assert watts(windy, (-10, 0, 0)) == pytest.approx(watts(hexa, (18, 0, 0)))


def test_a_payload_weighs_on_a_derived_curve_and_on_a_fitted_one_alike():
    for keys in HEXA, [*HEXA, *FIT], [*FIT, "power.mass_kg=6", "quadrotor.mass_kg=6"]:
        ratio = watts(field(*keys, "quadrotor.payload_kg=3")) / watts(field(*keys))
        assert ratio == pytest.approx(1.5**1.5)
    assert watts(field(*FIT, "power.mass_kg=4", *HEXA)) == pytest.approx(470 * 1.5**1.5)
    with pytest.raises(InputError, match=r"give quadrotor\.mass_kg"):
        field(*FIT, "quadrotor.payload_kg=1")


def test_a_fit_stands_in_for_the_description_and_a_single_key_amends_it():
    fitted = field(*HEXA, *FIT)
    assert watts(fitted) == pytest.approx(470)
    assert set(unused_keys(fitted, Use())) == {key.partition("=")[0] for key in HEXA}
    amended = field(*HEXA, "power.climb_n=50")
    assert watts(amended, (0, 0, 1)) == pytest.approx(watts(field(*HEXA)) + 50)


def test_a_description_survives_storing_and_overriding_and_an_earlier_release_had_none():
    hexa = with_overrides(field(), HEXA)
    assert hexa == field(*HEXA) == scenario_from_dict(scenario_to_dict(hexa))
    assert not with_overrides(field(), ["quadrotor.wind_m_s=3"]).quadrotor.described
    stored = scenario_to_dict(hexa)
    del stored["quadrotor"]["described"]
    assert watts(scenario_from_dict(stored)) == watts(field())


def test_torch_agrees_and_has_a_gradient_at_rest():
    scenario = field(*HEXA, "quadrotor.wind_m_s=4")
    velocity = torch.tensor([[0.0, 0, 0], [4, 0, -1], [3, -7, 2]], requires_grad=True)
    power = scenario.power_w(velocity, 0.9 * velocity, 0.1)
    plain = velocity.detach().numpy()
    assert power.detach().numpy() == pytest.approx(scenario.power_w(plain, 0.9 * plain, 0.1), 1e-5)
    assert torch.autograd.grad(power.sum(), velocity)[0].isfinite().all()


def test_a_part_of_ones_own_gets_level_vectors_through_the_air():
    class Eastward(Power, frozen=True):
        def power_w(self, velocity_m_s, previous_m_s, step_s):
            return velocity_m_s @ np.array([1, 0])

    scenario = uavmec.load_scenario("field", {"quadrotor.wind_m_s": 3})
    assert watts(type(scenario)(power=Eastward(), quadrotor=scenario.quadrotor), (5, 1, 2)) == 2


def test_the_simulator_turns_home_at_the_agents_charge():
    scenario, rng = field("quadrotor.battery_wh=20"), np.random.default_rng(0)
    places, velocities = rng.uniform(10, 300, (200, 3)), rng.uniform(-7, 7, (200, 3))
    charges = rng.uniform(0.2, 1, 200)
    drain, profile = Drain(per_s=watts(scenario) / 72_000), ReturnProfile(height_m=30)
    parked = PARKED._replace(home=Vector(200, 200, 0))
    agents = [
        bool(reason_to_return(drain, vehicle, profile))
        for p, v, c in zip(places, velocities, charges, strict=True)
        for vehicle in [parked._replace(position=Vector(*p), velocity=v, battery_fraction=c)]
    ]
    assert 40 < sum(agents) < 160
    for wrap in np.asarray, torch.as_tensor:
        given = map(wrap, (places, charges, velocities))
        assert battery.must_return(scenario, *given).tolist() == agents


def test_the_endurance_is_the_time_until_it_must_return():
    scenario = field()
    lasts, start = battery.endurance(scenario), np.array(scenario.site.start_m)
    assert lasts.hover_s == pytest.approx(77 * 3600 / 168.49)
    assert (lasts.best_speed_m_s, lasts.best_w) == pytest.approx((10, 126.0), abs=0.1)
    charges = battery.charge_left(scenario, (lasts.service_s + np.array([-1, 1])) * lasts.hover_w)
    assert battery.must_return(scenario, start, charges).tolist() == [False, True]
    assert battery.endurance(field("quadrotor.battery_wh=1")).service_s == 0
