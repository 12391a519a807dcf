import copy
import lzma
import random
from pathlib import Path

import msgspec
import numpy as np
import pytest
from pyulog import ULog

from ground_station.calibration.airframe import compare
from ground_station.calibration.fit import calibrate, read_recording
from ground_station.calibration.plot import plot
from sim_bridge.physics.airframe import VelocityLoop, at_rest
from sim_bridge.physics.channel import AirToGround
from sim_bridge.physics.power import RotaryWing
from sim_bridge.scenario import load_scenario
from tests.ground_station import flights
from tests.support import refusal, uavmec_json, write_log
from uav_agent import records
from uav_agent.errors import InputError

DATA = Path(__file__).parent / "data"
STEPS, RANDOM = DATA / "quadx_steps.csv", DATA / "quadx_random.csv"
FIELD = load_scenario("field")
HEADER = "t_s,cmd_east_m_s,cmd_north_m_s,v_east_m_s,v_north_m_s"


def loop(*values):
    keys = "max_speed_m_s gain_per_s integral_gain_per_s2 max_acceleration_m_s2 lag_s drag_per_s"
    return VelocityLoop(**dict(zip(keys.split(), values, strict=True)))


SLUGGISH = loop(20, 0.5, 0.05, 2.0, 0.8, 0.1)
AGILE = loop(20, 4.0, 1.5, 18.0, 0.08, 0.4)
CAPPED = loop(4.0, 1.8, 0.4, 5.0, 0.2, 0.2)
HEAVY = RotaryWing(blade_w=700, induced_w=1100, induced_speed_m_s=7, drag_ratio=9)


def fly(airframe, seed, seconds=100):
    """Rows of time, command and noisy velocity at 10 Hz. Commands change on whole seconds."""
    rng = np.random.default_rng(seed)
    commands = np.repeat(rng.uniform(-7, 7, (seconds, 2)), rng.integers(2, 7, seconds) * 10, axis=0)
    drone, rows = at_rest(np.zeros((1, 2))), []
    for slot, command in enumerate(commands[: seconds * 10]):
        rows.append([slot / 10, *command, *drone.velocity_m_s[0] + rng.normal(0, 0.05, 2)])
        drone = airframe.move(drone, airframe.limit(command[None]), 0.1)
    return np.array(rows)


def table(path, rows, header=HEADER):
    np.savetxt(path, rows, "%.3f", ",", header=header, comments="")
    return read_recording(path)


def at_50_hz(rows):
    time_s = np.arange(len(rows) * 5 - 4) / 50
    velocities = [np.interp(time_s, rows[:, 0], axis) for axis in rows[:, 3:].T]
    return np.column_stack([time_s, np.repeat(rows[:, 1:3], 5, axis=0)[:-4], *velocities])


def with_gaps(rows):
    kept = (np.random.default_rng(0).random(len(rows)) > 0.2) & (rows[:, 0] % 40 < 33)
    return rows[kept][55:]


def with_glitches(rows):
    rows[50::97, 3] += 20
    return rows


@pytest.fixture(scope="module")
def ulog(tmp_path_factory):
    path = tmp_path_factory.mktemp("ulog") / "quadx.ulg"
    path.write_bytes(lzma.decompress((DATA / "quadx.ulg.xz").read_bytes()))
    return path


def test_it_writes_a_file_that_a_scenario_extends_and_keeps_what_exists(tmp_path):
    out = tmp_path / "quadx.toml"
    result = uavmec_json("calibrate", STEPS, "--check", RANDOM, "--out", out)
    assert result["fit_rms_m_s"] < result["check_rms_m_s"] < 0.3
    assert out.with_suffix(".png").read_bytes().startswith(b"\x89PNG")

    (tmp_path / "site.toml").write_text('extends = ["field", "quadx.toml"]')
    scenario = load_scenario(tmp_path / "site.toml")
    assert msgspec.to_builtins(scenario.airframe) == result["airframe"]
    assert compare(scenario.airframe, read_recording(RANDOM).segments, 0.1).rms_m_s < 0.3
    assert "--force" in refusal("calibrate", STEPS, "--out", out)


def test_a_ulog_gives_the_same_airframe_and_no_power_from_a_simulated_battery(ulog):
    found = calibrate(FIELD, [read_recording(ulog)], read_recording(RANDOM))
    assert found.airframe.check.rms_m_s < 0.4
    assert found.power is None


