"""What `activate` costs beside raw Relay: at import, from start to close, and for each event."""

import json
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
START_ROUNDS, EVENT_ROUNDS, SCOPES = 31, 151, 2500
EXAMPLE = Path(__file__).parent.parent / "examples" / "v3.toml"

IMPORT = "import time; began = time.perf_counter(); import {}; print(time.perf_counter() - began)"
PYDANTIC = "import pydantic\nclass Order(pydantic.BaseModel):\n    total: int\n"
OURS = "import nemo_relay, relay_compat\nwith relay_compat.activate('ours.toml'):\n    pass"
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
    stop(asyncio.run(start(tomllib.load(file))))
"""
# Both ways take turns in one process, so that they share its warmth and the machine's mood.
EVENTS = f"""{RAW_LIFECYCLE}
import json, time, tomllib, relay_compat
document = tomllib.loads(open("raw.toml").read())
def timed():
    began = time.process_time()
    for _ in range({SCOPES}):
        with nemo_relay.scope.scope("step", nemo_relay.ScopeType.Function):
            pass
    nemo_relay.subscribers.flush()
    return (time.process_time() - began) / {2 * SCOPES} * 1e6
def raw():
    handle = asyncio.run(start(document))
    cost = timed()
    stop(handle)
    return cost
def ours():
    with relay_compat.activate(document, strip_credentials=False):
        return timed()
os.environ["OTEL_BSP_MAX_QUEUE_SIZE"] = "32768"
pairs = [[ours(), raw()] if turn % 2 else [raw(), ours()][::-1] for turn in range({EVENT_ROUNDS})]
print(json.dumps(pairs), flush=True)
os._exit(0)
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
        for label, before, target in (("", "", None), (", pydantic in use", PYDANTIC, 1.15)):
            ours, theirs = typical([[run(before + source)[0] for source in (OURS, RAW)] for _ in range(START_ROUNDS)])
            yield Figure(f"start, activate and close on {release}{label}", ours, "ms", "the raw script", theirs, target)

        settings = raw["components"][0]["config"]
        del settings["atif"]  # it would write a file for each scope
        settings["atof"]["sinks"][0]["mode"] = "overwrite"
        Path(home, "raw.toml").write_text(tomli_w.dumps(raw))
        ours, theirs = typical(json.loads(run(EVENTS)[1]))
        yield Figure(f"CPU per event on {release}", ours, "µs", "raw Relay", theirs, 1.03)
