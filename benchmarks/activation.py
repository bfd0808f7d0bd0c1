"""What `activate` costs beside raw Relay: at import, and for a whole short process."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import tomli_w

import relay_compat
from benchmarks.figures import Figure, typical
from relay_compat._release_cache import ensure
from relay_compat._verify.receivers import HttpReceiver

RELEASES = ("0.6.0", "0.7.3", "0.11.2")
START_ROUNDS = 31
EXAMPLE = Path(__file__).parent.parent / "examples" / "v3.toml"

IMPORT = "import time; began = time.perf_counter(); import {}; print(time.perf_counter() - began)"
PYDANTIC = "import pydantic\nclass Order(pydantic.BaseModel):\n    total: int\n"
ONE_SPAN = "nemo_relay.scope.pop(nemo_relay.scope.push('agent', nemo_relay.ScopeType.Agent))"
OURS = f"import nemo_relay, relay_compat\nwith relay_compat.activate('ours.toml'):\n    {ONE_SPAN}"
RAW_LIFECYCLE = """
import asyncio, os, nemo_relay
async def start(document):
    return await nemo_relay.plugin.initialize(document)
def stop(handle):
    async def close():
        await handle.close()
    if hasattr(handle, "close"):
        return asyncio.run(close())
    nemo_relay.subscribers.flush()
    nemo_relay.plugin.clear()
"""
RAW = f"""{RAW_LIFECYCLE}
import tomllib
with open("raw.toml", "rb") as file:
    handle = asyncio.run(start(tomllib.load(file)))
{ONE_SPAN}
stop(handle)
"""


def measure() -> list[Figure]:
    return [figure for release in RELEASES for figure in _on(release)]


def _on(release: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as home, closing(HttpReceiver()) as receiver:
        environment = {"PYTHONPATH": str(ensure(release)), "HOME": home}

        def run(source: str) -> tuple[float, str]:
            began = time.perf_counter()
            done = subprocess.run(
                [sys.executable, "-c", source], cwd=home, env=environment, capture_output=True, text=True
            )
            if done.returncode > 0:  # raw Relay may die of a signal as it exits, with its work done
                raise RuntimeError(done.stderr)
            return (time.perf_counter() - began) * 1000, done.stdout

        text = EXAMPLE.read_text().replace("http://localhost:", f"{receiver.url}/")
        Path(home, "ours.toml").write_text(text)
        raw = relay_compat.convert(Path(home, "ours.toml"), release).document
        Path(home, "raw.toml").write_text(tomli_w.dumps(raw))

        if release == RELEASES[-1]:
            pairs = [
                [float(run(IMPORT.format(name))[1]) * 1000 for name in ("relay_compat", "nemo_relay")] for _ in range(9)
            ]
            ours, theirs = typical(pairs)
            yield Figure("import relay_compat", ours, "ms", f"import nemo_relay {release}", theirs, most_value=15)
        for label, before, target in (("", "", None), (", pydantic in use", PYDANTIC, 1.4)):
            ours, theirs = typical([[run(before + source)[0] for source in (OURS, RAW)] for _ in range(START_ROUNDS)])
            yield Figure(f"a process with one span on {release}{label}", ours, "ms", "the raw script", theirs, target)
