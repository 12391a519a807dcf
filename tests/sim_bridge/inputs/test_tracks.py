import contextlib
import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim_bridge.inputs import tracks
from sim_bridge.inputs.tracks import read_tracks
from uav_agent.errors import InputError
from uav_agent.site import Anchor

DATA = Path(__file__).with_name("data")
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
KML = (  # version 2.3, with a time that has no position
    "<kml><Placemark><Track><when>2024-03-01T09:00:00Z</when><coord/>"
    + "".join(f"<when>2024-03-01T{t}Z</when><coord>{x} {y} 0</coord>" for t, y, x in POINTS)
    + "</Track></Placemark></kml>"
)
STAMPED = (
    "<kml><Folder>"
    + "".join(
        f"<Placemark><TimeStamp><when>2024-03-01T{time}Z</when></TimeStamp>"
        f"<Point><coordinates>{lon},{lat}</coordinates></Point></Placemark>"
        for time, lat, lon in POINTS
    )
    + "</Folder></kml>"
)
DRAWN = (
    "<kml><Placemark><LineString><coordinates>1,2 3,4</coordinates></LineString></Placemark></kml>"
)


def zipped(name, text):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, text)
    return data.getvalue()


def folder(tmp_path, **files):
    for name, text in files.items():
        (tmp_path / name.replace("_", ".")).write_bytes(
            text.encode() if isinstance(text, str) else text
        )
    return str(tmp_path)


def northward(header, *cells):
    """The walk of the files in DATA, with these cells before each position."""
    rows = (f"{cell},{47.3977 + n * 0.0003777},8.5456\n" for n, cell in enumerate(cells))
    return f"{header},lat,lon\n{''.join(rows)}"


def assert_is_the_walk(track):
    assert track.time_s == pytest.approx([0, 30, 60, 90, 120])
    assert track.position_m[-1] - track.position_m[0] == pytest.approx([0, 168], abs=0.1)
    assert track.steps_m.sum() == pytest.approx(168, abs=0.1)


@pytest.mark.parametrize(
    ("file", "note"),
    [
        ("accelerometer_beside.csv", None),
        ("hemispheres.csv", None),
        ("hemisphere_letters.csv", None),
        ("unit_in_heading.csv", None),
        ("walk.kml", None),
        ("heading_named_track.csv", "taken for a compass course"),
        ("no_fix_yet.csv", "left out 2 rows with no fix"),
        ("route_and_recording.gpx", "track 1 has no points with a readable time"),
        ("stale_first_fix.csv", "left out 1 stray point"),
    ],
)
def test_each_of_these_is_the_walk(file, note):
    (track,), notes = read_tracks(str(DATA / file))
    assert_is_the_walk(track)
    assert [note in text for text in notes] == ([True] if note else [])


@pytest.mark.parametrize(
    ("text", "cause", "columns"),
    [
        ((DATA / "bare_milliseconds.csv").read_text(), "1.4 mm/s", "time_ms=timestamp"),
        ((DATA / "minutes_and_seconds.csv").read_text(), "minutes and seconds", "time_s=time"),
        (northward("time_s", *range(0, 150_000, 30_000)), "milliseconds", "time_ms=time_s"),
        (northward("t", *range(0, 150_000_000, 30_000_000)), "microseconds", "time_us=t"),
        (
            northward("date,time", *(f"2026-03-01,0{n // 2}:{n % 2 * 3}0" for n in range(5))),
            "minutes and seconds",
            "time_s=time",
        ),
        (northward("t", 0, 0.5, 1, 1.5, 2), "84 m/s", "time_min=t"),
        (northward("t", 95930, 100000, 100030, 100100, 100130), "hhmmss", "time_hhmmss=t"),
        (
            northward("Zeit", 0, 30, 60, 90, 120).replace("Zeit", "HEADING"),
            "lacks",
            "time_s=HEADING",
        ),
    ],
    ids=range(8),
)
def test_a_doubt_is_refused_with_a_cure_that_works(tmp_path, text, cause, columns):
    source = folder(tmp_path, a_csv=text)
    with pytest.raises(InputError, match=f"{cause}.* users.columns the value '{columns}'"):
        read_tracks(source)
    assert_is_the_walk(*read_tracks(source, columns=columns).tracks)


def test_a_slow_track_is_taken_at_the_users_word():
    (track,), _ = read_tracks(str(DATA / "bare_milliseconds.csv"), columns="time_s=timestamp")
    assert track.time_s[-1] == 120_000


