"""The scenario of a serving mission."""

from msgspec.structs import replace

from sim_bridge.missions.scenario import Scenario
from sim_bridge.missions.serve.objective import Waiting
from sim_bridge.physics.airframe import Airframe
from sim_bridge.physics.demand import Bursty, Demand
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.objective import Objective
from sim_bridge.physics.queues import Computing
from uav_agent.flight.airspace import Airspace, airspace_of


class ServeScenario(Scenario, frozen=True):
    """The drone carries the server, and picks a velocity and one user in every slot."""

    mission = "serve"

    demand: Demand = Bursty()
    computing: Computing = Computing()
    objective: Objective = Waiting()

    @property
    def has_random_channel(self) -> bool:
        return self.channel.randomness(self.world, Draws.for_training(0, 1)) is not None

    @property
    def runs_on_battery(self) -> bool:
        """The paper's aircraft do not."""
        return self.power.hovers and not self.airframe.idealised

    @property
    def airspace(self) -> Airspace:
        return airspace_of(self.site, self.slot_s)

    @property
    def limited_airframe(self) -> Airframe:
        """The airframe, held to the site's greatest speed as it would be in flight."""
        airframe, allowed_m_s = self.airframe, self.site.max_speed_m_s
        if airframe.idealised or airframe.max_speed_m_s <= allowed_m_s:
            return airframe
        return replace(airframe, max_speed_m_s=allowed_m_s)
