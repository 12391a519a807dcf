"""Power from flights that hold no commands."""

import lzma
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from pyulog import ULog

import uavmec
from ground_station.calibration.fit import calibrate, read_flights, read_recording
from sim_bridge.missions.power_meter import PowerMeter
from sim_bridge.physics.aircraft import bridge_curve
from sim_bridge.physics.airframe import at_rest
from sim_bridge.physics.power import Power
from sim_bridge.scenario import load_scenario
from tests.ground_station import flights
from tests.support import write_log
from uav_agent.errors import InputError

HEADER = "t_s,v_east_m_s,v_north_m_s,v_up_m_s,height_m,power_w"
# Nothing like the curve that a fit starts from.
KEYS = ["mass_kg=5", "rotor_radius_m=0.25", "drag_n_s_m=0.3", "efficiency=0.6"]
FIELD = load_scenario("field")
STATES = [(0, 0, 0), (4, 0, 0), (0, 9, 0), (0, 0, 2), (3, 0, -1)]


def aircraft(*keys):
    return load_scenario("field", [f"quadrotor.{key}" for key in (*KEYS, *keys)])


def watts(scenario, states=STATES):
    return scenario.power_w(np.array(states, float), np.array(states, float), 0.1)


def wander(scenario, seed=0, seconds=150, reach=(8, 8, 2)):
    """Rows at 10 Hz, between two minutes on the ground."""
    rng = np.random.default_rng(seed)
    goals = np.repeat(rng.uniform(-1, 1, (seconds // 5, 3)) * reach, 50, axis=0)
    velocity = np.column_stack([np.convolve(v, np.hanning(30) / 14.5, "same") for v in goals.T])
    power_w = scenario.power_w(velocity, np.roll(velocity, 1, axis=0), 0.1)
    air = np.column_stack([velocity, 40 + velocity[:, 2].cumsum() / 10, power_w])
    air[:, 4] *= rng.normal(1, 0.05, len(air))
    before, after = (np.tile([0, 0, 0, row[3], 12.0], (1200, 1)) for row in air[[0, -1]])
    rows = np.vstack([before, air, after])
    return np.column_stack([np.arange(len(rows)) / 10, rows])


def save(path, rows, header=HEADER):
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, rows, "%.3f", ",", header=header, comments="")
    return path


def fitted(tmp_path, rows, header=HEADER, scenario=FIELD):
    found = calibrate(scenario, [read_recording(save(tmp_path / "a.csv", rows, header))])
    return replace(FIELD, power=found.power.after), found


def test_a_folder_of_flights_in_different_winds_gives_the_curve_and_each_wind(tmp_path):
    save(tmp_path / "fit/calm.csv", wander(aircraft()))
    save(tmp_path / "fit/windy.CSV", wander(aircraft("wind_m_s=6", "wind_from_deg=40"), seed=1))
    (tmp_path / "fit/cut short.ulg").touch()
    heavier = save(tmp_path / "heavier.csv", wander(aircraft("payload_kg=1"), seed=2))
    same = save(tmp_path / "check/same.csv", wander(aircraft("wind_m_s=4"), seed=3))
    out = tmp_path / "fit.toml"
    result = uavmec.calibrate(tmp_path / "fit", check=[same.parent, heavier], out=out)
    found = result.to_dict()
    calm, windy, same, heavier = found["power_flights"]
    assert calm["wind_m_s"] < 0.5
    assert (windy["wind_m_s"], windy["wind_from_deg"]) == pytest.approx((6, 40), rel=0.1)
    assert abs(same["error_fraction"]) < 0.01
    assert heavier["error_fraction"] < -0.15  # no wind is found to explain it away
    assert found["power_undetermined"] == ["rocking"]
    assert "airframe" not in found
    assert "off for heavier.csv" in str(result)
    assert "cut short.ulg: it cannot be read" in str(result)
    (tmp_path / "mine.toml").write_text('extends = ["field", "fit.toml"]')
    assert watts(load_scenario(tmp_path / "mine.toml")) == pytest.approx(watts(aircraft()), 0.02)


def test_a_hover_gives_its_power_and_a_usual_shape_and_says_so(tmp_path):
    scenario, found = fitted(tmp_path, wander(aircraft(), reach=(0.3, 0.3, 0.1)))
    assert found.power.undetermined == ["speed", "climbing", "descending", "turning", "rocking"]
    assert watts(scenario)[0] == pytest.approx(watts(aircraft())[0], rel=0.01)
    assert watts(scenario) == pytest.approx(watts(aircraft()), rel=0.3)
    assert "do not show the power of speed, climbing" in " ".join(found.notes)


def test_a_payload_and_a_wind_that_are_stated_are_taken_out_of_the_curve(tmp_path):
    flown = aircraft("payload_kg=2", "wind_m_s=5")
    rows = wander(flown, reach=(0, 8, 2))
    scenario, found = fitted(tmp_path, rows, scenario=flown)
    assert not found.power.flights[0].estimated
    assert watts(scenario)[2] == pytest.approx(watts(aircraft())[2], rel=0.02)
    assert watts(replace(flown, power=scenario.power)) == pytest.approx(watts(flown), rel=0.02)

    rows = np.column_stack([rows, np.tile([18, 270], (len(rows), 1))])
    _, found = fitted(tmp_path, rows, f"{HEADER},Wind speed (km/h),wind_from_deg")
    assert found.power.flights[0].wind == pytest.approx((5, 270))


def tilted(rows):
    rows[:, 3] += 0.03 * (rows[:, 1] ** 2 + rows[:, 2] ** 2)
    return rows


def glitched(rows):
    rows[1300:2600:170, 5] = 65_535
    rows[1500:1560, 5] = np.nan
    return rows


@pytest.mark.parametrize(
    ("change", "header"),
    [
        (tilted, HEADER),
        (glitched, HEADER),
        (lambda rows: rows[::5], HEADER),
        (lambda rows: rows, HEADER.replace("v_up", "other")),
        (lambda rows: rows * [1, 1, 1, -1, 1, 1], HEADER.replace("v_up", "v_down")),
    ],
    ids=["the body's axis", "glitches", "2 Hz", "height alone", "down"],
)
def test_imperfect_tables_give_the_same_curve(tmp_path, change, header):
    scenario, _ = fitted(tmp_path, change(wander(aircraft())), header)
    assert watts(scenario) == pytest.approx(watts(aircraft()), rel=0.03)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[:1260], r"has \d s in the air"),
        (lambda rows: rows * [1, 0, 0, 0, 0, 1], "never left the ground"),
        (lambda rows: rows * [1, 1, 1, 1, 1, 0], "no current sensor's readings"),
        (lambda rows: rows * [1, 1, 1, -1, 1, 1], "Name a downward velocity v_down_m_s"),
        (lambda rows: np.c_[rows[:, :5], np.arange(len(rows)) % 3 * 9], "its current is noise"),
    ],
)
def test_a_table_that_shows_no_power_is_refused_with_the_cause(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        fitted(tmp_path, change(wander(aircraft())))


def test_a_folder_without_flights_and_a_check_without_power_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no flight"):
        read_flights([tmp_path])
    rows = wander(aircraft(), reach=(0, 0, 0))
    pair = read_flights([save(tmp_path / "a.csv", rows), save(tmp_path / "b.csv", rows[:1230])])
    with pytest.raises(InputError, match=r"cannot be checked against b\.csv.* s in the air"):
        calibrate(FIELD, pair[:1], pair[1])


def test_flights_of_two_aircraft_are_refused(tmp_path):
    for name, load in ("light", 0), ("heavy", 6):
        save(tmp_path / f"{name}.csv", wander(aircraft(f"payload_kg={load}"), reach=(0, 0, 0)))
    with pytest.raises(InputError, match=r"no one curve .* light\.csv drew \d+ W, and heavy\.csv"):
        calibrate(FIELD, read_flights([tmp_path]))


def test_a_part_of_ones_own_is_fitted_too(tmp_path):
    class Flat(Power, frozen=True):
        level_w: float = 100.0

        def power_w(self, velocity_m_s, previous_m_s, step_s):
            return np.full(len(velocity_m_s), self.level_w)

    rows = wander(aircraft(), reach=(0, 0, 0))
    scenario, _ = fitted(tmp_path, rows, scenario=replace(FIELD, power=Flat()))
    assert scenario.power.level_w == pytest.approx(watts(aircraft())[0], rel=0.01)


def test_a_fit_to_the_bridge_leaves_its_rotors_as_they_were(tmp_path):
    windy = load_scenario("field", ["quadrotor.wind_m_s=5"])
    states = (
        replace(flights.vehicle(t, vx_m_s=east, vy_m_s=north), vz_m_s=up, power_w=power_w)
        for t, east, north, up, _, power_w in wander(aircraft("wind_m_s=5")).tolist()
    )
    write_log(tmp_path / "a.mcap", [flights.header(windy, rotor_power=True), *states])
    curve = calibrate(FIELD, [read_recording(tmp_path / "a.mcap")]).power.after
    assert watts(replace(FIELD, power=curve)) == pytest.approx(watts(aircraft()), rel=0.02)
    assert bridge_curve(curve, windy.quadrotor) == windy.power


def test_a_ulog_of_any_mode_is_fitted_or_gets_its_reason(tmp_path):
    path = tmp_path / "a.ulg"
    path.write_bytes(lzma.decompress((Path(__file__).parent / "data/quadx.ulg.xz").read_bytes()))
    log = ULog(str(path))
    log.data_list.remove(log.get_dataset("trajectory_setpoint"))

    def after(topic, field, values):
        data = log.get_dataset(topic).data
        data[field] = np.resize(values, len(data[field])).astype(data[field].dtype)
        log.write_ulog(str(path))
        return read_recording(path)

    assert "no current sensor" in after("battery_status", "current_a", -1).power
    after("battery_status", "voltage_v", 20)
    after("battery_status", "current_a", [19.9, 20.1])
    found = calibrate(FIELD, [after("vehicle_local_position", "v_xy_valid", 0)])
    assert found.power.after.steady_w(0) == pytest.approx(400, rel=0.01)
    assert "taken as a hover" in " ".join(found.notes)
    assert "reads 0.1 V" in after("battery_status", "voltage_v", 0.1).power
    assert "not of a multirotor" in after("vehicle_status", "vehicle_type", 2).power
    assert "never left the ground" in after("vehicle_land_detected", "landed", 1).power


def test_rocking_is_fitted_from_dithered_commands_and_costs_power_in_the_simulator(tmp_path):
    truth = load_scenario("field", ["quadrotor.mass_kg=1.5", "power.jerk_w=12"])
    rng, meter, drone, rows = np.random.default_rng(0), PowerMeter(truth), at_rest(np.zeros(2)), []
    commands = np.repeat(rng.uniform(-6, 6, (12, 2)), 40, axis=0)
    commands += rng.uniform(-2.5, 2.5, commands.shape) * (np.arange(480) // 60 % 2)[:, None]
    for slot, command in enumerate(commands):
        before, drone = drone.velocity_m_s, truth.airframe.move(drone, command, 0.1)
        power_w = meter.power_w((*drone.velocity_m_s, 0), (*before, 0), 0.1)
        rows.append([slot / 10, *command, *before, power_w])
    header = "t_s,cmd_east_m_s,cmd_north_m_s,v_east_m_s,v_north_m_s,power_w"
    scenario, _ = fitted(tmp_path, rows, header)
    assert scenario.power.jerk_w == pytest.approx(12, rel=0.15)

    smooth = replace(truth, power=replace(truth.power, jerk_w=0.0))
    rocked_w, smooth_w = (
        uavmec.evaluate(
            replace(each, duration_s=20), policies="centroid", episodes=1, workers=1
        ).to_dict()["policies"]["centroid"]["power_w"]
        for each in (truth, smooth)
    )
    assert 3 < rocked_w - smooth_w < 40
