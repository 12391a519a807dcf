from itertools import islice

import numpy as np
import pytest
import shapely

from sim_bridge.missions import find_mission
from sim_bridge.missions.trace import user_demands, user_positions
from sim_bridge.physics.draws import Draws
from sim_bridge.scenario import load_scenario
from tests import maps
from tests.maps import ELL, plan, table
from uav_agent.errors import InputError

ROWS = [("a", (10, 20), 2), ("b", (250, 100), ""), ("c", (50, 200), 0)]
HEADER = "name,latitude,longitude,mbit_s"
OWN_DEMAND = """
from sim_bridge.physics.demand import Demand
from sim_bridge.physics.draws import BLOCK_SLOTS

class Spikes(Demand, frozen=True):
    def offered_mbit(self, world, draws):
        users, size_m, slot_s = world
        while True:
            yield (draws.uniform(BLOCK_SLOTS, users) < 0.1) * (7 * slot_s)
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *more, preset="field"):
        named = maps.files(tmp_path, area=plan(home=(60, 60)), table=text)
        return load_scenario(preset, [*named, *more])

    return load


def first(blocks, count):
    return np.concatenate(list(islice(blocks, count)))


@pytest.mark.parametrize("preset", ["field", "relay"])
def test_they_stand_still_under_their_names(load, preset):
    scenario = load(table(ROWS, HEADER), preset=preset)
    places_m = first(user_positions(scenario, Draws.for_episodes(0, [0, 1])), 2)
    assert abs(places_m - [at for _, at, _ in ROWS]).max() < 0.02
    devices = find_mission(scenario.mission).devices(scenario, 0)
    reports = {values["name"]: values for _, values in devices.drafts(0)}
    assert devices.names == ["a", "b", "c"] and reports["b"]["x_m"] == pytest.approx(250, abs=0.02)
    assert any("mbit_s has no effect" in note for note in scenario.input_notes) == (
        preset == "relay"
    )


@pytest.mark.parametrize("own", [False, True])
def test_each_offers_its_own_mean_in_the_same_bursts(load, tmp_path, own):
    (tmp_path / "spikes.py").write_text(OWN_DEMAND)
    part = ["duration_s=10", *[f"demand.kind={tmp_path}/spikes.py:Spikes"] * own]
    offered, plain = (
        first(user_demands(load(table(ROWS, header), *part), Draws.for_training(0, 4096)), 1)
        for header in (HEADER, HEADER.replace("mbit_s", "floor"))
    )
    assert offered.mean(axis=(0, 1)) / 0.1 == pytest.approx([2, 0.7 if own else 0.5, 0], rel=0.06)
    assert offered[..., 0] == pytest.approx(plain[..., 0] * 2 / (0.7 if own else 0.5), rel=0.02)


def test_other_spellings_units_and_frames(load, tmp_path):
    spelled = load("Device;x (m);y (m);Rate (kbit/s);deadline_s\ncam 1;10,5;20;900;2\nb;9;9;;\n")
    (camera, other), (note,) = spelled.users.fixed, spelled.input_notes
    assert (camera.name, camera.x_m, camera.mbit_s, other.mbit_s) == ("cam 1", 10.5, 0.9, None)
    assert "deadline_s has no effect" in note
    assert "not read: mbit" in load(table(ROWS, HEADER.removesuffix("_s"))).input_notes[0]
    unanchored = load_scenario("field", maps.files(tmp_path, table=table(ROWS, HEADER)))
    assert unanchored.users.fixed[0].x_m == pytest.approx(80, abs=0.02)  # centred


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table(ROWS, "name,longitude,latitude,mbit_s"), "line 2: 'a' .* are swapped, here or in"),
        (table([("a", (1, 1)), ("b", (9000, 0))]), "line 3: 'b' is 9.0 km from the site"),
        ("name,x_m,y_m\na,385000,6672000", "from its south-west corner"),
        (table([("a", (1, 1)), ("a", (2, 2))]), "'a' is also on line 2"),
        (table([("a" * 65, (1, 1))]), "at most 64 characters"),
        (table([("a", (1, 1), 900_000)], HEADER), "if that is in bit/s, write 0.9"),
        (table([(n, (1, 1)) for n in range(501)]), "the limit is 500"),
    ],
    ids=range(7),
)
def test_a_bad_table_gets_one_clear_message(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def walks(tmp_path, text, slots):
    named = maps.files(tmp_path, area=plan(home=(60, 60)), tracks=text)
    scenario = load_scenario("field", [*named, "users.count=1", "slot_s=1"])
    walked_m = first(user_positions(scenario, Draws.for_episodes(0, range(8))), slots // 100)
    assert shapely.contains_xy(shapely.Polygon(ELL).buffer(0.02), *walked_m.reshape(-1, 2).T).all()
    return walked_m[:, :, 0]


def test_a_track_is_played_where_it_was_recorded_while_inside_the_boundary(tmp_path):
    across = [(0, (20, 200)), (200, (280, 200)), (300, (280, 20))]  # through the notch of the L
    walked_m = walks(tmp_path, table(across, "time_s,latitude,longitude"), 200)
    assert {tuple(start) for start in walked_m[0].round()} == {(20, 200), (280, 120)}


def test_a_track_from_elsewhere_is_folded_inside_the_boundary_at_its_own_speed(tmp_path):
    walked_m = walks(tmp_path, "time_s,x_m,y_m\n0,0,0\n500,600,800\n", 400)
    assert np.median(np.hypot(*np.diff(walked_m[:, 0], axis=0).T)) == pytest.approx(2, abs=0.01)
