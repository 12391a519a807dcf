"""The gradient trainer's short cuts, and starting from a model."""

from itertools import islice

import numpy as np
import pytest
import torch

import uavmec
from sim_bridge.learning.algorithms.gradient.held_flight import fly_held
from sim_bridge.learning.export import TorchPolicy, trained_policy
from sim_bridge.learning.networks.place_network import PlaceNetwork
from sim_bridge.learning.trainer import Exportable
from sim_bridge.missions.serve import dynamics
from sim_bridge.missions.serve.episodes import example_inputs
from sim_bridge.missions.trace import trace
from sim_bridge.physics.arrays import map_arrays
from sim_bridge.physics.draws import Draws
from sim_bridge.policies import load_policy, training_warning
from sim_bridge.scenario import load_scenario
from uav_agent.errors import InputError

TOWN = load_scenario("town", ["site.altitude_m=80", "duration_s=4"])


def test_held_flight_has_the_simulators_path_and_below_its_limits_its_gradient():
    first, *slots = (
        map_arrays(torch.from_numpy, slot)
        for slot in islice(trace(TOWN, Draws.for_training(0, 2)), 11)
    )

    def by_autograd(drones, command, held):
        asked = dynamics.within_airframe(TOWN, command)
        for slot in held:
            before, (drones, allowed) = drones, dynamics.fly(TOWN, drones, asked, slot.chance)
            energy_j = dynamics.flight_energy_j(TOWN, drones, before)
            yield dynamics.FlightStep(drones, asked, allowed, energy_j)

    def run(fly):
        commands = torch.tensor([[[[3.0, -1, 1]], [[0.5, 2, -1]]], [[[1, 1, 2]], [[-2, 0, 1]]]])
        drones, loss = dynamics.start(TOWN, first).drones, 0
        for command, held in zip(commands.requires_grad_(), (slots[:5], slots[5:]), strict=True):
            for drones, *_, energy_j in fly(drones, command, tuple(held)):  # noqa: B020
                loss = loss + energy_j.sum() + drones.position_m.sum()
        return loss.item(), torch.autograd.grad(loss, commands)[0].numpy()

    (exact, gradient), (held, quick) = run(by_autograd), run(lambda *given: fly_held(TOWN, *given))
    assert held == pytest.approx(exact, rel=1e-6)
    assert quick == pytest.approx(gradient, rel=1e-3, abs=1e-3)


def test_the_place_network_ignores_the_order_of_users_and_takes_any_number_of_drones():
    torch.manual_seed(0)
    policy = TorchPolicy(Exportable(PlaceNetwork(), PlaceNetwork.memory_size))
    drones, users, links, points, rates, settings, memory = example_inputs(TOWN, policy)[-1]
    velocity, scores, _ = policy(drones, users, links, points, rates, settings, memory)
    order = np.random.default_rng(0).permutation(8)
    mixed = drones, users[:, order], links[:, :, order], points, rates[..., order, :]
    twice = [array if array is mixed[1] else array.repeat(2, axis=1) for array in mixed]
    both, their_scores, _ = policy(*twice, settings, memory[:, order])
    assert both == pytest.approx(velocity.repeat(2, axis=1), abs=2e-3)
    assert their_scores[:, 1:] == pytest.approx(scores[..., order], abs=1e-3)


def test_a_run_from_general_begins_as_general_and_says_how_it_compares(tmp_path):
    tune = {"learning_rate": 1e-6, "batch_users": 16}
    run = uavmec.train(TOWN, tmp_path / "run", steps=1, from_="general", tune=tune)
    compared = run.to_dict()["comparison"]
    assert list(compared["policies"]) == ["trained", "general", compared["best_rule"]]
    assert compared["policies"]["general"]["trained_over_it"] == pytest.approx(1, abs=2e-3)
    assert "the best rule" in str(run)

    model = uavmec.export(run, tmp_path / "mine.onnx")
    assert b"place_network" not in model.out.read_bytes()
    again = uavmec.train(TOWN, tmp_path / "again", steps=1, from_=model, tune=tune, compare=False)
    first, second = (next(trained_policy(each.out).module.parameters()) for each in (run, again))
    assert torch.allclose(first, second, atol=1e-4)
    mine, field = load_policy(str(model.out), TOWN).policy, load_scenario("field")
    assert training_warning("mine", mine, TOWN) is None
    assert "least height is 30 m, and was 50 m in training" in training_warning("mine", mine, field)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"from_": "field"}, "holds no weights to start from"),
        ({"from_": "lookout"}, "is a rule"),
        ({"from_": "general", "algo": "ppo"}, "ppo cannot start from it"),
        ({"from_": "general", "tune": {"width": 8}}, "has width = 48"),
    ],
)
def test_what_cannot_be_started_from_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        uavmec.train(TOWN, tmp_path / "run", steps=1, **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("tune", [{"sites": 1, "lanes": 6}, {"network": "set"}])
def test_random_sites_and_the_set_network_train(tmp_path, tune):
    run = uavmec.train(TOWN, tmp_path, steps=1, tune={"batch_users": 32, **tune}, compare=False)
    assert 0 < run.curves[0]["gradient_norm"] < np.inf


@pytest.mark.parametrize(
    ("model", "change", "words"),
    [
        ("field", "users.count=12", None),
        ("field", "site.altitude_m=90", "height is 90 m, and was 30 m"),
        ("field", "channel.bandwidth_mhz=20", "rate at 100 m"),
        ("general", "channel.bandwidth_mhz=20", None),
        ("general", "site.altitude_m=90", None),
        ("general", "users.count=200", "number of users is 200"),
    ],
)
def test_a_model_outside_its_training_says_so(model, change, words):
    scenario = load_scenario("field", [change])
    warning = training_warning(model, load_policy(model, scenario).policy, scenario)
    assert words in warning if words else warning is None
