import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

KEPT_VARIABLES = ("PATH", "LANG", "SYSTEMROOT", "PYTEST_CURRENT_TEST")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Gives every test its own HOME, working directory (returned) and environment."""
    for name in set(os.environ).difference(KEPT_VARIABLES):
        monkeypatch.delenv(name)
    for folder in ("home", "work"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""
    from support.commands import run_in_process

    return lambda *words: run_in_process(words, capsys)
