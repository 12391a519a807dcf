"""Fences and rally points, as a ground station would store them: command, size, east, north."""


def square(half_m):
    return [(-half_m, -half_m), (half_m, -half_m), (half_m, half_m), (-half_m, half_m)]


def polygon(corners_m, includes=True):
    return [(5001 if includes else 5002, len(corners_m), *corner) for corner in corners_m]


def circle(east_m, north_m, radius_m, includes=True):
    return [(5003 if includes else 5004, radius_m, east_m, north_m)]


def rally_point(east_m, north_m):
    return [(5100, 0, east_m, north_m)]


def items_of(drone):
    return [(m.command, m.param1, m.x, m.y, m.z) for m in drone.fence_items()]
