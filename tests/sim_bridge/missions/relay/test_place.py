import re
from pathlib import Path

import pytest

from sim_bridge.missions.relay.delay import delays
from sim_bridge.missions.relay.place import place_site
from sim_bridge.missions.relay.site_file import read_site
from sim_bridge.scenario import load_scenario
from tests.support import refusal, uavmec_json
from uav_agent.errors import InputError

RELAY = load_scenario("relay")
HEADER = "name,kind,x_m,y_m,task_mbit,capacity_mbit_s\n"
USERS = [("Zoë", 100, 80, 0.4), ("=1+1", 150, 210, 0.7), ("cy", 250, 310, 0.3)]
SERVERS = [("mast", 20, 30, 2.5), ("hut", 380, 360, 4)]


def site_text(move=lambda x, y: (x, y)):
    users = ["{},user,{},{},{},\n".format(name, *move(x, y), n) for name, x, y, n in USERS]
    servers = ["{},server,{},{},,{}\n".format(name, *move(x, y), n) for name, x, y, n in SERVERS]
    return HEADER + "".join(users + servers)


def in_degrees(x, y):
    return 10 + x / 55_800, 60 + y / 111_412


@pytest.fixture
def save(tmp_path):
    def write(text):
        (tmp_path / "site.csv").write_text(text, "utf-8")
        return tmp_path / "site.csv"

    return write


def test_the_command_reports_the_delay_of_its_own_plan(save):
    path = save(site_text())
    found = uavmec_json("place", "relay", path)
    matching = [["mast", "hut"].index(found["matching"][name]) for name, *_ in USERS]
    users, servers = ([row[1:] for row in rows] for rows in (USERS, SERVERS))
    wanted_s = delays(RELAY, found["position_m"], users, servers, matching).mean()
    assert found["delay_s"] == pytest.approx(wanted_s)
    assert found["delay_s"] < min(found["baseline_delay_s"].values())
    assert "not a relay mission" in refusal("place", "field", path)


def test_the_plan_is_the_same_in_a_map_grid_or_in_degrees(save):
    plain = place_site(RELAY, read_site(save(site_text())))
    grid = place_site(RELAY, read_site(save(site_text(lambda x, y: (x + 5e5, y - 6e6)))))
    text = site_text(in_degrees).replace("x_m,y_m", "Longitude,Latitude")
    degrees = place_site(RELAY, read_site(save(text)))
    assert plain.matching == grid.matching == degrees.matching
    assert [grid.delay_s, degrees.delay_s] == pytest.approx([plain.delay_s] * 2, rel=1e-4)
    assert grid.position_m[0] - 5e5 == pytest.approx(plain.position_m[0], abs=1)
    wanted = in_degrees(*plain.position_m[:2])[::-1]
    assert degrees.latitude_longitude_deg == pytest.approx(wanted, abs=2e-5)


def test_columns_of_hemispheres_give_the_sign():
    site = read_site(Path(__file__).with_name("site_hemispheres.csv"))
    found = place_site(RELAY, site).latitude_longitude_deg
    assert found == pytest.approx((-33.402, -70.601), abs=1e-3)


def test_the_user_may_say_which_column_is_which(save):
    plain = place_site(RELAY, read_site(save(site_text())))
    path = save(
        site_text().replace("task_mbit", "load").replace(",0.", ",").replace("kind", "role")
    )
    assert "--columns the value 'kind=HEADING'" in refusal("place", "relay", path)
    path.write_text(re.sub(r",(\d),\n", r",\g<1>00,\n", path.read_text("utf-8")), "utf-8")
    found = uavmec_json("place", "relay", path, "--columns", "task_kbit=load,kind=role")
    assert found["delay_s"] == pytest.approx(plain.delay_s)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (site_text(in_degrees), "look like degrees"),
        (site_text().replace("0.7", "700000"), "line 3: .*if that is in bits, write 0.7"),
        (site_text().replace(",2.5", ",0"), "line 5: capacity_mbit_s must be from"),
        (site_text().replace("0.4", ""), "line 2: the user 'Zoë' needs its task_mbit"),
        (site_text().replace("cy,", "Zoë,"), "line 4: the user 'Zoë' is also on line 2"),
        (site_text().replace("hut,server", "hut,drone"), "line 6: kind must be user or server"),
        (site_text().replace("250", "250000"), "line 4: this is 249.8 km from the rest"),
        (HEADER + "a,user,1,2,1,", "0 servers"),
        (HEADER + "a,user,1,2,1,\n" * 601, "over the limit"),
    ],
    ids=range(9),
)
def test_slips_are_named(save, text, message):
    with pytest.raises(InputError, match=message):
        read_site(save(text))
