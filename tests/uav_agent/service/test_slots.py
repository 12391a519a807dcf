from types import SimpleNamespace

import pytest

from tests.uav_agent.service.test_roster import ANCHOR
from uav_agent.log.journal import Journal
from uav_agent.records import Totals
from uav_agent.service.roster import Roster
from uav_agent.service.slots import Slots, tick_at
from uav_agent.site import Site

HOVERING = {"position": (0, 0, 9), "velocity": (0, 0, 0), "mode": "offboard", "armed": True}


def test_totals_fall_on_whole_seconds_and_hold_their_energy_however_late_the_ticks():
    published = []
    journal = Journal(published.append, lambda _: None, lambda *_: 100.0)
    slots = Slots(25, 0.1, ANCHOR, None, Roster(Site(), ANCHOR), journal)
    for slot in range(26):
        time_s = 7 + slot / 10 + (0.03, 0.0, 0.08)[slot % 3]
        journal.vehicle(SimpleNamespace(time_s=time_s, battery_fraction=None, **HOVERING))
        (slots.end if slots.number(tick_at(time_s, 0.1)) == 25 else slots.account)(time_s)
    totals = {record.slots: record.energy_j for record in published if isinstance(record, Totals)}
    assert totals == pytest.approx({0: 0, 10: 100, 20: 200, 25: 250})
