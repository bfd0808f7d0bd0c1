"""A pytest plugin for one turn at Relay's own tests: it leaves out those that earlier turns tried, and keeps a log."""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

LOG = Path(os.environ["UPSTREAM_LOG"])


def note(outcome, test):
    with LOG.open("a") as log:
        log.write(f"{outcome} {test}\n")


def pytest_sessionstart():
    assert Path(find_spec("nemo_relay").origin).is_relative_to(os.environ["UPSTREAM_RELAY"]), "another Relay would run"


def pytest_collection_modifyitems(items):
    tried = {line.partition(" ")[2] for line in LOG.read_text().splitlines()}
    items[:] = [item for item in items if item.nodeid not in tried]


def pytest_runtest_logstart(nodeid):
    note("tried", nodeid)  # beforehand, in case it takes the process down


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    item.is_passing = getattr(item, "is_passing", True) and report.passed
    if report.when == "teardown" and item.is_passing:
        note("passed", item.nodeid)
    return report
