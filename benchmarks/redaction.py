"""What a redaction policy costs where relay-compat runs it, beside Relay's own redaction on the same release."""

import asyncio
import sys
import time
from typing import Any

import relay_compat
from benchmarks.figures import Figure, typical
from benchmarks.on_release import measured

STEPS, ROUNDS = 500, 5
EMAIL = {"action": "redact", "detector": "email"}
# Each policy, and the nearest one that Relay 0.6 runs by itself.
POLICIES = {
    "a detector": (EMAIL, EMAIL),
    "globs": (
        EMAIL | {"target_path_globs": ["/rows/*/to", "/messages/*/content", "/message"]},
        EMAIL | {"target_paths": ["/rows/0/to", "/messages/0/content", "/message"]},
    ),
    "the preset": ({"preset": "trajectory_context"},) * 2,
}


def measure() -> list[Figure]:
    figures = []
    for name in POLICIES:
        rounds = [[measured("0.6.0", __name__, name, who) for who in ("ours", "native")] for _ in range(ROUNDS)]
        ours, native = typical(rounds)
        title = f"our redaction on 0.6 with {name}, CPU per LLM call and tool call"
        figures.append(Figure(title, ours, "µs", "Relay's own redaction", native))
    return figures


def _document(builtin: Any) -> dict[str, Any]:
    outputs = {"version": 2, "atof": {"enabled": True, "sinks": [{"type": "file", "filename": "events.jsonl"}]}}
    policy = {"codec": "openai_chat", "builtin": builtin}
    parts = [{"kind": "observability", "config": outputs}, {"kind": "pii_redaction", "config": policy}]
    return {"version": 1, "components": parts}


async def _microseconds(name: str, who: str) -> float:
    import nemo_relay as relay

    text, codec = "Write to ann@example.com about the order. " * 5, relay.codecs.OpenAIChatCodec()
    request = relay.LLMRequest({}, {"model": "m", "messages": [{"role": "user", "content": text}] * 4})
    reply = {"model": "m", "choices": [{"message": {"role": "assistant", "content": text}}]}
    rows = {"rows": [{"to": "ann@example.com", "count": 1}] * 4}
    ours, native = map(_document, POLICIES[name])
    async with relay_compat.activate(ours, strip_credentials=False) if who == "ours" else relay.plugin.plugin(native):
        started = time.process_time()
        for _ in range(STEPS):
            await relay.llm.execute("chat", request, lambda _: reply, codec=codec, response_codec=codec)
            await relay.tools.execute("mail", rows, lambda args: args)
    seconds = time.process_time() - started
    await asyncio.sleep(0.05)  # Relay's threads may crash an interpreter that ends at once
    return seconds / STEPS * 1e6


if __name__ == "__main__":
    print(asyncio.run(_microseconds(*sys.argv[1:])))
