"""The CPU of an agent turn whose spans are rewritten, filtered or made from events, beside Relay's own exporter.

The time is that of all threads, from the first event until the last span is delivered to another process.
"""

import asyncio
import sys
import time
from contextlib import closing
from typing import NamedTuple

import relay_compat
from benchmarks.figures import Figure, typical
from benchmarks.on_release import measured
from relay_compat._verify import otlp
from relay_compat._verify.receivers import HttpReceiver

TURNS, ROUNDS = 1500, 9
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
    native = Case(case.release, "full" if case.is_made else case.projection, "native", case.work)
    ours, theirs = typical([[_microseconds(case), _microseconds(native)] for _ in range(ROUNDS)])
    treatment = "as supplied" if case.treatment == "native" else case.treatment
    name = f"{case.projection} on {case.release}, {treatment}: CPU of {case.work}"
    target = 2 if case.is_made else 1.15
    return Figure(name, ours, "µs", f"native {native.projection}", theirs, most_ratio=target)


def _microseconds(case: Case) -> float:
    with closing(HttpReceiver()) as receiver:
        seconds = measured(case.release, __name__, case.projection, case.treatment, case.work, receiver.url)
    spans, wanted = len(otlp.spans(request.body for request in receiver.requests)), TURNS * SPANS_A_TURN[case.work]
    if spans != wanted:
        raise RuntimeError(f"{case} delivered {spans} of {wanted} spans")
    return seconds / TURNS * 1e6


async def _cpu_seconds(projection: str, treatment: str, work: str, url: str) -> float:
    from nemo_relay import LLMRequest, ScopeType, codecs, llm, scope

    endpoint = {"type": projection, "endpoint": url, "max_queue_size": 32768}
    endpoint["capture_content"] = treatment != "no content"
    document = {"version": 4, "opentelemetry": {"enabled": True, "endpoints": [endpoint]}}
    spans_as, codec = "0.11" if treatment == "spans_as" else None, codecs.OpenAIChatCodec()
    async with relay_compat.activate(document, spans_as=spans_as, strip_credentials=False):
        started = time.process_time()
        for _ in range(TURNS):
            request = LLMRequest({}, REQUEST)
            if work == "an agent turn":
                with scope.scope("agent", ScopeType.Agent):
                    await llm.execute("openai", request, lambda _: RESPONSE, codec=codec, response_codec=codec)
            else:
                await llm.execute("openai", request, lambda _: RESPONSE)
    return time.process_time() - started


if __name__ == "__main__":
    print(asyncio.run(_cpu_seconds(*sys.argv[1:])))
