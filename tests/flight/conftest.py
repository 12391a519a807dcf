import sys

import pytest
from _pytest.runner import runtestprotocol

from tests.flight.rig import Rig

_TRIES = 3


@pytest.fixture
def rig(tmp_path, request):
    # The tap's thread must win the interpreter back after every system call that it makes.
    interval_s = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    request.addfinalizer(lambda: sys.setswitchinterval(interval_s))
    rig = Rig(tmp_path, request.config.getoption("--px4"))
    yield rig
    request.node.breakdown = rig.breakdown()
    rig.close()


def pytest_runtest_protocol(item, nextitem):
    """Fly a failed test again, with a warning, only if a breakdown of the simulation ended it.

    That is a second fault on top of the staged one. The observer must have seen it on its own
    link, so nothing that the agent does or fails to do can earn another try by itself.
    """
    if "rig" not in item.fixturenames:
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for tries_left in reversed(range(_TRIES)):
        item.breakdown = None
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        if not (tries_left and item.breakdown and any(r.failed for r in reports)):
            break
        item.warn(pytest.PytestWarning(f"flown again: {item.breakdown}"))
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
