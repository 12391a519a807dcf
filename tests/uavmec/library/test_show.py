import shutil
from pathlib import Path

import numpy as np
import pytest

import uavmec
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
