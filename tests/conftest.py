import os
import signal
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, settings

from relay_compat._release_cache import ensure
from relay_compat._releases import LINES, resolve
from support.children import Relay

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the children that some tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

RELEASE_CACHE = str(Path(__file__).parent.parent / ".cache")
INNER_LINES = [*LINES][1:-1]
KEPT_VARIABLES = ("PATH", "LANG", "SYSTEMROOT", "PYTEST_CURRENT_TEST")
INSTALLER_ENVIRONMENT = {**os.environ, "XDG_CACHE_HOME": RELEASE_CACHE}


def pytest_addoption(parser):
    parser.addoption("--relay", action="append", help="a release for the contract suite; default: the installed one")
    parser.addoption("--long", action="store_true", help="run the tests marked `long` too")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("long"):
        config.hook.pytest_deselected(items=[item for item in items if is_long(item)])
        items[:] = [item for item in items if not is_long(item)]


def is_long(item):
    release = item.callspec.params.get("relay") if hasattr(item, "callspec") else None
    is_repeat = release and item.get_closest_marker("on_every_line_alike") and resolve(release).line.name in INNER_LINES
    return is_repeat or item.get_closest_marker("long")


def pytest_generate_tests(metafunc):
    if "relay" in metafunc.fixturenames and metafunc.config.getoption("relay"):
        metafunc.parametrize("relay", metafunc.config.getoption("relay"), indirect=True)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Gives every test its own HOME, working directory (returned) and environment."""
    for name in set(os.environ).difference(KEPT_VARIABLES):
        monkeypatch.delenv(name)
    for folder in ("home", "work"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", RELEASE_CACHE)
    monkeypatch.setattr("relay_compat._secrets._hidden", {})
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture(scope="session")
def release():
    """`release("0.7.3")` is that real release, installed into the cache on first use."""

    @cache
    def get(wanted):
        with patch.dict(os.environ, INSTALLER_ENVIRONMENT, clear=True):
            return Relay(wanted, ensure(wanted))

    return get


@pytest.fixture
def relay(request, release):
    """The release under test."""
    if hasattr(request, "param"):
        return release(request.param)
    try:
        return Relay(version("nemo-relay"))
    except PackageNotFoundError:
        pytest.skip("needs nemo-relay installed, or --relay VERSION")


@pytest.fixture
def receiver(request):
    """`receiver()` starts a loopback receiver: "http", "grpc", "websocket", or a port that is "down"."""
    from support.receivers import KINDS

    def start(kind="http", **behaviour):
        started = KINDS[kind](**behaviour)
        request.addfinalizer(started.close)
        return started

    return start


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""
    from support.commands import run_in_process

    return lambda *words: run_in_process(words, capsys)
