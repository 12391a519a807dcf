"""From what the user typed to a policy: a baseline, a model, or their own code."""

import inspect
import pkgutil
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import trained_models
from sim_bridge.missions import find_mission, missions
from sim_bridge.missions.scenario import Scenario
from sim_bridge.scenario import scenario_from_dict
from sim_bridge.scenario.layers import is_own
from uav_agent.errors import InputError, RunError, command, unknown
from uav_agent.policy.contract import Checked, Contract, Floats
from uav_agent.system.plugins import load_plugin

SHIPPED = Path(trained_models.__file__).parent


class LoadedPolicy(NamedTuple):
    name: str  # as typed
    policy: Any  # a `Policy` or a `RelayPolicy`, as the scenario's mission asks
    sha256: str | None  # of a model's file


def load_policy(name: str | None, scenario: Scenario) -> LoadedPolicy:
    """The policy `name`, or the scenario's own. A model must pass its self-test, and fit."""
    name = scenario.default_policy if name is None else name
    mission = find_mission(scenario.mission)
    baselines = mission.baselines
    if name.lower() in baselines:
        return LoadedPolicy(name, pkgutil.resolve_name(baselines[name.lower()])(scenario), None)
    if is_own(name):
        return LoadedPolicy(name, as_policy(name, load_plugin(name), scenario), None)

    from uav_agent.policy.model import load_model  # onnxruntime is slow to import

    model = load_model(model_path(name, scenario), mission.contract)
    model.check_fit(scenario.slot_s, scenario.users.count)
    return LoadedPolicy(name, model, model.sha256)


def training_warning(name: str, policy: Any, scenario: Scenario) -> str | None:
    """What to say of a model that is used outside what it was trained for."""
    if not (info := getattr(policy, "info", None)) or not hasattr(info, "ranges"):
        return None
    try:
        trained = info.ranges or scenario_from_dict(info.scenario)
    except InputError:  # it was trained with a user's own part, which a model never runs
        return None
    if not (found := find_mission(scenario.mission).outside_training(scenario, trained)):
        return None
    return (
        f"{name} is outside what it was trained for: {'; '.join(found)}. "
        f"Compare it with the rules, or make a model for this scenario with {command('train')}"
    )


def model_path(name: str, scenario: Scenario) -> Path:
    shipped = {path.stem: path for path in SHIPPED.glob("*.onnx")}
    path = shipped.get(name.lower(), Path(name).expanduser())
    if (path / "checkpoint.pt").exists():
        raise InputError(f"{name} is a training run; make a model of it with {command('export')}")
    if path.suffix == ".py":
        raise InputError(f"say which policy in {name} to use, as {name}:NAME")
    if name.lower() in trained_models.RETIRED and not path.exists():
        raise InputError(f"this release no longer ships {trained_models.retired(name.lower())}")
    if path.is_file() or path.suffix or "/" in name:
        return path
    if any(name.lower() in mission.baselines for mission in missions().values()):
        raise InputError(f"{name} is not a policy for a {scenario.mission} mission")
    raise unknown("policy", name, [*find_mission(scenario.mission).baselines, *shipped])


class CheckedPolicy(Checked):
    """A policy in the simulator, whose answers pass the same check as in flight."""

    def __init__(self, name: str, policy: Any, contract: Contract) -> None:
        super().__init__(policy, contract)
        self._name = name

    def __call__(self, *inputs: Floats) -> Any:
        with failing_as(self._name):
            return super().__call__(*inputs)


@contextmanager
def failing_as(name: str) -> Iterator[None]:
    """A user's policy may raise anything. This names it, and keeps the cause."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise RunError(f"{name} failed: {type(error).__name__}: {error}") from error


class _Function:
    """A plain function as a policy, with one number of memory for each user."""

    memory_size = 1

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.columns = function, getattr(function, "columns", None)

    def __call__(self, *inputs: Any) -> Any:
        return self._function(*inputs)


def as_policy(name: str, made: Any, scenario: Scenario) -> Any:
    """`made` is a policy, or a class or function that makes one from the scenario."""
    policy = _made_policy(name, made, scenario)
    try:
        find_mission(scenario.mission).contract.given(getattr(policy, "columns", None))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return policy


def _made_policy(name: str, made: Any, scenario: Scenario) -> Any:
    if hasattr(made, "memory_size") and callable(made) and not inspect.isclass(made):
        return made
    try:
        parameters = len(inspect.signature(made, annotation_format=Format.STRING).parameters)
        if inspect.isclass(made) or parameters == 1:
            made = made(scenario) if parameters else made()
    except Exception as error:
        raise InputError(f"{name}: {type(error).__name__}: {error}") from error
    if not callable(made):
        raise InputError(f"{name} must be a policy, or make one from the scenario")
    return made if hasattr(made, "memory_size") else _Function(made)
