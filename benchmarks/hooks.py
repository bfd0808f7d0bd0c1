"""What the hooks around Relay's scopes and calls cost, and what joining traces adds.

The time is the CPU of all threads, until the last span is delivered to another process. Hooks stay for the life of a
process, so each side of a comparison has its own, and the two take turns.
"""

import asyncio
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from typing import Any, NamedTuple

import relay_compat
from benchmarks.figures import Figure, typical
from benchmarks.on_release import started
from benchmarks.sender import Collector
from benchmarks.spans import REQUEST, RESPONSE

ROUNDS = 21


class Work(NamedTuple):
    repeats: int
    spans: int


WORK = {"an agent turn": Work(150, 3), "an empty scope": Work(2000, 1)}


class Case(NamedTuple):
    release: str
    work: str
    ours: str
    baseline: str
    most_ratio: float


CASES = (
    *(Case(release, "an agent turn", "hooks", "no hooks", 1.05) for release in ("0.6.0", "0.11.2")),
    *(Case(release, "an empty scope", "hooks", "no hooks", 1.10) for release in ("0.6.0", "0.11.2")),
    Case("0.6.0", "an agent turn", "joined", "not joined", 1.35),
    *(Case(release, "an agent turn", "joined", "not joined", 1.10) for release in ("0.7.3", "0.11.2")),
)


def measure() -> list[Figure]:
    return [*map(_figure, CASES)]


def _figure(case: Case) -> Figure:
    with closing(Collector(200)) as collector, ExitStack() as children:
        sides = [children.enter_context(_side(case, side, collector.url)) for side in (case.ours, case.baseline)]
        ours, theirs = typical([[side() for side in sides] for _ in range(ROUNDS + 1)][1:])  # the first one imports
    work = WORK[case.work]
    if collector.spans != (wanted := (ROUNDS + 1) * 2 * work.repeats * work.spans):
        raise RuntimeError(f"{case} delivered {collector.spans} of {wanted} spans")
    name = f"{case.ours} on {case.release}: CPU of {case.work}"
    return Figure(name, ours, "µs", case.baseline, theirs, case.most_ratio)


@contextmanager
def _side(case: Case, side: str, url: str) -> Iterator[Callable[[], float]]:
    """Starts a child, and gives the function that has it measure one round."""
    with started(case.release, __name__, case.work, side, url) as child:

        def one_round() -> float:
            print(file=child.stdin, flush=True)
            return float(child.stdout.readline())

        yield one_round


async def _agent_turn(request_span: Callable[[], Any]) -> None:
    import nemo_relay
    from nemo_relay import LLMRequest, ScopeType, codecs, llm, scope, tools

    codec, result = codecs.OpenAIChatCodec(), getattr(nemo_relay, "ToolExecutionResult", dict)
    with request_span(), scope.scope("agent", ScopeType.Agent):
        await llm.execute("openai", LLMRequest({}, REQUEST), lambda _: RESPONSE, codec=codec, response_codec=codec)
        await tools.execute("forecast", {"city": "Oslo"}, lambda _: result({"rain": True}))


async def _microseconds(work: str, side: str, url: str, request_span: Callable[[], Any]) -> float:
    from nemo_relay import ScopeType, scope

    document = {"version": 4, "opentelemetry": {"enabled": True, "endpoints": [{"type": "full", "endpoint": url}]}}
    async with relay_compat.activate(document, join_traces=side == "joined"):
        began = time.process_time()
        for _ in range(WORK[work].repeats):
            if work == "an agent turn":
                await _agent_turn(request_span)
            else:
                with scope.scope("step", ScopeType.Function):
                    pass
    return (time.process_time() - began) / WORK[work].repeats * 1e6


def _serve(work: str, side: str, url: str) -> None:
    request_span: Callable[[], Any] = nullcontext
    if side == "no hooks":
        from relay_compat._runtime import surrogates, turns

        surrogates.install = turns.install = lambda: None
    elif side.endswith("joined"):
        from opentelemetry.sdk.trace import TracerProvider

        tracer = TracerProvider().get_tracer("benchmark")
        request_span = lambda: tracer.start_as_current_span("request")  # noqa: E731
    for _ in sys.stdin:
        print(asyncio.run(_microseconds(work, side, url, request_span)), flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
