from uav_agent.flight.vehicle import Vehicle
from uav_agent.site import Site, Vector

SITE = Site(size_m=100, altitude_m=12)
CENTRE = Vector(50, 50, 12)
PARKED = Vehicle(
    time_s=100.0,
    position=Vector(50, 50, 0),
    velocity=Vector(0, 0, 0),
    home=Vector(50, 50, 0),
    mode="hold",
    intended_mode="hold",
    armed=False,
    landed=True,
    position_valid=True,
    battery_fraction=1.0,
    position_heard_s=0.0,
    mode_heard_s=0.0,
    heartbeat_heard_s=0.0,
    has_radio=True,
)
