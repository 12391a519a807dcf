"""`fly` in each of the three modes of hardware in the loop. They need real PX4: --px4 PATH."""

import contextlib
from pathlib import Path

import pytest

from tests.flight.boards import hitl_board, sih_board
from tests.flight.observer import OFFBOARD, Observer, sender_url
from tests.support import refusal, uavmec_json

SMALL = {"site.size_m": 100, "site.altitude_m": 6, "site.floor_m": 3}


@pytest.fixture
def px4(request):
    return Path(request.config.getoption("--px4") or pytest.skip("needs --px4"))


@pytest.fixture
def witness():
    with contextlib.closing(Observer()) as observer:
        yield observer


def fly(folder, *arguments, settings=SMALL):
    words = [f"--set={key}={value}" for key, value in settings.items()]
    words += ["--seconds=10", "--no-page", "--current-sensor", f"--log={folder / 'flight.mcap'}"]
    # From rest, the model's first heading follows the estimator's noise, which would decide 10 s.
    flight = uavmec_json("fly", "field", "--policy=centroid", *words, *arguments)
    assert flight["outcome"] == "completed"
    assert flight["energy_source"] == "modelled"
    assert flight["flown"]["delay_s"] == pytest.approx(flight["predicted"]["delay_s"], rel=0.15)
    return flight


def assert_flew_and_landed(witness):
    assert OFFBOARD in witness.modes_since(0)
    heights_m = [message.relative_alt / 1000 for message in witness.seen["GLOBAL_POSITION_INT"]]
    assert max(heights_m) == pytest.approx(6, abs=1.5)
    assert witness.landed
    assert witness.latest("HEARTBEAT").base_mode & 32  # the HIL flag


def test_sitl_in_lockstep_flies_a_heavy_airframe_in_gusts_far_from_px4_s_home(px4, tmp_path):
    heavy = {"mass_kg": 6, "thrust_n": 140, "arm_m": 0.45, "rotor_radius_m": 0.22, "drag_n_s_m": 1}
    air = {"wind_m_s": 5, "gust_m_s": 1.5, "battery_wh": 400}
    sydney = {"site.latitude_deg": -33.9, "site.longitude_deg": 151.2, "site.ground_amsl_m": 20}
    settings = SMALL | sydney | {f"quadrotor.{key}": value for key, value in (heavy | air).items()}
    flight = fly(tmp_path, "--autopilot=hil", f"--px4={px4}", "--speed=3", settings=settings)
    assert 550 < flight["energy_j"] / 10 < 1100  # the rotors', not the scenario's curve


def test_a_board_is_fed_over_serial(px4, tmp_path, witness):
    with hitl_board(px4, [sender_url(witness.link)]) as cable:
        flight = fly(tmp_path, f"--autopilot={cable.urls[1]}", "--hil", "--simulated")
    assert_flew_and_landed(witness)
    assert 120 < flight["energy_j"] / 10 < 280


def test_a_board_runs_its_own_physics_and_is_not_fed(px4, tmp_path, witness):
    with sih_board(px4, [sender_url(witness.link)]) as cable:
        assert "without the bridge" in refusal(
            "hil", "--board", cable.urls[1], "--link=udpin://127.0.0.1:0"
        )
        fly(tmp_path, f"--autopilot={cable.urls[1]}", "--simulated")
    assert_flew_and_landed(witness)


def test_a_board_set_up_for_real_flight_is_refused(px4, tmp_path):
    with hitl_board(px4, sys_hitl=0) as cable:
        words = f"--autopilot={cable.urls[1]}", "--hil", "--simulated", "--no-page"
        assert "SYS_HITL is 0" in refusal("fly", "field", *words, cwd=tmp_path)
