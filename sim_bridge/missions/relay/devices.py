"""A relay mission's simulated users and servers in a flight, a slot at a time."""

from sim_bridge.missions.devices import Draft, Motion, device_names
from sim_bridge.missions.relay.layouts import layouts, users_over_time
from sim_bridge.missions.relay.scenario import RelayScenario
from uav_agent.net.wire import ServerSnapshot, Snapshot


class RelayDevices:
    def __init__(self, scenario: RelayScenario, seed: int) -> None:
        self.names = scenario.users.names
        self._over_time = users_over_time(scenario, seed)
        self._users = next(self._over_time).tolist()
        names, rows = (
            device_names("server", scenario.servers.count),
            layouts(scenario, seed).servers[0],
        )
        self._servers: list[Draft] = [
            (ServerSnapshot, {"name": name, "x_m": x, "y_m": y, "capacity_mbit_s": capacity})
            for name, (x, y, capacity) in zip(names, rows.tolist(), strict=True)
        ]

    def drafts(self, slot: int) -> list[Draft]:
        return self._servers + [
            (Snapshot, {"name": name, "x_m": x, "y_m": y, "backlog_mbit": mbit, "slot": slot})
            for name, (x, y, mbit) in zip(self.names, self._users, strict=True)
        ]

    def play(self, user: str | None, start: Motion, end: Motion) -> None:
        self._users = next(self._over_time).tolist()

    def account(self) -> tuple[list[float], dict[str, float]]:
        return [mbit for *_, mbit in self._users], {}
