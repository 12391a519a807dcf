"""What the simulator says of a flight whose devices were all simulated."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ground_station.flight import Flight
from sim_bridge.missions import find_mission
from sim_bridge.missions.scenario import Scenario
from sim_bridge.policies import SHIPPED, CheckedPolicy, load_policy
from sim_bridge.scenario import scenario_from_dict
from sim_bridge.scenario.layers import is_own
from trained_models import RETIRED, retired
from uav_agent.errors import InputError
from uav_agent.records import Header, Prediction


def predict(flight: Flight, scenario: Scenario, policy: Any) -> Prediction | None:
    """The same policy, seed and slots, simulated. None with real devices or with no service."""
    fleet = flight.history.fleet
    if not (flight.simulated and fleet and flight.slots):
        return None
    checked = CheckedPolicy(flight.header.policy, policy, flight.mission.contract)
    prediction = flight.mission.predict(scenario, checked, fleet.seed, flight.slots)
    start_s, _ = flight.history.service_s or (0.0, 0.0)
    return replace(prediction, time_s=start_s, slots=flight.slots)


def predict_from_log(flight: Flight) -> Prediction | None:
    """The log's own prediction of the flight's span, or one that needs only this package's code."""
    logged = flight.history.prediction
    if flight.predicted or not flight.simulated or not (name := policy_that_flew(flight.header)):
        return logged
    try:
        scenario = scenario_from_dict(flight.header.scenario)
        return predict(flight, scenario, load_policy(name, scenario).policy)
    except InputError:  # it needs a user's own part, or tracks that are not here
        return logged


def policy_that_flew(header: Header) -> str | None:
    """A baseline's name, or a model here that has the logged hash. Never a user's code."""
    if header.model_sha256 is None:
        return (
            header.policy
            if header.policy.lower() in find_mission(header.mission).baselines
            else None
        )
    models = list(SHIPPED.glob("*.onnx"))
    if header.policy.endswith(".onnx") and not is_own(header.policy):
        models.append(Path(header.policy))
    return next((str(path) for path in models if _sha256(path) == header.model_sha256), None)


def missing_policy(header: Header) -> str:
    """Names a policy that `policy_that_flew` did not find, well enough to look for it."""
    if (sha256 := header.model_sha256) is None:
        return header.policy
    shipped = (retired(name) for name, (its, _) in RETIRED.items() if its == sha256)
    return f"the model {next(shipped, header.policy)} (SHA-256 {sha256})"


def _sha256(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None
