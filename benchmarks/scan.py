"""`scan` on a fleet with large lockfiles, beside parsing each in full; and on one with much source, beside grep."""

import json
import os
import random
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import tomli

from benchmarks.figures import Figure

PROJECTS = 1000
LOCK_BYTES = 850_000
CODEBASES = 200
# Each of those has a copy of these packages of the standard library: some 150 files and 2 MB.
PACKAGES = (
    "asyncio",
    "concurrent",
    "email",
    "http",
    "importlib",
    "json",
    "logging",
    "multiprocessing",
    "urllib",
    "xml",
)
RELEASES = ("0.6.0", "0.7.3", "0.8.4", "0.11.2")
SOURCE = """\
import asyncio

from nemo_relay import plugin, subscribers


async def main(config):
    activation = await plugin.initialize(config)
    await asyncio.to_thread(subscribers.flush)
    return activation
"""
DOCUMENT = """\
version = 1

[[components]]
kind = "observability"

[components.config]
version = 3
atof = { enabled = true, sinks = [{ type = "file", filename = "events.jsonl" }] }
"""
# The scan's own process reports its peak, since a child's ru_maxrss starts from its parent's.
SCAN = """\
import re, sys
from relay_compat._cli import main
main(["scan", *sys.argv[1:], "--format", "json"])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr)
"""


def measure() -> list[Figure]:
    return [*_with_locks(), *_with_source()]


def _with_locks() -> list[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        _write_fleet(small, PROJECTS)
        _write_fleet(large, 10 * PROJECTS)
        seconds, megabytes = min(_scan(small, PROJECTS) for _ in range(3))
        large_seconds, _ = _scan(large, 10 * PROJECTS)
        for folder in small.iterdir():
            (folder / "plugins.toml").write_text(DOCUMENT)
        with_documents, _ = _scan(small, PROJECTS)
        start = _cpu_seconds()
        for lock in small.glob("*/uv.lock"):
            tomli.loads(lock.read_text())
        parsing = _cpu_seconds() - start
    return [
        Figure("scan of 1,000 projects", seconds, "s", "tomli on each lock", parsing, most_ratio=1 / 15),
        Figure("its peak memory", megabytes, "MB", "all the locks", PROJECTS * LOCK_BYTES / 1e6, most_value=150),
        Figure("scan of 10,000 projects", large_seconds, "s", "scan of 1,000", seconds, most_ratio=11),
        Figure("scan of 1,000, each with a document too", with_documents, "s", "tomli on each lock", parsing),
    ]


def _with_source() -> list[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        fleet, library = Path(scratch, "fleet"), Path(scratch, "library")
        for name in PACKAGES:
            source = Path(sysconfig.get_path("stdlib"), name)
            shutil.copytree(source, library / name, ignore=shutil.ignore_patterns("__pycache__"))
        _write_fleet(fleet, CODEBASES)
        for folder in fleet.iterdir():
            shutil.copytree(library, folder / "src", copy_function=os.link)
        megabytes_of_source = CODEBASES * sum(path.stat().st_size for path in library.rglob("*.py")) / 1e6
        turns = [(*_scan(fleet, CODEBASES, "--to", "0.11"), _grep(fleet)) for _ in range(3)]
    seconds, megabytes, grep = map(min, zip(*turns, strict=True))
    name = f"scan --to of {CODEBASES} projects with {megabytes_of_source:.0f} MB of Python"
    return [
        Figure(name, seconds, "s", "grep over the same files", grep),
        Figure("its peak memory", megabytes, "MB", "all the source", megabytes_of_source, most_value=150),
    ]


def _grep(root: Path) -> float:
    start = _cpu_seconds()
    words = ["grep", "-rlF", "--include=*.py", "-e", "nemo_relay", "-e", "relay_compat", str(root)]
    found = subprocess.run(words, capture_output=True, check=True).stdout
    assert len(found.splitlines()) == CODEBASES
    return _cpu_seconds() - start


def _scan(root: Path, projects: int, *options: str) -> tuple[float, float]:
    start = _cpu_seconds()
    done = subprocess.run([sys.executable, "-c", SCAN, root, *options], capture_output=True, check=True, text=True)
    seconds = _cpu_seconds() - start
    versions = [project["detection"]["version"] for project in json.loads(done.stdout)["projects"]]
    assert versions == [RELEASES[number % len(RELEASES)] for number in range(projects)]
    return seconds, int(done.stderr.split()[-1]) * 1024 / 1e6


def _cpu_seconds() -> float:
    """Of this process and its children. Other work on the machine disturbs that less than it does the clock."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def _write_fleet(root: Path, projects: int) -> None:
    """Locks are hard links, which spares the disk; nothing in a scan tells them from copies."""
    for number in range(projects):
        folder = root / f"service-{number:05}"
        folder.mkdir(parents=True)
        (folder / "pyproject.toml").write_text(f'[project]\nname = "s{number}"\ndependencies = ["nemo-relay>=0.6"]\n')
        (folder / "agent.py").write_text(SOURCE)
        if number < len(RELEASES):
            (folder / "uv.lock").write_text(_lock(RELEASES[number]))
        else:
            os.link(root / f"service-{number % len(RELEASES):05}" / "uv.lock", folder / "uv.lock")


def _lock(release: str) -> str:
    """A lock as uv writes it, with Relay in the middle."""
    entries: list[str] = []
    chance, size = random.Random(release), 0
    while size < LOCK_BYTES:
        entries.append(_entry(f"package-{len(entries)}", "1.2.3", chance))
        size += len(entries[-1])
    entries.insert(len(entries) // 2, _entry("nemo-relay", release, chance))
    return 'version = 1\nrequires-python = ">=3.11"\n' + "".join(entries)


def _entry(name: str, version: str, chance: random.Random) -> str:
    wheels = "".join(
        f'    {{ url = "https://files.example.invalid/packages/{chance.getrandbits(256):064x}/'
        f'{name.replace("-", "_")}-{version}-cp3{tag}-abi3-manylinux_2_17_x86_64.whl", '
        f'hash = "sha256:{chance.getrandbits(256):064x}", size = {chance.randrange(10**7)}, '
        'upload-time = "2026-01-02T03:04:05.678Z" },\n'
        for tag in range(chance.choice((1, 1, 2, 8, 40)))
    )
    return (
        f'\n[[package]]\nname = "{name}"\nversion = "{version}"\n'
        'source = { registry = "https://example.invalid/simple" }\n'
        'dependencies = [\n    { name = "package-0", marker = "python_full_version < \'3.13\'" },\n]\n'
        f"wheels = [\n{wheels}]\n"
    )
