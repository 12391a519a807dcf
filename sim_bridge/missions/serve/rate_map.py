"""The link rates that a flying policy is given, from the agent's own copy of the site."""

import numpy as np
from msgspec.structs import replace

from sim_bridge.missions.buildings import episode_roofs_m
from sim_bridge.missions.serve.links import expected_rates, survey, survey_slots
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.serve.settings import policy_settings
from sim_bridge.physics.arrays import Array
from sim_bridge.physics.draws import Draws
from uav_agent.records import LoggedSurvey, Observation


class RateMap:
    """`seed` says which generated town the flight is in: that of its episode 0."""

    def __init__(self, scenario: ServeScenario, seed: int) -> None:
        self._scenario, self._settings = scenario, policy_settings(scenario)
        self._roofs_m = episode_roofs_m(scenario, Draws.for_episodes(seed, [0]))
        self._surveyed: Observation | None = None
        self._survey(np.array([[scenario.site.start_m]]), np.zeros((1, 1, 2)), None)  # compiles it

    def with_rates(
        self, observation: Observation, rate_shares: list[float]
    ) -> tuple[Observation, list[float]]:
        """The observation with its rates and any survey that is due, and the uncorrected rates."""
        scenario, last = self._scenario, self._surveyed
        z_m = scenario.site.altitude_m if observation.z_m is None else observation.z_m
        drones_m = np.array([[[*observation.uav[:2], z_m]]])
        users_m, shares = np.array([observation.users])[..., :2], np.array([rate_shares])
        modelled = expected_rates(scenario, drones_m, users_m, self._roofs_m)[0, 0]
        rates_mbit_s = (modelled * shares[0]).round(6).tolist()
        observation = replace(observation, z_m=z_m, rates_mbit_s=rates_mbit_s)
        every = survey_slots(scenario.slot_s)
        if not last or observation.slot - last.slot >= every or observation.names != last.names:
            made = self._survey(drones_m, users_m, shares)
            self._surveyed = observation = replace(observation, survey=made)
        return observation, modelled.tolist()

    def _survey(self, drones_m: Array, users_m: Array, shares: Array) -> LoggedSurvey:
        made = survey(self._scenario, drones_m, users_m, self._roofs_m, shares)
        points = np.column_stack([made.points_m[0, 0], made.open[0, 0]]).astype(np.float64)
        rates_mbit_s = made.rate_mbit_s[0, 0].astype(np.float64)
        return LoggedSurvey(
            points.round(3).tolist(), rates_mbit_s.round(4).tolist(), self._settings
        )
