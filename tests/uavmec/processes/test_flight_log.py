import errno

import pytest

from tests.ground_station.flights import serve_records
from uav_agent.errors import InputError
from uav_agent.log.entries import as_session
from uav_agent.log.mcap_file import LogWriter
from uavmec.processes.flight_log import FlightLog


def test_a_flights_name_is_its_own_even_while_no_station_runs(tmp_path):
    (log := tmp_path / "f.mcap").write_text("an earlier flight")
    first = FlightLog(log, force=True)
    (tmp_path / "link.mcap").symlink_to(log)
    for name in (log, tmp_path / "link.mcap"):
        with pytest.raises(InputError, match="still running"):
            FlightLog(name, force=True)
    assert first.finish(lambda _: None) is None
    assert FlightLog(log, force=True).finish(lambda _: None) is None
    assert log.read_text() == "an earlier flight"
    assert len(list(tmp_path.iterdir())) == 2


def test_with_no_room_to_merge_both_parts_stay_and_the_longer_gives_the_figures(
    tmp_path, monkeypatch, capsys
):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    logs, entries = FlightLog(tmp_path / "f.mcap", False), list(as_session(serve_records(2)))
    for path, part in ((logs.path, entries[:20]), (logs.onboard, entries)):
        with LogWriter(path) as writer:
            for entry in part:
                writer.write(entry)
    monkeypatch.setattr("os.fsync", full)
    flight = logs.finish(lambda _: None)
    assert (flight.path, flight.history.outcome) == (logs.onboard, "completed")
    assert "No space left" in capsys.readouterr().err
    assert sorted(tmp_path.iterdir()) == [logs.path, logs.onboard]
