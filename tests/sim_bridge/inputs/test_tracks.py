import contextlib
import zipfile
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim_bridge.evaluation import evaluate
from sim_bridge.inputs import tracks
from sim_bridge.missions.relay.layouts import layouts, users_over_time
from sim_bridge.missions.trace import user_positions
from sim_bridge.physics.draws import Draws
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from uav_agent.errors import InputError
from uav_agent.site import Anchor

read_tracks = tracks.read_tracks.__wrapped__
EAST = "t,x,y\n0,1000,50\n10,1020,50\n"
POINTS = [("10:00:00", 60.0, 10.0), ("10:00:10", 60.0002, 10.0004)]
DEGREES = "time,lat,lon\n" + "".join("{},{},{}\n".format(*point) for point in POINTS)
GPX = (
    '<gpx xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>'
    + "".join(
        f'<trkpt lat="{lat}" lon="{lon}"><time>2024-03-01T{time}Z</time></trkpt>'
        for time, lat, lon in POINTS
    )
    + "</trkseg></trk></gpx>"
)


def folder(tmp_path, **files):
    for name, text in files.items():
        (tmp_path / name.replace("_", ".")).write_text(text)
    return str(tmp_path)


def positions(source, episodes=(0,), blocks=3):
    scenario = load_scenario("field", [f"users.tracks={source}"])
    made = user_positions(scenario, Draws.for_episodes(0, episodes))
    return np.concatenate(list(islice(made, blocks)))


def test_a_track_is_centred_interpolated_and_played_back_and_forth(tmp_path):
    played = positions(folder(tmp_path, a_csv=EAST))[:, 0, 0]
    assert played[[0, 25, 100, 150, 200, 250], 0] == pytest.approx([190, 195, 210, 200, 190, 200])
    assert (played[:, 1] == 200).all()


def test_every_track_is_used_even_one_that_is_far_too_wide_or_a_single_point(tmp_path):
    source = folder(tmp_path, a_csv=EAST, b_csv="t,x,y\n0,0,0\n5,9000,0", c_csv="t,x,y\n0,7,7")
    played = positions(source, range(4))
    assert set(played[0, ..., 0].ravel()) == {0, 190, 200}
    assert (played.min(), played.max()) == (0, 400)
    assert (positions(source, [2])[:, 0] == played[:, 2]).all()


@pytest.mark.parametrize("file", [{"a_csv": DEGREES}, {"a_GPX": GPX}])
def test_degrees_become_metres(tmp_path, file):
    (track,) = read_tracks(folder(tmp_path, **file))
    assert track.time_s.tolist() == [0, 10]
    # At 60° north a degree is 55,800 m eastward and 111,412 m northward.
    assert np.diff(track.position_m, axis=0)[0] == pytest.approx([22.32, 22.28], abs=0.01)


def test_a_track_may_cross_the_date_line(tmp_path):
    (track,) = read_tracks(folder(tmp_path, a_csv="t,lat,lon\n0,0.5,179.9999\n9,0.5,-179.9999"))
    assert np.diff(track.position_m[:, 0]) == pytest.approx([22.26], abs=0.01)


def test_a_zip_skips_what_macos_adds_and_a_file_may_hold_several_people(tmp_path):
    with zipfile.ZipFile(tmp_path / "walks.ZIP", "w") as archive:
        archive.writestr("w/a.csv", "user,t,x,y\nana,5,4,0\nbo,0,0,0\nana,0,0,0\nbo,5,0,8\n")
        archive.writestr("__MACOSX/w/._a.csv", b"\0\5")
        archive.writestr("w/README.md", "walks")
    ana, bo = read_tracks(str(tmp_path / "walks.ZIP"))
    assert ana.position_m.tolist() == [[-2, 0], [2, 0]]
    assert bo.position_m.tolist() == [[0, -4], [0, 4]]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ({"a_csv": "t,lat,lon\n0,139.7,35.6"}, r"line 2: .*swapped"),
        ({"a_csv": DEGREES.replace("lat,lon", "lon,lat")}, "line 2: .*swapped"),
        ({"a_csv": DEGREES.replace("lat,lon", "y,x")}, "look like degrees"),
        ({"a_csv": DEGREES + "10:00:20,0,0"}, "line 4: .*no fix"),
        ({"a_csv": "t,x,y\n1,0,0\n1,5,5"}, "same time"),
        ({"a_csv": "t,speed\n1,0"}, "needs the columns"),
        ({"a_gpx": GPX.replace("time>", "ele>")}, "point 1: it has no time"),
        ({"a_gpx": GPX[:-9]}, "not valid GPX"),
        ({"a_md": ""}, "no CSV or GPX"),
    ],
)
def test_slips_are_named(tmp_path, file, message):
    with pytest.raises(InputError, match=message):
        read_tracks(folder(tmp_path, **file), Anchor(60, 10, 0))


def test_too_much_is_refused_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(tracks, "MAX_TOTAL_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read_tracks(folder(tmp_path, a_csv="not even a table"))


@settings(max_examples=150)
@given(st.integers(0, 10_000), st.integers(0, 255), st.booleans())
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, place, byte, zipped):
    path = tmp_path_factory.getbasetemp() / ("damaged.zip" if zipped else "damaged.gpx")
    path.write_text(GPX)
    if zipped:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.csv", DEGREES)
    data = bytearray(path.read_bytes())
    data[place % len(data)] = byte
    path.write_bytes(data)
    with contextlib.suppress(InputError):
        assert all(np.isfinite(track.position_m).all() for track in read_tracks(str(path)))


def test_tracks_drive_both_missions(tmp_path):
    overrides = [f"users.tracks={folder(tmp_path, a_csv=EAST)}", "duration_s=10"]
    costs = []
    for scenario in (load_scenario("field", overrides), load_scenario("field", overrides[1:])):
        policies = {"hover": load_policy("hover", scenario).policy}
        costs.append(evaluate(scenario, policies, 0, 4)["hover"]["cost"].value)
    assert costs[0] < costs[1]  # these users stay right under the drone
    relay = load_scenario("relay", overrides)
    first, later = islice(users_over_time(relay, 0), 0, 101, 100)
    assert (first == layouts(relay, 0).users[0]).all()
    assert later[:, 0] - first[:, 0] == pytest.approx(20)
