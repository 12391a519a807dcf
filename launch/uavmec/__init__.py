"""Take a learned edge-computing policy from simulation to a flying drone. See docs/library.md.

run = uavmec.train("field", out="runs/first", seconds=20)
model = uavmec.export(run, out="first.onnx")
uavmec.evaluate("field", policies=[model, "centroid"])
uavmec.report(uavmec.fly("field", policy=model, seconds=60, speed=10))
"""

from uav_agent.errors import InputError, RunError
from uav_agent.offload import BufferFull, Device, EarthPosition, SitePosition, TaskFailed
from uavmec.library.arguments import load_scenario
from uavmec.library.backups import parameters
from uavmec.library.calibrating import calibrate
from uavmec.library.checks import doctor, preflight
from uavmec.library.deploying import deploy, keys
from uavmec.library.evaluation import evaluate
from uavmec.library.experiments import reproduce, sweep
from uavmec.library.flights import read_flight, replay, report
from uavmec.library.flying import fly, order
from uavmec.library.placing import place
from uavmec.library.rollouts import rollout
from uavmec.library.showing import show
from uavmec.library.training import export, train

__all__ = [
    "BufferFull",
    "Device",
    "EarthPosition",
    "InputError",
    "RunError",
    "SitePosition",
    "TaskFailed",
    "calibrate",
    "deploy",
    "doctor",
    "evaluate",
    "export",
    "fly",
    "keys",
    "load_scenario",
    "order",
    "parameters",
    "place",
    "preflight",
    "read_flight",
    "replay",
    "report",
    "reproduce",
    "rollout",
    "show",
    "sweep",
    "train",
]
