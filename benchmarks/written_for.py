"""What `written_for` costs: for a managed call, for `auto`, and for an interpreter that never imports Relay."""

import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import venv
from functools import partial
from pathlib import Path
from subprocess import PIPE

from benchmarks.figures import Figure, typical
from relay_compat._release_cache import ensure
from relay_compat._written_for.launch import Launch

CALLS, CALL_ROUNDS, START_ROUNDS = 100, 41, 101
PACKAGES, AUTO_ROUNDS = 200, 15
# The same calls, on any line.
CALLS_MODULE = """
import nemo_relay
from nemo_relay import LLMRequest, llm, tools
result = getattr(nemo_relay, "ToolExecutionResult", dict)
async def give_result(_):
    return result({})
async def give_response(_):
    return {}
KINDS = {
    "a managed tool call": lambda: tools.execute("tool", {}, give_result),
    "a managed LLM call": lambda: llm.execute("llm", LLMRequest({}, {}), give_response),
    "a plain tool's call": lambda: tools.execute("tool", {}, lambda _: result({})),
}
"""
# `written_for` hooks every call in its process, so the raw side has a process of its own. The two take turns.
TURNS = f"""
import asyncio, sys, time
if sys.argv[1:]:
    import relay_compat
    relay_compat.written_for(sys.argv[1])
from calls import KINDS
async def main():
    for kind in sys.stdin:
        call, began = KINDS[kind.strip()], time.process_time()
        for _ in range({CALLS}):
            await call()
        print((time.process_time() - began) / {CALLS} * 1e6, flush=True)
asyncio.run(main())
"""
KINDS = {"a managed tool call": 1.15, "a managed LLM call": 1.15, "a plain tool's call": None}
MOVES = (("0.6", "0.11.2"), ("0.11", "0.6.0"), ("0.11", "0.9.4"))
# Prints the milliseconds that it takes to find the lines of a script and of a package, and how many of those go to
# reading the packages' metadata. A line that is given by hand is checked against that too.
FINDING_LINES = """
import sys, time, nemo_relay, relay_compat._written_for.declaring
from pathlib import Path
from relay_compat._detect.own_line import OwnLines
from relay_compat._registry import installed
release, began = installed(), time.process_time()
lines = OwnLines(release, map(Path, sys.path), __file__)
searched = time.process_time()
found = [lines.release_of(file).line.name for file in (__file__, "site-packages/package_0/__init__.py")]
assert found == ["0.8", "0.7"], found
print((time.process_time() - began) * 1e3, (searched - began) * 1e3)
"""


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as home:
        folder, environment = Path(home), {"HOME": home, "PYTHONPATH": str(ensure("0.11.2"))}
        calls = [figure for line, release in MOVES for figure in _calls(folder, line, release)]
        return [*calls, _auto(folder, environment), _child_start(environment), _start_without_the_variable(folder)]


def _calls(folder: Path, line: str, release: str) -> list[Figure]:
    (folder / "calls.py").write_text(CALLS_MODULE)
    environment = {"HOME": str(folder), "PYTHONPATH": str(ensure(release))}
    start = partial(subprocess.Popen, cwd=folder, env=environment, stdin=PIPE, stdout=PIPE, text=True)
    figures = []
    with start([sys.executable, "-c", TURNS, line]) as adapted, start([sys.executable, "-c", TURNS]) as raw:
        for kind, most in KINDS.items():
            ours, theirs = typical([[_turn(child, kind) for child in (adapted, raw)] for _ in range(CALL_ROUNDS)])
            figures.append(Figure(f"{kind} as {line} on {release}, CPU", ours, "µs", "raw", theirs, most))
    return figures


def _turn(child: "subprocess.Popen[str]", kind: str) -> float:
    assert child.stdin and child.stdout
    print(kind, file=child.stdin, flush=True)
    return float(child.stdout.readline())


def _auto(folder: Path, environment: dict[str, str]) -> Figure:
    """Every package has a long description and many files, and one in fifty requires Relay."""
    for number in range(PACKAGES):
        info = folder / f"site-packages/package_{number}-1.0.dist-info"
        info.mkdir(parents=True)
        requires = [f"other-{each}>=1" for each in range(20)]
        requires += ["nemo-relay>=0.7,<0.8; python_version >= '3.11'"] if number % 50 == 0 else []
        head = f"Metadata-Version: 2.1\nName: package_{number}\nVersion: 1.0\n"
        (info / "METADATA").write_text(
            head + "".join(f"Requires-Dist: {each}\n" for each in requires) + "\n" + "x" * 10**4
        )
        files = (f"package_{number}/{name}.py,," for name in ("__init__", *range(200)))
        (info / "RECORD").write_text("\n".join(files))
    (folder / "pyproject.toml").write_text('[project]\nname = "app"\ndependencies = ["nemo-relay==0.8.*"]\n')
    (folder / "app.py").write_text(FINDING_LINES)
    crowded = environment | {"PYTHONPATH": f"{environment['PYTHONPATH']}{os.pathsep}{folder / 'site-packages'}"}
    runs = (subprocess.check_output([sys.executable, "app.py"], cwd=folder, env=crowded) for _ in range(AUTO_ROUNDS))
    auto, by_hand = (statistics.median(map(float, each)) for each in zip(*(run.split() for run in runs), strict=True))
    name = f"finding lines by `auto` among {PACKAGES} packages, imports included, CPU"
    return Figure(name, auto, "ms", "checking a line given by hand", by_hand, most_value=50)


def _child_start(environment: dict[str, str]) -> Figure:
    hooked = Launch(None, "0.6", {}, {}, ".").environment(environment, first=0)
    ours, theirs = typical([[_milliseconds(hooked), _milliseconds(environment)] for _ in range(START_ROUNDS)])
    name = "start of a child that never imports Relay, under run --written-for, CPU"
    return Figure(name, ours, "ms", "plain python", theirs, most_value=round(theirs + 5, 1))


def _start_without_the_variable(folder: Path) -> Figure:
    """Two empty environments, of which one has our `.pth` file."""
    for name in ("with", "without"):
        venv.create(folder / name, symlinks=True)
    (site_packages,) = folder.glob("with/lib/*/site-packages")
    shutil.copy(Path(sysconfig.get_path("purelib"), "relay_compat.pth"), site_packages)
    pythons = [str(folder / name / "bin/python") for name in ("with", "without")]
    ours, theirs = typical([[_milliseconds({}, python) for python in pythons] for _ in range(START_ROUNDS)])
    name = "start of an interpreter without RELAY_COMPAT_RUN, CPU"
    return Figure(name, ours, "ms", "without relay-compat", theirs, most_value=round(theirs + 1, 1))


def _milliseconds(environment: dict[str, str], python: str = sys.executable) -> float:
    """The CPU time of an interpreter that does nothing. A difference of a millisecond drowns in wall time."""
    usage = os.wait4(os.posix_spawn(python, [python, "-c", ""], environment), 0)[2]
    return (usage.ru_utime + usage.ru_stime) * 1e3
