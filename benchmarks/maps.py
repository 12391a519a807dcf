"""`uavmec show`, cold, on a made-up extract of 50,000 buildings.

Each has 6 to 20 corners and a dozen tags, and the file is indented as Overpass turbo saves it.
"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import cold, heading, row

from sim_bridge.scenario import load_scenario
from uav_agent.site import Anchor

BUILDINGS, PITCH_M = 50_000, 22.0
CORNER = Anchor(47.0, 8.0, 0.0)


def feature(points_m, **tags):
    ring = [[round(value, 7) for value in CORNER.to_earth(*at)[::-1]] for at in points_m]
    geometry = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
    return {"type": "Feature", "properties": tags, "geometry": geometry}


def extract():
    random, side = np.random.default_rng(0), int(BUILDINGS**0.5) + 1
    for number in range(BUILDINGS + 9):
        column, line = divmod(number, side)
        if max(abs(column - 12), abs(line - 12)) <= 1:  # a square, for home
            continue
        angles = np.linspace(0, 2 * np.pi, random.integers(6, 21), endpoint=False)
        offsets_m = random.uniform(6, 9, (len(angles), 1)) * np.c_[np.cos(angles), np.sin(angles)]
        tags = {f"addr:{key}": f"{key} {number}" for key in "abcdefghij"}
        tags |= [{}, {"height": f"{random.uniform(5, 40):.1f} m"}, {"building:levels": "4"}][
            number % 3
        ]
        yield feature(
            (offsets_m + PITCH_M * np.array([column, line])).tolist(), building="yes", **tags
        )


def main(folder):
    buildings, area = folder / "city.geojson", folder / "area.geojson"
    buildings.write_text(
        json.dumps({"type": "FeatureCollection", "features": [*extract()]}, indent=2)
    )
    print(f"The file has {buildings.stat().st_size / 1e6:.0f} MB.\n")
    heading("Site", "Buildings kept", "Loading, s", "Whole command, s", "Peak MB")
    for size_m in (600, 2000, 4900):
        area.write_text(json.dumps(feature(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size_m)))
        keys = [f"site.area={area}", f"site.buildings={buildings}", "site.building_height_m=9"]
        keys += ["site.altitude_m=100", "site.ground_amsl_m=0", "duration_s=10"]
        shown = cold("show", "field", *(f"--set={key}" for key in keys))
        started = time.monotonic()
        load_scenario("field", keys)
        figures = f"{time.monotonic() - started:.1f}", f"{shown.wall_s:.1f}", f"{shown.peak_mb:.0f}"
        row(f"{size_m:,} m square", f"{shown.result['buildings']:,}", *figures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