@pytest.mark.parametrize(
    "text",
    [
        northward("time,track", "0,359", "30,0", "60,0", "90,1", "120,0"),
        northward("time,id,name", *(f"{30 * n},{n},point {n}" for n in range(5))),
        northward("date,t", *(f"2026-03-0{1 + (n > 1)},{(n - 2) * 30 % 86_400}" for n in range(5))),
        "t,lat (S),lon (°W)\n" + "".join(f"{30 * n},{33.4 - n * 0.0003786},70\n" for n in range(5)),
        northward("time (mm:ss)", "00:00", "00:30", "01:00", "01:30", "02:00"),
        northward("time", 0, 30, 60, 90, 120) + "45,47.5,8.5\n100,0,0\n",
        northward("time", 0, 30, 60, 90, 120) + "".join(f"-{n},48.1,8.5\n" for n in range(1, 9)),
        "t,lat,a,lon,b\n"
        + "".join(f"{30 * n},{33.4 - n * 0.0003786},South,70.6,W\n" for n in range(5)),
    ],
    ids=range(8),
)
def test_relatives_of_those_files_are_the_walk_too(tmp_path, text):
    assert_is_the_walk(*read_tracks(folder(tmp_path, a_csv=text)).tracks)


def test_people_and_days_are_kept_apart():
    first, second = read_tracks(str(DATA / "two_people.csv")).tracks
    assert [first.name, second.name] == ["two_people.csv: a", "two_people.csv: b"]
    assert_is_the_walk(first)
    assert_is_the_walk(second)
    (track,) = read_tracks(str(DATA / "two_days.csv")).tracks
    assert track.time_s.tolist() == [0, 60, 120, 86_430, 86_490]


def test_numbered_tracks_of_several_users_are_each_their_own(tmp_path):
    rows = [
        f"{user},{n // 2},{n * 9},{n * 5},{len(user)}" for user in ("a", "bo") for n in range(4)
    ]
    found = read_tracks(folder(tmp_path, a_csv="\n".join(["user,track,t,x,y", *rows]))).tracks
    assert [track.name for track in found] == [
        f"a.csv: {n}" for n in ("0 a", "1 a", "0 bo", "1 bo")
    ]


def test_a_patrol_between_two_points_is_one_track(tmp_path):
    rows = "".join(f"{100 * n},{n % 2 * 150},0\n" for n in range(9))
    (track,), notes = read_tracks(folder(tmp_path, a_csv="t,x,y\n" + rows))
    assert (track.steps_m.sum(), notes) == (1200, [])


def test_a_track_that_jumps_to_another_place_is_two(tmp_path):
    rows = "".join(f"{t},{t + 5000 * (t > 4)},0\n" for t in range(10))
    found, notes = read_tracks(folder(tmp_path, a_csv="t,x,y\n" + rows))
    assert [track.steps_m.sum() for track in found] == [4, 4]
    assert "cut into 2 tracks" in notes[0]


@pytest.mark.parametrize(
    "file",
    [
        {"a_csv": DEGREES},
        {"a_GPX": GPX},
        {"a_gpx": ('<?xml version="1.0" encoding="UTF-16"?>' + GPX).encode("utf-16")},
        {"a_kml": KML},
        {"a_kml": STAMPED},
        {"a_kmz": zipped("doc.kml", KML)},
    ],
    ids=range(6),
)
def test_degrees_become_metres(tmp_path, file):
    (track,), _ = read_tracks(folder(tmp_path, **file))
    assert track.time_s.tolist() == [0, 10]
    # At 60° north a degree is 55,800 m eastward and 111,412 m northward.
    assert np.diff(track.position_m, axis=0)[0] == pytest.approx([22.32, 22.28], abs=0.01)


def test_a_track_may_cross_the_date_line(tmp_path):
    (track,), _ = read_tracks(folder(tmp_path, a_csv="t,lat,lon\n0,0.5,179.9999\n9,0.5,-179.9999"))
    assert np.diff(track.position_m[:, 0]) == pytest.approx([22.26], abs=0.01)


