"""The CPU of an agent turn with every default, beside that of Relay alone with its own exporter.

The time is that of all threads, from the first event until the last span is delivered to another process. Our hooks
stay for the life of a process, so each side has its own, and the two take turns.
"""

import asyncio
import json
import sys
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from typing import Any, NamedTuple

from benchmarks.figures import Figure, typical
from benchmarks.on_release import started

TURNS, ROUNDS, SPANS_A_TURN = 400, 15, 2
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
    output: str  # a projection, or "atif"
    most_ratio: float | None
    has_content: bool = True

    @property
    def raw(self) -> "Case":
        """0.6 has no `gen_ai`, so ours is set beside its `full`."""
        output = "full" if (self.release, self.output) == ("0.6.0", "gen_ai") else self.output
        return self._replace(output=output, has_content=True)


CASES = (
    Case("0.6.0", "openinference", 1.55),
    Case("0.7.3", "openinference", 1.55),
    Case("0.8.4", "openinference", 1.25),
    Case("0.10.4", "openinference", 1.25),
    Case("0.11.2", "openinference", 1.15),
    Case("0.6.0", "full", 1.55),
    Case("0.6.0", "gen_ai", 1.55),
    Case("0.7.3", "gen_ai", 1.55),
    Case("0.8.4", "gen_ai", 1.25),
    Case("0.10.4", "gen_ai", 1.25),
    Case("0.11.2", "gen_ai", 1.15),
    Case("0.11.2", "openinference", 1.15, has_content=False),
    Case("0.6.0", "atif", None),
    Case("0.10.4", "atif", None),
)


def measure() -> list[Figure]:
    return [*map(figure, CASES)]


def figure(case: Case) -> Figure:
    from benchmarks.sender import Collector
    from relay_compat import convert

    with closing(Collector(200)) as collector, ExitStack() as stack:
        documents = {
            "ours": _document(case, collector.url),
            "raw": convert(_document(case.raw, collector.url), case.release).document,
        }
        children = [
            stack.enter_context(started(case.release, __name__, side, json.dumps(document)))
            for side, document in documents.items()
        ]
        ours, theirs = typical([[*map(_one_round, children)] for _ in range(ROUNDS + 1)][1:])  # the first one imports
    wanted = 0 if case.output == "atif" else (ROUNDS + 1) * 2 * TURNS * SPANS_A_TURN
    if collector.spans != wanted:
        raise RuntimeError(f"{case} delivered {collector.spans} of {wanted} spans")
    name = f"{case.output} on {case.release}{'' if case.has_content else ', without content'}: CPU of an agent turn"
    return Figure(name, ours, "µs", f"raw {case.raw.output}", theirs, case.most_ratio)


def _document(case: Case, url: str) -> dict[str, Any]:
    if case.output == "atif":
        return {"version": 4, "atif": {"enabled": True, "output_directory": "trajectories"}}
    endpoint = {"type": case.output, "endpoint": url} | ({} if case.has_content else {"capture_content": False})
    return {"version": 4, "opentelemetry": {"enabled": True, "endpoints": [endpoint]}}


def _one_round(child: Any) -> float:
    print(file=child.stdin, flush=True)
    return float(child.stdout.readline())


@asynccontextmanager
async def _relay_alone(document: dict[str, Any]) -> AsyncIterator[None]:
    from nemo_relay import plugin, subscribers

    activation = await plugin.initialize(document)
    yield
    await asyncio.to_thread(subscribers.flush)
    await (activation.close() if hasattr(activation, "close") else asyncio.to_thread(plugin.clear))


def _activated(document: dict[str, Any]) -> Any:
    import relay_compat

    return relay_compat.activate(document)


async def _microseconds(side: str, document: dict[str, Any]) -> float:
    from nemo_relay import LLMRequest, ScopeType, codecs, llm, scope

    async def model(_: object) -> dict[str, Any]:
        return RESPONSE

    codec = codecs.OpenAIChatCodec()
    async with (_activated if side == "ours" else _relay_alone)(document):
        began = time.process_time()
        for _ in range(TURNS):
            with scope.scope("agent", ScopeType.Agent):
                await llm.execute("openai", LLMRequest({}, REQUEST), model, codec=codec, response_codec=codec)
    return (time.process_time() - began) / TURNS * 1e6


if __name__ == "__main__":
    for _ in sys.stdin:
        print(asyncio.run(_microseconds(sys.argv[1], json.loads(sys.argv[2]))), flush=True)
