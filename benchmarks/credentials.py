"""What stripping credential headers adds to an LLM call on Relay 0.6, with an ATOF file as the output."""

import sys
import time

import relay_compat
from benchmarks.figures import Figure, typical
from benchmarks.on_release import measured

CALLS, ROUNDS = 2000, 7
HISTORIES = (2, 40)  # messages; the request is copied through Python, so the cost grows with it


def measure() -> list[Figure]:
    figures = []
    for messages in HISTORIES:
        rounds = [
            [measured("0.6.0", __name__, str(messages), mode) for mode in ("strip", "keep")] for _ in range(ROUNDS)
        ]
        stripped, kept = typical(rounds)
        name = f"credential stripping on 0.6, CPU per LLM call of {messages} messages"
        figures.append(Figure(name, stripped, "µs", "strip_credentials=False", kept))
    return figures


def _microseconds(messages: str, mode: str) -> float:
    from nemo_relay import LLMRequest, llm

    content = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Go on. " * 30}] * int(messages)}
    config = {"version": 3, "atof": {"enabled": True, "sinks": [{"type": "file", "filename": "events.jsonl"}]}}
    document = {"version": 1, "components": [{"kind": "observability", "config": config}]}
    with relay_compat.activate(document, strip_credentials=mode == "strip"):
        started = time.process_time()
        for _ in range(CALLS):
            llm.call_end(llm.call("openai", LLMRequest({"Authorization": "Bearer made-up"}, content)), {"id": "1"})
    return (time.process_time() - started) / CALLS * 1e6


if __name__ == "__main__":
    print(_microseconds(*sys.argv[1:]))
