"""What a policy sees of a simulated state, slot after slot."""

from sim_bridge.missions.serve import dynamics
from sim_bridge.missions.serve.links import survey, survey_slots
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.serve.settings import policy_settings
from sim_bridge.physics.arrays import Array, through_numpy
from uav_agent.policy.observation import Sight, Survey


class Surveyor:
    """Keeps a survey until the next is due. With `surveys` false it makes none."""

    def __init__(self, scenario: ServeScenario, surveys: bool) -> None:
        self._scenario, self._surveys = scenario, surveys
        self._settings = policy_settings(scenario)
        self._every = survey_slots(scenario.slot_s)
        self._survey: Survey | None = None
        self._made_in = 0

    def forget(self) -> None:
        self._survey = None

    def sight(self, state: dynamics.State, roofs_m: Array, slot: int) -> Sight:
        seen = dynamics.sight(state)._replace(settings=self._settings)
        if not self._surveys:
            return seen
        if self._survey is None or not 0 <= slot - self._made_in < self._every:
            places = seen.position_m, seen.users_m, roofs_m, state.rate_share
            arrays = through_numpy(lambda *known: survey(self._scenario, *known)[:3], *places)
            self._survey, self._made_in = Survey(*arrays), slot
        age_s = (slot - self._made_in) * self._scenario.slot_s
        return seen._replace(survey=self._survey._replace(age_s=age_s))
