import socket
import threading

import pytest

from sim_bridge.live.embedded import loop, protocol
from sim_bridge.live.embedded.vehicle import EmbeddedVehicle
from sim_bridge.live.mavlink import MavLink
from sim_bridge.scenario import load_scenario
from tests.flight.neighbours import Neighbour
from uav_agent.autopilot.link import Link
from uav_agent.errors import InputError
from uavmec.processes.supervisor import free_ports


@pytest.fixture
def url(monkeypatch):
    """A link with the embedded autopilot as system 7, and an ArduPilot plane as system 1."""
    monkeypatch.setattr(protocol, "SYSTEM", 7)
    address, stop = f"127.0.0.1:{free_ports(socket.SOCK_DGRAM, 1)[0]}", threading.Event()
    with MavLink(f"udpout://{address}", 7, 1) as link, Neighbour(f"udpout://{address}", 1, 3, 1):
        arguments = EmbeddedVehicle(load_scenario("field")), [link], 1, 0.1, stop
        (thread := threading.Thread(target=loop.run, args=arguments)).start()
        yield f"udpin://{address}"
        stop.set()
        thread.join()


def test_only_the_chosen_vehicle_is_heard_and_spoken_to(url):
    with Link(url, system_id=7) as link:
        link.start_streams()
        link.write_parameter("RTL_TYPE", 3)
        assert link.read_parameter("RTL_TYPE", int) == 3
        assert link.telemetry.clock_setbacks == 0
        assert link.telemetry.fix.time_s < 3600


def test_a_home_folder_that_cannot_be_written_costs_only_the_warnings(url, tmp_path, monkeypatch):
    (tmp_path / "home").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with Link(url, system_id=7) as link:
        link.start_streams()
        assert "set HOME" in link.telemetry.remarks.unread[0]


def test_an_id_that_nobody_has_is_answered_with_those_that_are_there(url):
    with pytest.raises(InputError, match=r"no system 9 .* system 1 \(ArduPilot fixed wing\)"):
        Link(url, timeout_s=1.5, system_id=9)
