"""One job: train a policy, or take a baseline, and put it through its trials."""

from itertools import islice
from pathlib import Path

import msgspec

from sim_bridge.missions.serve.contract import Policy
from sim_bridge.missions.serve.episodes import play, simulate
from sim_bridge.missions.serve.metrics import estimates
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.trace import trace
from sim_bridge.physics.draws import Draws
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario

TRIAL_SEED = 2025

Settings = tuple[str, ...]  # each KEY=VALUE
Samples = dict[str, list[float]]  # each metric's linearised values: one for each episode


class TrialJob(msgspec.Struct, frozen=True):
    method: str  # an algorithm if it has steps, or else a baseline
    overrides: Settings
    trials: dict[str, Settings]  # further overrides, by name
    episodes: int
    steps: int = 0
    tune: Settings = ()
    seed: int = 0
    device: str = "cpu"


class Trajectory(msgspec.Struct, frozen=True):
    """Episode 0, slot by slot."""

    drone_m: list[tuple[float, float]]
    velocity_m_s: list[tuple[float, float]]
    users_m: list[list[tuple[float, float]]]  # at its start and its end


class TrialResult(msgspec.Struct, frozen=True):
    trials: dict[str, Samples]
    track: Trajectory
    untrained: Samples = {}
    curve: list[tuple[int, float]] = []  # steps, and the cost of an episode


def scenario(*overrides: str) -> ServeScenario:
    loaded = load_scenario("ppo-dc", overrides)
    assert isinstance(loaded, ServeScenario)
    return loaded


def run(job: TrialJob, folder: Path) -> TrialResult:
    home = scenario(*job.overrides)
    if not job.steps:
        return _try(job, load_policy(job.method, home).policy)

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    from sim_bridge.learning.checkpoint import FILE_NAME
    from sim_bridge.learning.export import TorchPolicy, trained_policy
    from sim_bridge.learning.run import train

    train(
        home,
        folder,
        algo=job.method,
        tune=job.tune,
        steps=job.steps,
        seed=job.seed,
        device=job.device,
        resume=(folder / FILE_NAME).exists(),
        command="uavmec reproduce ppo-dc",
    )
    curves = EventAccumulator(str(folder), {"scalars": 0}, purge_orphaned_data=False).Reload()
    events = curves.Scalars("train/cost")  # a resumed run repeats a few steps; the last counts
    curve = {event.step: event.value * home.duration_s for event in events}
    trained, untrained = (TorchPolicy(trained_policy(folder, before)) for before in (False, True))
    return msgspec.structs.replace(
        _try(job, trained),
        untrained=_samples(home, untrained, job.episodes),
        curve=sorted(curve.items()),
    )


def _try(job: TrialJob, policy: Policy) -> TrialResult:
    trials = {
        name: _samples(scenario(*job.overrides, *overrides), policy, job.episodes)
        for name, overrides in job.trials.items()
    }
    home = scenario(*job.overrides)
    played = play(home, policy, trace(home, Draws.for_episodes(TRIAL_SEED, [0])))
    states = [slot.state for slot in islice(played, home.slots)]
    position_m = [state.drones.position_m[0, 0, :2].tolist() for state in states]
    velocity_m_s = [state.drones.velocity_m_s[0, 0, :2].tolist() for state in states]
    users_m = [state.users_m[0].tolist() for state in (states[0], states[-1])]
    return TrialResult(trials, Trajectory(position_m, velocity_m_s, users_m))


def _samples(where: ServeScenario, policy: Policy, episodes: int) -> Samples:
    total = simulate(where, policy, TRIAL_SEED, range(episodes))
    return {name: figure.linearised.tolist() for name, figure in estimates(where, total).items()}
