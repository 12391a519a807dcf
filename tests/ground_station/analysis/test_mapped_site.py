"""A flight on a mapped site: its figures, its warnings and what its pages are given to draw."""

import pytest
from msgspec.structs import replace

import uavmec
from ground_station.web.timeline import Timeline
from tests.ground_station.flights import campus_records
from tests.support import write_log
from uav_agent.records import Header


def test_the_limiter_clearance_and_warnings_are_those_of_the_records(tmp_path):
    write_log(log := tmp_path / "a.mcap", campus_records())
    report = uavmec.report(log)
    (figures,) = report.to_dict()["flights"]
    assert figures["flown"]["limited_fraction"] == pytest.approx(0.25, abs=0.03)
    assert figures["flown"]["clearance_m"] == pytest.approx(
        10, abs=0.02
    )  # (6, 8) from a roof's edge
    assert figures["warnings"] == ["<b>untrained</b> (2 times)"]
    assert "warning, a: <b>untrained</b>" in str(report)
    assert report.page.index("<li>&lt;b&gt;untrained") < report.page.index('<dl class="tiles">')


def test_a_live_page_is_sent_each_shape_once(tmp_path):
    write_log(log := tmp_path / "a.mcap", campus_records())
    flight = uavmec.read_flight(log).flight
    first = Timeline(flight.history, flight.header, {})
    kinds = ["boundary", "zone", "zone", "home", "airspace", *["building"] * 17]
    assert first.tables["shapes"]["kind"] == kinds
    assert Timeline(flight.history, flight.header, first.rows).tables["shapes"]["kind"] == []


def test_an_older_log_claims_nothing_of_the_limiter(tmp_path):
    records = [replace(r, outline_m=()) if isinstance(r, Header) else r for r in campus_records()]
    write_log(log := tmp_path / "a.mcap", records)
    assert "limited_fraction" not in uavmec.read_flight(log).to_dict()["flown"]
