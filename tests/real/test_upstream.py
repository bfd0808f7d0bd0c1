"""Relay's own Python tests, unmodified, on the releases that they weren't written for.

RELAY_UPSTREAM names checkouts of NVIDIA/NeMo-Relay at v0.6.0 or v0.7.3, separated as in PATH.
"""

import os
import shutil
import tomllib
from pathlib import Path

import pytest

from relay_compat._releases import resolve

CHECKOUTS = [Path(each).absolute() for each in os.environ.get("RELAY_UPSTREAM", "").split(os.pathsep) if each]
# Of the tests that pass at home, the share that must pass on each other release.
TARGETS = {"0.6": {"0.11.2": 0.92}, "0.7": {"0.11.2": 0.92, "0.6.0": 0.75}}
OPTIONS = ["-q", "-x", "--tb=short", "--timeout=30", "-o", "asyncio_mode=auto", "-p", "upstream_plugin"]


def copy_tests(checkout):
    """Away from the checkout, whose own nemo_relay isn't built. `plugin` holds the tests of another package."""
    shutil.copytree(checkout / "python" / "tests", "python/tests", ignore=shutil.ignore_patterns("plugin"))
    shutil.copy(Path(__file__).with_name("upstream_plugin.py"), ".")
    Path("pytest.ini").write_text("[pytest]\npythonpath = .\n")


def passing(relay, *start):
    """A failed test leaves its intercepts behind, so a fresh process follows each."""
    log = Path.home() / f"{relay.version}.log"
    log.write_text("")
    env = {"UPSTREAM_LOG": str(log), "UPSTREAM_RELAY": str(relay.folder)}
    for file in sorted(Path("python/tests").rglob("test_*.py")):
        before = None
        while before != (before := log.read_text()):
            done = relay.python(*start, *OPTIONS, file, env=env, check=False, timeout=600)
            if done.code == pytest.ExitCode.OK:
                break
            with log.with_suffix(".failures").open("a") as failures:
                failures.write(done.out)
    return {line.removeprefix("passed ") for line in log.read_text().splitlines() if line.startswith("passed ")}


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("checkout", CHECKOUTS or [None], ids=str)
def test_most_of_a_lines_own_tests_pass_on_other_lines(checkout, release):
    assert checkout, "set RELAY_UPSTREAM to a checkout of Relay"
    line = resolve(tomllib.loads((checkout / "Cargo.toml").read_text())["workspace"]["package"]["version"]).line.name
    copy_tests(checkout)
    at_home = passing(release(resolve(line).version), "-m", "pytest")
    assert len(at_home) > 400
    shares = {}
    for version in TARGETS[line]:
        passed = at_home & passing(release(version), "-m", "relay_compat", "run", "--written-for", line, "-m", "pytest")
        shares[version] = len(passed) / len(at_home)
        print(f"{line}'s tests on {version}: {len(passed)} of {len(at_home)} ({shares[version]:.1%})")
    assert all(shares[version] >= target for version, target in TARGETS[line].items()), shares
