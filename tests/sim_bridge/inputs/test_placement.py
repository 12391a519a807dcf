from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_bridge.evaluation import evaluate
from sim_bridge.missions.relay.layouts import layouts, users_over_time
from sim_bridge.missions.trace import user_positions
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.walks import Leg, Walks
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from uav_agent.errors import InputError
from uav_agent.site import Anchor

DATA = Path(__file__).with_name("data")
EAST = "t,x,y\n0,1000,50\n10,1020,50\n"
ANCHOR = Anchor(60, 10, 0)
ANCHORED = "site.latitude_deg=60", "site.longitude_deg=10", "site.ground_amsl_m=0"
SENSORS_M = np.random.default_rng(0).uniform(20, 380, (15, 2))


def save(tmp_path, text, name="a.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path


def in_degrees(rows):
    lines = ("{},{},{},{}".format(name, t, *ANCHOR.to_earth(x, y)) for name, t, x, y in rows)
    return "\n".join(["device,t,lat,lon", *lines])


def positions(source, *overrides, episodes=(0,), blocks=3):
    """(slots, episodes, users, 2), ten slots to a second."""
    scenario = load_scenario("field", [f"users.tracks={source}", *overrides])
    made = user_positions(scenario, Draws.for_episodes(0, episodes))
    return np.concatenate(list(islice(made, blocks)))


def speeds_m_s(played):
    return np.linalg.norm(np.diff(played, axis=0), axis=-1) * 10


def from_west_to_east(places_m):
    return places_m[places_m[:, 0].argsort()]


def test_a_track_is_centred_interpolated_and_played_back_and_forth(tmp_path):
    played = positions(save(tmp_path, EAST))[:, 0, 0]
    assert played[[0, 25, 100, 150, 200, 250], 0] == pytest.approx([190, 195, 210, 200, 190, 200])
    assert (played[:, 1] == 200).all()


def test_a_walk_wider_than_the_site_goes_on_at_its_own_speed_inside_it():
    played = positions(DATA / "long_walk.csv", blocks=200)
    assert 0 <= played.min() < 1 and 399 < played.max() <= 400
    assert np.isclose(speeds_m_s(played), 2**0.5, atol=0.01).mean() > 0.999
    assert played[100] - played[0] == pytest.approx(10)  # it sets out as it was recorded


def test_every_track_is_used_and_an_episode_does_not_depend_on_its_batch(tmp_path):
    save(tmp_path, "t,x,y\n0,0,0\n300,300,0\n900,9000,0", "b.csv")
    save(tmp_path, "t,x,y\n0,7,7", "c.csv")
    played = positions(save(tmp_path, EAST), episodes=range(4))
    assert all(set(episode[:, 0]) == {50, 190, 200} for episode in played[0])
    assert (positions(tmp_path, episodes=[2])[:, 0] == played[:, 2]).all()


@given(st.integers(1, 12), st.integers(1, 30), st.integers(0, 99))
def test_no_track_is_dealt_again_until_all_have_been(tracks, users, seed):
    walks = Walks([[Leg(np.zeros(1), np.zeros((1, 2)))]] * tracks)
    dealt = walks.deal(users, Draws.for_episodes(seed, range(3)))
    assert all(np.ptp(np.bincount(episode, minlength=tracks)) <= 1 for episode in dealt.T)
    assert dealt.max() < tracks
    assert (walks.deal(users + 1, Draws.for_episodes(seed, range(3)))[:-1] == dealt).all()


@pytest.mark.parametrize("given_as", ["site metres", "map grid", "degrees", "anchored", "files"])
def test_fixed_sensors_keep_their_places(tmp_path, given_as):
    rows = [(n, t, x, y) for n, (x, y) in enumerate(SENSORS_M.tolist()) for t in (0, 60)]
    if given_as == "files":
        for number in range(15):
            save(tmp_path, in_degrees(rows[2 * number : 2 * number + 2]), f"{number}.csv")
    elif given_as in ("degrees", "anchored"):
        save(tmp_path, in_degrees(rows))
    else:
        far_m = 5e5 * (given_as == "map grid")
        lines = (f"{n},{t},{x + far_m},{y}" for n, t, x, y in rows)
        save(tmp_path, "\n".join(["sensor,t,x,y", *lines]))
    played = positions(tmp_path, "users.count=15", *(ANCHORED if given_as == "anchored" else ()))
    assert np.ptp(played, axis=0).max() < 1e-3
    moved_m = from_west_to_east(played[0, 0]) - from_west_to_east(SENSORS_M)
    assert np.ptp(moved_m, axis=0).max() < 0.05
    assert (np.abs(moved_m).max() < 0.01) == (given_as in ("site metres", "anchored"))


def test_fixed_sensors_that_cannot_keep_their_places_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"span 900 m.*site\.size_m"):
        positions(save(tmp_path, "device,t,x,y\na,0,0,0\nb,0,900,0"))


def test_on_an_anchored_site_a_track_is_played_where_and_while_it_was_on_it(tmp_path, caplog):
    crossing = [("in", 0, -100, 30), ("in", 300, 500, 30)]
    elsewhere = [("out", 0, 900, 900), ("out", 60, 950, 900)]
    played = positions(save(tmp_path, in_degrees(crossing + elsewhere)), *ANCHORED, blocks=40)
    assert (
        pytest.approx(np.tile([0, 100, 400, 300], (8, 1)), abs=0.01)
        == played[[0, 500, 2000, 2500], 0, :, 0].T
    )
    assert played[..., 1] == pytest.approx(30, abs=0.01)
    assert "never on the site: a.csv: out" in caplog.text
    assert "only while on the site: a.csv: in" in caplog.text


def test_tracks_from_elsewhere_are_moved_onto_an_anchored_site_with_a_note(caplog):
    assert positions(DATA / "walk.kml", *ANCHORED)[0] == pytest.approx(
        np.tile([200, 116], (1, 8, 1)), abs=0.1
    )
    assert "no track was recorded on the site" in caplog.text


def test_nobody_creeps_through_the_night_between_two_walks():
    played = positions(DATA / "two_days.csv", episodes=range(4), blocks=30)
    assert np.isclose(speeds_m_s(played), 0.927, atol=0.01).all()
    assert len(np.unique(played[0, ..., 0])) == 2  # both days are played


def test_a_file_that_has_changed_is_read_again(tmp_path):
    assert positions(save(tmp_path, EAST))[0, 0, 0, 0] == 190
    assert positions(save(tmp_path, EAST.replace("1020", "1040.0")))[0, 0, 0, 0] == 180
    assert len(np.unique(positions(save(tmp_path, EAST, "b.csv"))[100, 0, :, 0])) == 2


def test_tracks_drive_both_missions(tmp_path):
    overrides = [f"users.tracks={save(tmp_path, EAST)}", "duration_s=10"]
    costs = []
    for scenario in (load_scenario("field", overrides), load_scenario("field", overrides[1:])):
        policies = {"hover": load_policy("hover", scenario).policy}
        costs.append(evaluate(scenario, policies, 0, 4)["hover"]["cost"].value)
    assert costs[0] < costs[1]  # these users stay right under the drone
    relay = load_scenario("relay", overrides)
    first, later = islice(users_over_time(relay, 0), 0, 101, 100)
    assert (first == layouts(relay, 0).users[0]).all()
    assert later[:, 0] - first[:, 0] == pytest.approx(20)
