"""What `written_for` costs: for a managed call as 0.6 on 0.11, and for a child that never imports Relay."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.figures import Figure, typical
from relay_compat._release_cache import ensure
from relay_compat._written_for import launch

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
        return [*_calls(Path(home), environment), _child_start(environment)]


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
    hooked = environment | launch.variables(environment, line="0.6")
    ours, theirs = typical([[_milliseconds(hooked), _milliseconds(environment)] for _ in range(START_ROUNDS)])
    name = "start of a child that never imports Relay, under run --written-for"
    return Figure(name, ours, "ms", "plain python", theirs, most_value=round(theirs + 5, 1))


def _milliseconds(environment: dict[str, str]) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", ""], env=environment, check=True)
    return (time.perf_counter() - began) * 1e3
