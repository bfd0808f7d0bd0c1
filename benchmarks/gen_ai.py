"""The CPU per event of the `gen_ai` projection that we supply on Relay 0.6, beside its native `full` exporter.

The time is that of all threads, from the first event until the last span is delivered to another process.
"""

import sys
import time
from contextlib import closing

import relay_compat
from benchmarks.figures import Figure, typical
from benchmarks.on_v06 import measured
from relay_compat._verify import otlp
from relay_compat._verify.receivers import HttpReceiver

TURNS, SPANS_A_TURN, ROUNDS = 1500, 4, 15
REQUEST = {
    "model": "gpt-4o-mini",
    "temperature": 0.2,
    "messages": [
        {"role": "system", "content": "You answer questions about the weather. " * 5},
        {"role": "user", "content": "Will it rain in Oslo tomorrow?"},
    ],
}
RESPONSE = {
    "id": "chatcmpl-1",
    "model": "gpt-4o-mini-2024",
    "choices": [{"message": {"role": "assistant", "content": "Very likely. " * 10}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 60, "completion_tokens": 30, "total_tokens": 90},
}


def measure() -> list[Figure]:
    gen_ai, full = typical([[_microseconds(kind) for kind in ("gen_ai", "full")] for _ in range(ROUNDS)])
    return [Figure("gen_ai on 0.6, CPU per event", gen_ai, "µs", "0.6's native full", full, most_ratio=3)]


def _microseconds(kind: str) -> float:
    with closing(HttpReceiver()) as receiver:
        seconds = measured(__name__, kind, receiver.url)
    spans = len(otlp.spans(request.body for request in receiver.requests))
    if spans != TURNS * SPANS_A_TURN:
        raise RuntimeError(f"{kind} delivered {spans} of {TURNS * SPANS_A_TURN} spans")
    return seconds / (2 * spans) * 1e6


def _cpu_seconds(kind: str, url: str) -> float:
    """Calls without a codec are the costlier for us, since we then decode them."""
    from nemo_relay import LLMRequest, ScopeType, llm, scope, tools

    endpoint = {"type": kind, "endpoint": url, "max_queue_size": 32768}
    config = {"version": 3, "opentelemetry": {"enabled": True, "endpoints": [endpoint]}}
    document = {"version": 1, "components": [{"kind": "observability", "config": config}]}
    with relay_compat.activate(document, strip_credentials=False):
        started = time.process_time()
        for _ in range(TURNS):
            with scope.scope("agent", ScopeType.Agent), scope.scope("plan", ScopeType.Function):
                llm.call_end(llm.call("openai", LLMRequest({}, REQUEST)), RESPONSE)
                tools.call_end(tools.call("forecast", {"city": "Oslo"}), {"rain": 0.9})
    return time.process_time() - started


if __name__ == "__main__":
    print(_cpu_seconds(*sys.argv[1:]))