@pytest.mark.parametrize(
    ("truth", "damage"),
    [
        (SLUGGISH, with_gaps),
        (SLUGGISH, lambda rows: rows[::10]),
        (AGILE, at_50_hz),
        (AGILE, with_glitches),
        (CAPPED, lambda rows: rows[::-1]),
        (CAPPED, lambda rows: np.vstack([rows[:500], rows[500:] - [50, 0, 0, 0, 0]])),
    ],
    ids=["gaps", "1 Hz", "50 Hz", "glitches", "newest first", "pasted flights"],
)
def test_other_airframes_are_found_from_imperfect_tables(tmp_path, truth, damage):
    flight = table(tmp_path / "a.csv", damage(fly(truth, seed=1)))
    found = calibrate(FIELD, [flight], table(tmp_path / "b.csv", fly(truth, seed=2)))
    fit = found.airframe
    assert ("Set site.braking_m_s2" in " ".join(found.notes)) == (truth is SLUGGISH)
    assert fit.check.rms_m_s < 0.15 < 0.8 < fit.before_rms_m_s
    assert fit.after.max_speed_m_s == pytest.approx(min(truth.max_speed_m_s, 10), rel=0.05)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows * [1, 0, 0, 0.01, 0.01], "too little movement.*pattern=True"),
        (lambda rows: rows * [1, 0, 0, 0, 0] + [0, 5, 0, 5, 0], "change by only 0.0 m/s"),
        (lambda rows: rows * [1, 1, 1, 0, 0], "varies by only 0.00 m/s"),
        (lambda rows: rows * [1, 1, 1, np.nan, 1], "v_east_m_s has no values"),
        (lambda rows: rows[:1], "0 s of flight"),
        (lambda rows: rows * [1000, 1, 1, 1, 1], "Is t_s in seconds"),
        (lambda rows: rows * [1, 1, 1, 100, 100], r"line \d+: v_east_m_s .* Is it in m/s"),
        (lambda rows: rows[:, [0, 1, 2, 4, 3]], "north and east swapped"),
    ],
)
def test_a_flight_that_cannot_be_fitted_is_refused_with_the_cause(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        calibrate(FIELD, [table(tmp_path / "a.csv", change(fly(AGILE, seed=1, seconds=60)))])


def power_w(power, speeds):
    return np.vectorize(power.steady_w)(speeds)


def assert_is_heavy(power):
    speeds = np.linspace(0, 8, 9)
    assert power_w(power, speeds) == pytest.approx(power_w(HEAVY, speeds), rel=0.03)


@pytest.mark.parametrize(("hil_state", "packs"), [(0, 1), (0, 2), (1, 1)])
def test_power_comes_from_all_of_a_ulogs_packs_outside_hil(tmp_path, ulog, hil_state, packs):
    log = ULog(str(ulog))
    battery, motion = (
        log.get_dataset(n).data for n in ("battery_status", "vehicle_local_position")
    )
    speed = np.interp(
        battery["timestamp"], motion["timestamp"], np.hypot(motion["vx"], motion["vy"])
    )
    battery["current_a"] = (power_w(HEAVY, speed) / battery["voltage_v"] / packs).astype("f4")
    if packs == 2:
        second = copy.deepcopy(log.get_dataset("battery_status"))
        second.multi_id, second.msg_id = 1, max(each.msg_id for each in log.data_list) + 1
        log.data_list.append(second)
    status = log.get_dataset("vehicle_status").data
    status["hil_state"] = np.full_like(status["hil_state"], hil_state)
    log.write_ulog(str(tmp_path / "real.ulg"))
    flight = read_recording(tmp_path / "real.ulg")
    if hil_state:
        assert "PX4 was in HIL" in flight.power
    else:
        assert_is_heavy(calibrate(FIELD, [flight]).power.after)


def own_records(energy_source):
    yield flights.header(energy_source=energy_source)
    rng = np.random.default_rng(0)
    for time_s, east, north, vx, vy in fly(AGILE, seed=4).tolist():
        state = flights.vehicle(time_s, vx_m_s=vx, vy_m_s=vy)
        drawn_w = HEAVY.steady_w(np.hypot(vx, vy)) * rng.normal(1, 0.05)
        piloted = time_s < 20  # a handover: we say "stay", and the pilot flies
        yield msgspec.structs.replace(
            state, power_w=drawn_w, mode="position" if piloted else "offboard"
        )
        yield flights.setpoint(time_s, *((0, 0) if piloted else (east, north)))


def test_our_own_log_gives_the_airframe_and_measured_power(tmp_path):
    write_log(tmp_path / "real.mcap", own_records("measured"))
    found = calibrate(FIELD, [read_recording(tmp_path / "real.mcap")])
    assert found.airframe.fit.rms_m_s < 0.15
    assert_is_heavy(found.power.after)
    plot(found, tmp_path / "fit.png")

    write_log(tmp_path / "simulated.mcap", own_records("modelled"))
    assert "modelled" in read_recording(tmp_path / "simulated.mcap").power


def hover_over(channel, simulated=False):
    """A user walks away with plenty to send. Every other second goes to an idle one."""
    yield flights.header()
    names, sent = ["busy", "idle"], [0.0, 0.0]
    for slot in range(1200):
        time_s, distance_m, served = slot / 10, slot / 4, slot // 10 % 2
        users = [[200 + distance_m, 200, 9.0, 0.1], [200, 210, 0.01, 0.01]]
        yield flights.vehicle(time_s)
        yield records.Observation(
            time_s=time_s,
            slot=slot,
            names=names,
            uav=[200, 200, 0, 0, 0],
            users=users,
            fresh=[],
            late=False,
        )
        if slot % 10 == 0:
            unused = dict.fromkeys(["offered_mbit", "dropped_mbit", "held_mbit_s"], sent)
            yield records.Totals(
                time_s=time_s,
                slots=slot,
                names=names,
                sent_mbit=list(sent),
                server_held_mbit_s=0,
                energy_j=0,
                simulated=simulated,
                **unused,
            )
        yield records.Decision(time_s=time_s, slot=slot, vx_m_s=0, vy_m_s=0, user=names[served])
        sent[served] += (
            0.01 if served else 0.1 * channel.rate_mbit_s(np.array(distance_m), 30).item()
        )


def test_the_channel_comes_from_real_devices_that_filled_their_slots(tmp_path):
    wifi = AirToGround(bandwidth_mhz=6, transmit_dbm=-8, nlos_loss_db=12)
    write_log(tmp_path / "real.mcap", hover_over(wifi))
    found = calibrate(FIELD, [read_recording(tmp_path / "real.mcap")])
    distances = np.linspace(0, 300, 7)
    fitted = found.channel.after.rate_mbit_s(distances, 30)
    assert fitted == pytest.approx(wifi.rate_mbit_s(distances, 30), rel=0.03)
    assert list(found.tables()) == ["channel"]
    assert "pattern=True" in found.notes[-1]
    plot(found, tmp_path / "fit.png")

    write_log(tmp_path / "simulated.mcap", hover_over(wifi, simulated=True))
    assert len(read_recording(tmp_path / "simulated.mcap").throughput) == 0

    header, *rest = hover_over(wifi)
    town = header.scenario | {"town": {"built_share": 0.3}}
    write_log(tmp_path / "town.mcap", [msgspec.structs.replace(header, scenario=town), *rest])
    assert len(read_recording(tmp_path / "town.mcap").throughput) == 0


def test_damaged_ulogs_are_read_up_to_the_damage_or_refused(tmp_path, ulog, capsys):
    whole, rng, path = ulog.read_bytes(), random.Random(0), tmp_path / "damaged.ulg"
    read = 0
    for _ in range(25):
        data = bytearray(whole[: rng.randrange(len(whole) // 2)])
        for _ in range(rng.randrange(30)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(data)
        try:
            read += bool(read_recording(path).segments)
        except InputError as error:
            assert "damaged.ulg" in str(error)
    assert read > 3
    assert capsys.readouterr().out == ""


def test_a_researcher_s_own_airframe_is_fitted_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(
        "from sim_bridge.physics.airframe import Airframe\n"
        "class Lag(Airframe, frozen=True):\n"
        "    rate_per_s: float = 1.0\n"
        "    def move(self, drone, command, step_s, chance=None):\n"
        "        change = (command - drone.velocity_m_s) * self.rate_per_s * step_s\n"
        "        return drone._replace(velocity_m_s=drone.velocity_m_s + change)\n"
    )
    start = load_scenario("field", ["airframe.kind=own.py:Lag"])
    truth = msgspec.structs.replace(start.airframe, rate_per_s=2.5)
    found = calibrate(start, [table(Path("a.csv"), fly(truth, seed=1, seconds=40))])
    Path("out").mkdir()
    Path("out/fit.toml").write_text(found.toml())
    assert load_scenario("out/fit.toml").airframe.rate_per_s == pytest.approx(2.5, rel=0.02)
