"""A policy with named inputs, for a caller that has only the simple form's three arrays."""

import numpy as np

from sim_bridge.missions.serve.contract import Answer, Policy, ask, wants_survey
from sim_bridge.missions.serve.links import expected_rates, survey
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.serve.settings import policy_settings
from uav_agent.errors import InputError
from uav_agent.policy.contract import Floats
from uav_agent.policy.observation import Sight


class SimpleForm:
    """Such as a rule that acts in a Gymnasium environment. The drone is at the site's altitude."""

    def __init__(self, scenario: ServeScenario, policy: Policy) -> None:
        if scenario.has_buildings:
            raise InputError("three arrays do not say which links the buildings block")
        self._scenario, self._policy, self.memory_size = scenario, policy, policy.memory_size
        self._settings = policy_settings(scenario)

    def __call__(self, uav: Floats, users: Floats, memory: Floats) -> Answer:
        scenario, users_m = self._scenario, users[..., :2]
        place_m = np.insert(uav[:, None, :2], 2, scenario.site.altitude_m, axis=-1)
        sight = Sight(
            place_m,
            np.insert(uav[:, None, 2:4], 2, 0, axis=-1),
            uav[:, 4:],
            np.ones_like(uav[:, 4:]),
            users_m,
            users[..., 2],
            users[..., 3],
            expected_rates(scenario, place_m, users_m, None),
            survey(scenario, place_m, users_m, None, None) if wants_survey(self._policy) else None,
            self._settings,
        )
        velocity_m_s, scores, memory = ask(self._policy, sight, memory)
        return velocity_m_s[:, 0, :2], scores[:, 0], memory
