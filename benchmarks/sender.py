"""What the defaults cost beside raw Relay: CPU for an agent turn, and memory in a burst and through an outage.

The time is that of all threads, from the first turn until the last span is delivered to another process. Raw Relay
runs in a process of its own, which takes turns with ours.
"""

import asyncio
import resource
import sys
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from typing import Any

import relay_compat
from benchmarks.figures import Figure, typical
from benchmarks.on_release import measured, started
from relay_compat._sender import wire
from relay_compat._sender.queue import MEMORY_CAP
from relay_compat._verify.receivers import HttpReceiver, Request

RELEASE = "0.11.2"
TURNS, ROUNDS = 300, 25
LARGE_PROMPT, LARGE_TURNS = 50_000, 1500  # twice what the queue holds
OUTAGE_PAUSE = 0.01


class Collector(HttpReceiver):
    """Counts spans, or is away."""

    def __init__(self, status: int) -> None:
        self.status, self.spans = status, 0
        super().__init__()

    def take(self, request: Request) -> int:
        self.spans += len(wire.unpack(request.body))
        return self.status


def measure() -> list[Figure]:
    return [_cpu_figure(), *_memory_figures()]


def _cpu_figure() -> Figure:
    with closing(Collector(200)) as collector, ExitStack() as stack:
        sides = [stack.enter_context(started(RELEASE, __name__, "cpu", way, collector.url)) for way in ("ours", "raw")]
        ours, raw = typical([[*map(_one_round, sides)] for _ in range(ROUNDS + 1)][1:])  # the first one imports
    if collector.spans != (expected := (ROUNDS + 1) * 2 * TURNS * 2):
        raise RuntimeError(f"{collector.spans} of {expected} spans arrived")
    return Figure(f"CPU of an agent turn on {RELEASE}", ours, "µs", "raw Relay", raw, most_ratio=1.1)


def _one_round(child: Any) -> float:
    print(file=child.stdin, flush=True)
    return float(child.stdout.readline())


def _memory_figures() -> list[Figure]:
    """Each is the peak beyond that of raw Relay, for the same work with a collector that is there."""

    def peak(way: str, status: int, pause: float) -> float:
        with closing(Collector(status)) as collector:
            return float(measured(RELEASE, __name__, "memory", way, collector.url, str(pause)))

    steady = peak("raw", 200, OUTAGE_PAUSE)
    gains = {
        "a burst": peak("ours", 200, 0) - peak("raw", 200, 0),
        "an outage": peak("ours", 503, OUTAGE_PAUSE) - steady,
        "an outage, with no spool": peak("no spool", 503, OUTAGE_PAUSE) - steady,
    }
    return [
        Figure(f"memory gained in {case}", gain, "MiB", "the cap", MEMORY_CAP / 2**20, 1)
        for case, gain in gains.items()
    ]


@asynccontextmanager
async def _exporting(way: str, url: str) -> AsyncIterator[None]:
    from nemo_relay import plugin

    settings = {
        "version": 4,
        "opentelemetry": {"enabled": True, "endpoints": [{"type": "openinference", "endpoint": url}]},
    }
    document = {"version": 1, "components": [{"kind": "observability", "config": settings}]}
    async with plugin.activate(document) if way == "raw" else relay_compat.activate(document, spool=way == "ours"):
        yield


async def _turns(number: int, prompt_bytes: int, pause: float = 0) -> None:
    from nemo_relay import LLMRequest, ScopeType, codecs, llm, scope

    async def model(_: object) -> dict[str, Any]:
        reply = {"index": 0, "message": {"role": "assistant", "content": "Yes. " * 20}, "finish_reason": "stop"}
        return {"model": "m", "choices": [reply], "usage": {"prompt_tokens": 500, "completion_tokens": 40}}

    codec, question = codecs.OpenAIChatCodec(), {"role": "user", "content": "x" * prompt_bytes}
    for _ in range(number):
        with scope.scope("agent", ScopeType.Agent):
            request = LLMRequest({}, {"model": "m", "messages": [question]})
            await llm.execute("chat", request, model, codec=codec, response_codec=codec)
        if pause:
            await asyncio.sleep(pause)


async def _microseconds(way: str, url: str) -> float:
    async with _exporting(way, url):
        began = time.process_time()
        await _turns(TURNS, 2000)
    return (time.process_time() - began) / TURNS * 1e6


async def _peak_mebibytes(way: str, url: str, pause: str) -> float:
    async with _exporting(way, url):
        await _turns(LARGE_TURNS, LARGE_PROMPT, float(pause))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    if sys.argv[1] == "memory":
        print(asyncio.run(_peak_mebibytes(*sys.argv[2:])))
    else:
        for _ in sys.stdin:
            print(asyncio.run(_microseconds(*sys.argv[2:])), flush=True)
