"""Small maps, drawn in metres and saved as people's programs save them."""

import json
from pathlib import Path

from uav_agent.site import Anchor

CAMPUS = Path(__file__).parents[1] / "examples/campus/site.toml"
CORNER = Anchor(47.396, 8.542, 0.0)


def box(x, y, width, height):
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


ELL = [(0, 0), (300, 0), (300, 120), (120, 120), (120, 240), (0, 240)]


def lat_lon(point, corner=CORNER):
    return list(corner.to_earth(*point))


def line(points, corner=CORNER):
    """Closed, and with longitude first."""
    return [lat_lon(point, corner)[::-1] for point in [*points, points[0]]]


def feature(kind, coordinates, **properties):
    tags = {key.replace("__", ":"): value for key, value in properties.items()}
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": tags, "geometry": geometry}


def polygon(*rings, **properties):
    return feature("Polygon", [line(ring) for ring in rings], **properties)


def pin(point, *height, **properties):
    return feature("Point", [*lat_lon(point)[::-1], *height], **properties)


def geojson(*features, **members):
    return json.dumps({"type": "FeatureCollection", **members, "features": features})


def plan(inside=(ELL,), outside=(), circles=(), home=None):
    polygons = [
        {"inclusion": inclusion, "polygon": list(map(lat_lon, ring)), "version": 1}
        for inclusion, rings in ((True, inside), (False, outside))
        for ring in rings
    ]
    discs = [
        {"circle": {"center": lat_lon(at), "radius": radius}, "inclusion": inclusion, "version": 1}
        for at, radius, inclusion in circles
    ]
    planned = [*lat_lon(home), 488] if home else [0, 0, None]
    fence = {"polygons": polygons, "circles": discs, "version": 2}
    mission = {"items": [], "plannedHomePosition": planned}
    return json.dumps({"fileType": "Plan", "geoFence": fence, "mission": mission, "version": 1})


def table(rows, header="name,latitude,longitude"):
    """Each row is a name, a point, and any further cells."""
    lines = [",".join(map(str, [name, *lat_lon(at), *rest])) for name, at, *rest in rows]
    return "\n".join([header, *lines])


def files(folder, **texts):
    """Overrides that name each of `area`, `buildings` and `table`, saved in the folder."""
    overrides = []
    for name, text in texts.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        overrides.append(
            f"{'users' if name in ('table', 'tracks') else 'site'}.{name}={folder / name}"
        )
    return overrides
