"""The scenario of a serving mission."""

from sim_bridge.missions.scenario import Scenario
from sim_bridge.missions.serve.objective import Waiting
from sim_bridge.physics.demand import Bursty, Demand
from sim_bridge.physics.objective import Objective
from sim_bridge.physics.queues import Computing


class ServeScenario(Scenario, frozen=True):
    """The drone carries the server, and picks a velocity and one user in every slot."""

    mission = "serve"

    demand: Demand = Bursty()
    computing: Computing = Computing()
    objective: Objective = Waiting()
