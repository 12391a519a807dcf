"""The three things that the bridge can feed: a board, PX4 SITL that it launches, or the user's."""

import contextlib
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sim_bridge.live.hil import board
from sim_bridge.live.hil.aircraft import Aircraft
from sim_bridge.live.hil.lockstep import Lockstep
from sim_bridge.live.hil.pace import Pace
from sim_bridge.live.hil.peers import Peers
from sim_bridge.live.mavlink import MavLink
from sim_bridge.live.px4 import Home, Px4
from sim_bridge.physics.aircraft import Quadrotor
from sim_bridge.physics.power import Power
from uav_agent.errors import InputError

Figures = dict[str, float]


@dataclass(frozen=True)
class Bridge:
    """Each method feeds PX4 while `going()`. The first of `links` is the agent's."""

    quad: Quadrotor
    home: Home
    seed: int
    links: Sequence[str]
    going: Callable[[], bool]
    say: Callable[[str], None]
    curve: Power | None = None  # that the rotors are scaled to

    def feed_board(self, url: str) -> Figures:
        with contextlib.ExitStack() as stack:
            links = [stack.enter_context(MavLink(link)) for link in self.links]
            port = stack.enter_context(board.open_board(url))
            peers = Peers(links, board.admit(port, self.going))
            self.say(f"The board on {url} is in HIL mode; passing it on to {', '.join(self.links)}")
            aircraft = Aircraft(self.quad, self.home, self.seed, board.GPS_DELAY_S, self.curve)
            return _figures(aircraft, board.feed(port, aircraft, peers, self.going))

    def launch(self, sitl: Px4, speed: float) -> Figures:
        """Only the agent's link goes through us, to take the drain. PX4 serves the others."""

        def going() -> bool:
            sitl.check()
            return self.going()

        with (
            _listen(0) as server,
            MavLink(self.links[0]) as agent,
            MavLink("udpin://127.0.0.1:0") as autopilot,
        ):
            sitl.edit("px4-rc.mavlinksim", "$((4560+px4_instance))", str(server.getsockname()[1]))
            sitl.start(
                [autopilot.url.replace("udpin", "udpout"), *self.links[1:]],
                model="none_iris",
                speed=speed,
                home=self.home,
                parameters={
                    "EKF2_MULTI_IMU": 0,  # we send one IMU
                    "SENS_IMU_MODE": 1,
                    "MPC_THR_HOVER": self.quad.weight_n / self.quad.full_thrust_n,
                },
            )
            self.say(f"PX4 SITL, fed by the bridge, is starting on {', '.join(self.links)}")
            return self._lockstep(server, Peers([agent]), autopilot, speed, going)

    def await_sitl(self, port: int, speed: float) -> Figures:
        """That PX4 has its own links, so we only add the drain to the agent's."""
        with _listen(port) as server, MavLink(self.links[0]) as agent:
            self.say(
                f"Waiting for PX4 SITL on TCP port {server.getsockname()[1]}; "
                "start it with PX4_SIM_MODEL=none_iris"
            )
            return self._lockstep(server, Peers([agent]), None, speed, self.going)

    def _lockstep(
        self,
        server: socket.socket,
        peers: Peers,
        autopilot: MavLink | None,
        speed: float,
        going: Callable[[], bool],
    ) -> Figures:
        aircraft = Aircraft(self.quad, self.home, self.seed, curve=self.curve)
        return _figures(aircraft, Lockstep(aircraft, peers, autopilot).run(server, speed, going))


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        raise InputError(f"cannot listen on TCP port {port}; is another simulator on it?") from None


def _figures(aircraft: Aircraft, pace: Pace) -> Figures:
    return pace.figures() | {
        "energy_j": aircraft.body.energy_j,
        "battery_fraction": aircraft.battery_fraction,
    }
