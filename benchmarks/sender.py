"""What `reliable=True` costs: CPU for an agent turn beside Relay's own exporter, and memory through an outage.

The time is that of all threads, from the first turn until the last span is delivered to another process.
"""

import asyncio
import json
import resource
import sys
import time
from contextlib import closing
from typing import Any

import relay_compat
from benchmarks.figures import Figure, typical
from benchmarks.on_release import measured
from relay_compat._sender import wire
from relay_compat._sender.queue import MEMORY_CAP
from relay_compat._verify.receivers import HttpReceiver, Request

RELEASES = ("0.6.0", "0.11.2")
TURNS, ROUNDS = 500, 25
TURNS_A_SECOND, LARGE_PROMPT, OUTAGE_SECONDS = 50, 50_000, 30  # twice what the queue holds


class Collector(HttpReceiver):
    """Counts spans, or is away."""

    def __init__(self, status: int) -> None:
        self.status, self.spans = status, 0
        super().__init__()

    def take(self, request: Request) -> int:
        self.spans += len(wire.unpack(request.body))
        return self.status


def measure() -> list[Figure]:
    figures = []
    for release in RELEASES:
        with closing(Collector(200)) as collector:
            ours, native = typical(measured(release, __name__, "cpu", collector.url))
        if collector.spans != (expected := (ROUNDS + 1) * 2 * TURNS * 2):
            raise RuntimeError(f"{collector.spans} of {expected} spans arrived on {release}")
        figures.append(Figure(f"reliable on {release}, CPU a turn", ours, "µs", "native", native, most_ratio=1.1))
    with closing(Collector(503)) as collector:
        growth = measured(RELEASES[-1], __name__, "memory", collector.url)
    return [*figures, Figure("reliable, memory gained in an outage", growth, "MiB", "the cap", MEMORY_CAP / 2**20, 1)]


def _document(url: str) -> dict[str, Any]:
    return {"opentelemetry": {"enabled": True, "endpoints": [{"type": "openinference", "endpoint": url}]}}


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


def _microseconds(url: str, reliable: bool) -> float:
    with relay_compat.activate(_document(url), reliable=reliable):
        started = time.process_time()
        asyncio.run(_turns(TURNS, 2000))
    return (time.process_time() - started) / TURNS * 1e6


def _cpu(url: str) -> list[list[float]]:
    return [[_microseconds(url, reliable) for reliable in (True, False)] for _ in range(ROUNDS + 1)][1:]


def _memory(url: str) -> float:
    """Beyond the peak of the same work with a collector that is there."""

    def peak_after(url: str, seconds: int) -> float:
        with relay_compat.activate(_document(url), reliable=True, close_timeout=1):
            asyncio.run(_turns(seconds * TURNS_A_SECOND, LARGE_PROMPT, 1 / TURNS_A_SECOND))
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    with closing(Collector(200)) as healthy:
        usual = peak_after(healthy.url, OUTAGE_SECONDS // 3)
    return peak_after(url, OUTAGE_SECONDS) - usual


if __name__ == "__main__":
    print(json.dumps({"cpu": _cpu, "memory": _memory}[sys.argv[1]](sys.argv[2])))
