import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import uavmec
from tests import maps
from tests.support import uavmec_json

DATA = Path(__file__).parents[2] / "sim_bridge/inputs/data"


def test_the_command_gives_each_track_as_recorded_and_draws_it(tmp_path):
    (walks := tmp_path / "walks").mkdir()
    shutil.copy(DATA / "long_walk.csv", walks / "$a^$ <b>.csv")
    (walks / "notes.txt").write_text("sunny")
    picture, overrides = tmp_path / "site.png", [f"users.tracks={walks}", "users.count=1"]
    shown = uavmec_json("show", "field", *(f"--set={o}" for o in overrides), "--out", picture)
    assert (shown["area_m2"], shown["buildings"]) == (160_000, 0)
    assert shown["users"] == [{"name": "user-001", "x_m": 50, "y_m": 50, "track": "$a^$ <b>.csv"}]
    (track,), (skipped, mirrored) = shown["tracks"], shown["notes"]
    figures = [track[key] for key in ("seconds", "length_m", "east_m", "north_m")]
    assert figures == pytest.approx([1800, 1800 * 2**0.5, 1800, 1800])
    assert "notes.txt" in skipped and "mirrored" in mirrored
    assert picture.read_bytes().startswith(b"\x89PNG")

    with pytest.raises(uavmec.InputError, match="exists"):
        uavmec.show("field", out=picture)
    result = uavmec.show("field", out=picture, overrides=overrides, force=True)
    assert result.to_dict() == shown
    assert "<b>" not in result._repr_html_() and len(result.to_dataframe()) == 1


def test_a_relays_users_and_servers_are_those_that_it_plays(tmp_path):
    shown = uavmec.show("relay", seed=3, out=tmp_path / "site.svg").to_dict()
    played = uavmec.rollout("relay", "nearest", seed=3)
    for kind in ("users", "servers"):
        places_m = np.array([(place["x_m"], place["y_m"]) for place in shown[kind]])
        assert places_m == pytest.approx(getattr(played, kind)[0, :, :2])
    assert shown["tracks"] == []


def test_a_picture_of_an_unknown_kind_is_refused(tmp_path):
    with pytest.raises(uavmec.InputError, match=r"name a \.png"):
        uavmec.show("field", out=tmp_path / "site.toml")


def test_a_mapped_site_is_shown_with_its_airspace_and_battery(tmp_path):
    named = maps.files(tmp_path, table=maps.table([("$a^$ <b>", (180, 20))]))
    result = uavmec.show(maps.CAMPUS, out=tmp_path / "site.png", overrides=named)
    shown = result.to_dict()
    assert (shown["area_m2"], shown["buildings"]) == (pytest.approx(123_200, abs=10), 17)
    assert shown["users"] == [{"name": "$a^$ <b>", "x_m": 180, "y_m": 20, "mbit_s": None}]
    assert (shown["zones"], shown["home"]["x_m"]) == (2, pytest.approx(200, abs=0.02))
    assert 0.6 < shown["airspace"]["area_m2"] / shown["area_m2"] < 0.9
    assert 0 < shown["battery"]["service_s"] < shown["battery"]["hover_s"]
    assert "1 too tall to fly over" in str(result) and "12 m, is taken for 3" in shown["notes"][0]


@pytest.mark.parametrize(
    ("preset", "key"), [("field", "site.altitude_m"), ("relay", "hover.lowest_m")]
)
def test_if_little_is_left_to_fly_over_its_advice_holds(tmp_path, preset, key):
    def view(home, *more):
        wall = maps.polygon(maps.box(60, 0, 10, 200), height=42)
        area = maps.plan([maps.box(0, 0, 400, 240)], home=home)
        named = maps.files(tmp_path, area=area, buildings=maps.geojson(wall))
        shown = uavmec.show(preset, overrides=[*named, "duration_s=1", *more]).to_dict()
        return f"{shown['airspace']['area_m2'] / shown['area_m2']:.0%}", shown["notes"]

    share, (why, higher, elsewhere) = view((30, 40))
    assert f"only {share} of the site" in why and "1 building too tall" in why
    assert higher == f"with {key} = 47 it may fly over {view((30, 40), f'{key}=47')[0]}"
    home = maps.CORNER.to_site(*map(float, re.findall(r"\d+\.\d{6}", elsewhere)))[:2]
    better, notes = view(home)
    assert elsewhere.endswith(better) and notes == []
