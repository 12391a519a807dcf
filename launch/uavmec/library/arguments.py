"""The forms that the library's arguments may take, each read in one place."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uav_agent.errors import InputError, option
from uavmec.console import say

if TYPE_CHECKING:
    from sim_bridge.missions.scenario import Scenario

MAX_SEED = 2**32 - 1
AUTOPILOT_URL = "udpin://127.0.0.1:14540"  # PX4 SITL's onboard link

type PathLike = str | os.PathLike[str]
type ScenarioLike = PathLike | Scenario  # a preset's name, a file, or a loaded value
type PolicyLike = PathLike | Callable[..., Any]  # as `--policy` takes it, or the thing itself
type Pairs = Mapping[str, Any] | Iterable[str] | None  # {key: value}, or "KEY=VALUE" texts


def load_scenario(scenario: ScenarioLike, overrides: Pairs = None) -> "Scenario":
    """A preset, a TOML file or a loaded scenario, with some of its keys changed."""
    import sim_bridge.scenario as reading
    from sim_bridge.missions.scenario import Scenario

    changes = pairs("overrides", overrides)
    if isinstance(scenario, Scenario):
        return reading.with_overrides(scenario, changes)
    return reading.load_scenario(text("scenario", scenario), changes)


def note_unused_keys(scenarios: Iterable["Scenario"], **use: bool) -> None:
    """Tell the user of the keys that they changed in vain. `use` makes a `Use`."""
    from sim_bridge.missions.unused import Use
    from sim_bridge.scenario.unused_keys import notes, unused_keys

    scenarios = list(scenarios)
    if any(each.has_buildings and not each.channel.sees_buildings for each in scenarios):
        say("note: buildings block no link here: this channel knows only distance and height")
    reasons = {k: why for each in scenarios for k, why in unused_keys(each, Use(**use)).items()}
    for note in notes(reasons):
        say(f"note: {note}")


def load_policy(policy: PolicyLike | None, scenario: "Scenario") -> tuple[str, Any]:
    """The policy's name, and the policy. None is the scenario's own."""
    from sim_bridge import policies

    if callable(policy):
        name = getattr(policy, "__name__", type(policy).__name__)
        return name, policies.as_policy(name, policy, scenario)
    name, loaded, _ = policies.load_policy(policy_name(policy), scenario)
    if warning := policies.training_warning(name, loaded, scenario):
        say(f"warning: {warning}")
    return name, loaded


def policy_name(policy: object) -> str | None:
    """For a policy that another process must load."""
    if callable(policy):
        raise InputError(
            f"{option('policy')} runs in a process of its own here; put it in a file, "
            "and give it as file.py:name"
        )
    return None if policy is None else text("policy", policy)


def text(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{option(name)} must be a name or a path, not {value!r:.60}")
    return str(os.fspath(value))


def path(name: str, value: object) -> Path:
    return Path(text(name, value)).expanduser()


def optional_path(name: str, value: object) -> Path | None:
    return None if value is None else path(name, value)


def paths(name: str, given: Iterable[PathLike | Iterable[PathLike]]) -> list[Path]:
    """From arguments that are each one path or a list of them."""
    if not (found := [path(name, item) for items in given for item in several(items)]):
        raise InputError(f"{name} is empty; give at least one file")
    return found


def several(given: Any) -> list[Any]:
    """For an option that repeats: none, one or many."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def pairs(name: str, given: Pairs) -> list[str]:
    """As `KEY=VALUE` texts."""
    if isinstance(given, Mapping):
        return [f"{key}={spelled(value)}" for key, value in given.items()]
    return [text(name, item) for item in several(given)]


def spelled(value: object) -> str:
    """A value as it is typed after `KEY=`."""
    if isinstance(value, str | os.PathLike):
        return json.dumps(os.fspath(value), ensure_ascii=False)  # so that "12" stays text
    if isinstance(value, Mapping):
        return "{" + ", ".join(pairs("overrides", value)) + "}"
    return str(value).lower() if str(value) in ("True", "False") else str(value)


def whole(name: str, value: object, least: int, most: int) -> int:
    if isinstance(value, Real) and least <= float(value) <= most and float(value).is_integer():
        return int(value) if isinstance(value, Integral) else int(float(value))
    raise InputError(
        f"{option(name)} must be a whole number from {least:,} to {most:,}, not {value!r:.60}"
    )


def optional_whole(name: str, value: object, least: int, most: int) -> int | None:
    return None if value is None else whole(name, value, least, most)


def positive(name: str, value: object, most: float) -> float:
    if isinstance(value, Real) and 0 < float(value) <= most:
        return float(value)
    raise InputError(f"{option(name)} must be above 0 and at most {most:,.0f}, not {value!r:.60}")


def budget(seconds: object, steps: object) -> tuple[float | None, int | None]:
    """Of a training run."""
    if seconds is not None and steps is not None:
        raise InputError(f"give {option('seconds')} or {option('steps')}, not both")
    return (
        None if seconds is None else positive("seconds", seconds, 1e7),
        optional_whole("steps", steps, 1, 10**15),
    )