def test_a_zip_skips_what_macos_adds_and_a_file_may_hold_several_people(tmp_path):
    with zipfile.ZipFile(tmp_path / "walks.ZIP", "w") as archive:
        archive.writestr("w/a.csv", "user,t,x,y\nana,5,4,0\nbo,0,0,0\nana,0,0,0\nbo,5,0,8\n")
        archive.writestr("__MACOSX/w/._a.csv", b"\0\5")
        archive.writestr("w/README.md", "walks")
    (ana, bo), (note,) = read_tracks(str(tmp_path / "walks.ZIP"))
    assert ana.position_m.tolist() == [[0, 0], [4, 0]]
    assert bo.position_m.tolist() == [[0, 0], [0, 8]]
    assert "skipped" in note and "README.md" in note


def test_every_skipped_file_is_named(tmp_path):
    files = {"a_csv": DEGREES, "b_bin": b"\xa3\x95\x80\x80", "c_kml": DRAWN, "d_txt": DEGREES}
    (_,), notes = read_tracks(folder(tmp_path, **files))
    causes = "b.bin is an ArduPilot log", "c.kml has no track", "d.txt is not named as"
    assert all(cause in note for cause, note in zip(causes, notes, strict=True))


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ({"a_csv": "t,lat,lon\n0,139.7,35.6"}, r"line 2: .*swapped"),
        ({"a_csv": DEGREES.replace("lat,lon", "lon,lat")}, "line 2: .*swapped"),
        ({"a_csv": "t,lat,lon\n0,10 E,60 N"}, "line 2: .*swapped"),
        ({"a_csv": "t,lat,n/s,lon\n0,-10,N,60"}, "negative, but marked N"),
        ({"a_csv": DEGREES.replace("lat,lon", "y,x")}, "look like degrees"),
        ({"a_csv": "t,device,x,y\n0,a,10,60\n0,b,10.001,60"}, "look like degrees"),
        ({"a_csv": "t,lat,lon\n0,0,0"}, "no fix"),
        ({"a_csv": "t,x,y\n1,0,0\n1,5,5"}, "same time"),
        ({"a_csv": "t,speed\n1,0"}, "needs the columns"),
        ({"a_csv": "time_s,x,y\n0,0,0\n1,140,0"}, "x_cm"),
        ({"a_csv": "time_s,x_m,y_m\n0,0,0\n1,9000,0"}, "moves at 9,000 m/s"),
        ({"a_csv": "t,x,y\n0,0,0\n60,80,0\n120,160,0\n1,0,90\n61,80,90\n121,160,90"}, "again"),
        ({"a_csv": (DATA / "two_people.csv").read_text().replace("id,", "who,")}, "dart"),
        ({"a_csv": (DATA / "stray_quote.csv").read_text()}, "line 3: a quote"),
        ({"a_gpx": (DATA / "one_time.gpx").read_text()}, "one time"),
        ({"a_gpx": GPX.replace("time>", "cmt>")}, "track 1 has no points with a readable time"),
        ({"a_gpx": GPX[:-9]}, "not valid GPX"),
        ({"a_kml": KML[:-9]}, "not valid KML"),
        ({"a_kml": KML.replace("<coord/>", "")}, "3 times for 2 positions"),
        (
            {"a_csv": "t,x,y\n" + "".join(f"{30 * n},{n % 2 * 150},{20 * n}\n" for n in range(9))},
            "dart",
        ),
        ({"a_csv": "t,x,y\n" + "".join(f"{n}000,{n},0\n" for n in range(6))}, "1 mm/s"),
        ({"a_md": ""}, "a.md is not named as a CSV"),
        ({}, "it has no CSV"),
    ],
    ids=range(23),
)
def test_slips_are_named(tmp_path, file, message):
    with pytest.raises(InputError, match=message):
        read_tracks(folder(tmp_path, **file), Anchor(60, 10, 0))


def test_too_much_is_refused_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(tracks, "MAX_TOTAL_BYTES", 10)
    with pytest.raises(InputError, match="over the limit"):
        read_tracks(folder(tmp_path, a_csv="not even a table"))


WHOLE = {
    "zip": zipped("a.csv", DEGREES),
    "gpx": GPX.encode(),
    "kml": KML.encode(),
    "csv": (DATA / "hemispheres.csv").read_bytes(),
}


@settings(max_examples=300)
@given(st.integers(0, 10_000), st.integers(0, 255), st.sampled_from(sorted(WHOLE)))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, place, byte, kind):
    path, data = tmp_path_factory.getbasetemp() / f"damaged.{kind}", bytearray(WHOLE[kind])
    data[place % len(data)] = byte
    path.write_bytes(data)
    with contextlib.suppress(InputError):
        assert all(np.isfinite(track.position_m).all() for track in read_tracks(str(path)).tracks)
