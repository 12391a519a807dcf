"""The fence and the planned home of a QGroundControl plan. Its positions have latitude first."""

from pathlib import Path
from typing import Any

import msgspec

from sim_bridge.inputs.maps.shapes import Drawing, Pin, Shape, as_degrees, circle
from uav_agent.errors import InputError


class _Table(msgspec.Struct, rename="camel"):
    pass


class _Disc(_Table):
    center: list[float]
    radius: float


class _Circle(_Table):
    circle: _Disc
    inclusion: bool


class _Polygon(_Table):
    polygon: list[Any]
    inclusion: bool


class _GeoFence(_Table):
    polygons: list[_Polygon] = []
    circles: list[_Circle] = []
    polygon: list[Any] = []  # version 1 has one inclusion polygon, and nothing else


class _PlannedMission(_Table):
    planned_home_position: list[float | None] | None = None


class _PlanFile(_Table):
    geo_fence: _GeoFence | None = None
    mission: _PlannedMission | None = None


def is_plan(document: Any) -> bool:
    return isinstance(document, dict) and ("fileType" in document or "geoFence" in document)


def drawing(path: Path, document: Any) -> Drawing:
    try:
        plan = msgspec.convert(document, _PlanFile)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not a valid QGroundControl plan: {error}") from None
    fence, shapes = plan.geo_fence or _GeoFence(), []
    polygons = fence.polygons or ([_Polygon(fence.polygon, True)] if fence.polygon else [])
    for number, polygon in enumerate(polygons, 1):
        if polygon.polygon:
            label = f"fence polygon {number}"
            outline = as_degrees(polygon.polygon, f"{path}, {label}", longitude_first=False)
            shapes.append(Shape(label, outline, (), polygon.inclusion))
    for number, each in enumerate(fence.circles, 1):
        label = f"fence circle {number}"
        where = f"{path}, {label}"
        centre = as_degrees([each.circle.center], where, longitude_first=False)
        shapes.append(
            circle(where, centre, each.circle.radius, each.inclusion)._replace(label=label)
        )
    if not any(shape.inclusion for shape in shapes):
        raise InputError(
            f"{path} has no inclusion fence to be the boundary; in QGroundControl's Plan view, "
            "add a polygon or a circle under Fence, and tick Inclusion"
        )
    home = (plan.mission.planned_home_position if plan.mission else None) or []
    if not any(home[:2]):  # a plan that has only a fence
        return Drawing(shapes, [])
    place = as_degrees([home], f"{path}, plannedHomePosition", longitude_first=False)
    return Drawing(shapes, [Pin("home", place, [*home, None][2])])
