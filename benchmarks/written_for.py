"""What `written_for` costs: for a managed call as 0.6 on 0.11, and for a child that never imports Relay."""

import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from pathlib import Path

from benchmarks.figures import Figure, typical
from relay_compat._release_cache import ensure
from relay_compat._written_for.launch import Launch

CALLS, CALL_ROUNDS, START_ROUNDS = 100, 61, 101
# The same calls, in a module for each line. Both take turns in one process, so that they share its warmth.
AS_0_6 = """
import nemo_relay
async def tool():
    await nemo_relay.tools.execute("tool", {}, lambda args: {})
async def llm():
    await nemo_relay.llm.execute("llm", nemo_relay.LLMRequest({}, {}), lambda request: {})
"""
RAW = """
from nemo_relay import LLMRequest, ToolExecutionResult
from nemo_relay.llm import execute as execute_llm
from nemo_relay.tools import execute as execute_tool
async def tool():
    await execute_tool("tool", {}, lambda args: ToolExecutionResult({}))
async def llm():
    await execute_llm("llm", LLMRequest({}, {}), lambda request: {})
"""
TURNS = f"""
import asyncio, json, time, raw, relay_compat
relay_compat.written_for(packages={{"old": "0.6"}})
import old
async def timed(call):
    began = time.process_time()
    for _ in range({CALLS}):
        await call()
    return (time.process_time() - began) / {CALLS} * 1e6
async def main():
    pairs = {{"tool": (old.tool, raw.tool), "LLM": (old.llm, raw.llm)}}
    turns = range({CALL_ROUNDS})
    print(json.dumps({{kind: [[await timed(call) for call in pair] for _ in turns] for kind, pair in pairs.items()}}))
asyncio.run(main())
"""


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "PYTHONPATH": str(ensure("0.11.2"))}
        return [*_calls(Path(home), environment), _child_start(environment), _start_without_the_variable(Path(home))]


def _calls(folder: Path, environment: dict[str, str]) -> list[Figure]:
    (folder / "old.py").write_text(AS_0_6)
    (folder / "raw.py").write_text(RAW)
    done = subprocess.run(
        [sys.executable, "-c", TURNS], cwd=folder, env=environment, stdout=subprocess.PIPE, check=True
    )
    figures = []
    for kind, rounds in json.loads(done.stdout).items():
        ours, theirs = typical(rounds)
        figures.append(Figure(f"a managed {kind} call as 0.6 on 0.11.2, CPU", ours, "µs", "raw", theirs, 1.15))
    return figures


def _child_start(environment: dict[str, str]) -> Figure:
    hooked = Launch(None, "0.6", {}, {}, ".").environment(environment, first=0)
    ours, theirs = typical([[_milliseconds(hooked), _milliseconds(environment)] for _ in range(START_ROUNDS)])
    name = "start of a child that never imports Relay, under run --written-for"
    return Figure(name, ours, "ms", "plain python", theirs, most_value=round(theirs + 5, 1))


def _start_without_the_variable(folder: Path) -> Figure:
    """Two empty environments, of which one has our `.pth` file."""
    for name in ("with", "without"):
        venv.create(folder / name, symlinks=True)
    (site_packages,) = folder.glob("with/lib/*/site-packages")
    shutil.copy(Path(sysconfig.get_path("purelib"), "relay_compat.pth"), site_packages)
    pythons = [str(folder / name / "bin/python") for name in ("with", "without")]
    ours, theirs = typical([[_milliseconds({}, python) for python in pythons] for _ in range(START_ROUNDS)])
    name = "start of an interpreter without RELAY_COMPAT_RUN"
    return Figure(name, ours, "ms", "without relay-compat", theirs, most_value=round(theirs + 1, 1))


def _milliseconds(environment: dict[str, str], python: str = sys.executable) -> float:
    began = time.perf_counter()
    subprocess.run([python, "-c", ""], env=environment, check=True)
    return (time.perf_counter() - began) * 1e3
