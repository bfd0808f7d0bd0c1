"""The CPU of an agent turn whose spans are rewritten, filtered or made from events, beside Relay's own exporter.

The time is that of all threads, from the first event until the last span is delivered to another process.
"""

import asyncio
import json
import logging
import sys
import time
from contextlib import closing
from typing import NamedTuple

import relay_compat
from benchmarks.figures import Figure, typical
from benchmarks.on_release import measured
from benchmarks.sender import Collector

TURNS, ROUNDS = 500, 15
SPANS_A_TURN = {"an agent turn": 2, "LLM calls without a codec": 1}
REQUEST = {
    "model": "gpt-4o-mini",
    "temperature": 0.2,
    "messages": [
        {"role": "system", "content": "You answer questions about the weather. " * 25},
        {"role": "user", "content": "Will it rain in Oslo tomorrow? " * 16},
    ],
}
RESPONSE = {
    "id": "chatcmpl-1",
    "model": "gpt-4o-mini-2024",
    "choices": [{"message": {"role": "assistant", "content": "Very likely. " * 40}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 400, "completion_tokens": 130, "total_tokens": 530},
}


class Case(NamedTuple):
    release: str
    projection: str
    treatment: str  # "spans_as", "no content", or "native" for neither
    work: str = "an agent turn"
    is_made: bool = False  # from events, and so set beside native `full`

    @property
    def native(self) -> "Case":
        return Case(self.release, "full" if self.is_made else self.projection, "native", self.work)


CASES = (
    Case("0.6.0", "full", "spans_as"),
    Case("0.6.0", "openinference", "spans_as"),
    Case("0.8.4", "openinference", "spans_as"),
    Case("0.10.4", "gen_ai", "spans_as"),
    Case("0.6.0", "full", "no content"),
    Case("0.11.2", "openinference", "no content"),
    Case("0.6.0", "gen_ai", "native", is_made=True),
    Case("0.6.0", "gen_ai", "spans_as", is_made=True),
    Case("0.8.4", "gen_ai", "spans_as", is_made=True),
    Case("0.6.0", "gen_ai", "spans_as", "LLM calls without a codec", is_made=True),
)


def measure() -> list[Figure]:
    return [*map(_figure, CASES)]


def _figure(case: Case) -> Figure:
    with closing(Collector(200)) as collector:
        ours, theirs = typical(measured(case.release, __name__, str(CASES.index(case)), collector.url))
    if collector.spans != (wanted := (ROUNDS + 1) * 2 * TURNS * SPANS_A_TURN[case.work]):
        raise RuntimeError(f"{case} delivered {collector.spans} of {wanted} spans")
    treatment = "as supplied" if case.treatment == "native" else case.treatment
    name = f"{case.projection} on {case.release}, {treatment}: CPU of {case.work}"
    return Figure(name, ours, "µs", f"native {case.native.projection}", theirs, most_ratio=2 if case.is_made else 1.15)


async def _microseconds(case: Case, url: str) -> float:
    from nemo_relay import LLMRequest, ScopeType, codecs, llm, scope

    endpoint = {"type": case.projection, "endpoint": url, "capture_content": case.treatment != "no content"}
    document = {"version": 4, "opentelemetry": {"enabled": True, "endpoints": [endpoint]}}
    spans_as, codec = "0.11" if case.treatment == "spans_as" else None, codecs.OpenAIChatCodec()
    async with relay_compat.activate(document, spans_as=spans_as, strip_credentials=False):
        started = time.process_time()
        for _ in range(TURNS):
            request = LLMRequest({}, REQUEST)
            if case.work == "an agent turn":
                with scope.scope("agent", ScopeType.Agent):
                    await llm.execute("openai", request, lambda _: RESPONSE, codec=codec, response_codec=codec)
            else:
                await llm.execute("openai", request, lambda _: RESPONSE)
    return (time.process_time() - started) / TURNS * 1e6


def _pairs(case: Case, url: str) -> list[list[float]]:
    """In alternating turns. The first pair pays for imports."""
    return [[asyncio.run(_microseconds(each, url)) for each in (case, case.native)] for _ in range(ROUNDS + 1)][1:]


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # each activation would say what content it adds
    print(json.dumps(_pairs(CASES[int(sys.argv[1])], sys.argv[2])))
