"""Programs that mix Relay's scopes and calls with the OpenTelemetry SDK's spans. Each span has a name of its own."""

import asyncio
import contextvars
import random
import sys
from contextlib import suppress

import nemo_relay
from nemo_relay import LLMRequest, ScopeType, llm, scope, tools
from opentelemetry import baggage, context, propagate, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

PLAYS = []
REMOTE_TRACE, REMOTE_PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
finished = InMemorySpanExporter()
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(finished))
span = provider.get_tracer("application").start_as_current_span


def play(function):
    PLAYS.append(function)
    return function


def run(plays=PLAYS):
    """What each play returned, and the SDK's spans."""
    said = {each.__name__: contextvars.Context().run(asyncio.run, each()) for each in plays}
    return {"said": said, "spans": [*map(described, finished.get_finished_spans())], "relay": nemo_relay.__file__}


def described(ended):
    return {
        "name": ended.name,
        "trace": f"{ended.context.trace_id:032x}",
        "id": f"{ended.context.span_id:016x}",
        "parent": f"{ended.parent.span_id:016x}" if ended.parent else "",
        "attributes": dict(ended.attributes),
    }


def step(name, **options):
    return scope.scope(name, ScopeType.Function, **options)


def result(value=1):
    return getattr(nemo_relay, "ToolExecutionResult", lambda plain: plain)(value)


def query(name):
    with span(name):
        return result()


def plain_tool(name, **options):
    return tools.execute(name, {}, lambda _: query(f"in {name}"), **options)


def async_tool(name):
    async def function(_):
        await asyncio.sleep(0)
        return query(f"in {name}")

    return tools.execute(name, {}, function)


def remote_request(flags):
    headers = {"traceparent": f"00-{REMOTE_TRACE}-{REMOTE_PARENT}-{flags}", "tracestate": "vendor=1"}
    context.attach(propagate.extract(headers))


def current_traceparent():
    propagate.inject(headers := {})
    return headers.get("traceparent")


@play
async def every_kind():
    said = {}

    def provider_call(request):
        query("in model")
        said.update(told=request.headers.get("traceparent"), current=current_traceparent())
        return {}

    async def chunks(_request):
        query("in stream")
        yield {"text": "a"}
        query("between chunks")
        yield {"text": "b"}

    with span("request"):
        with scope.scope("agent", ScopeType.Agent):
            query("in agent")
            await asyncio.gather(plain_tool("plain"), async_tool("async"), plain_tool("tagged", metadata={"a": 1}))
            await llm.execute("model", LLMRequest({}, {}), provider_call, metadata="no table")
            stream = await llm.stream_execute("stream", LLMRequest({}, {}), chunks, lambda _: None, dict)
            texts = [chunk["text"] async for chunk in stream]
            handle = tools.call("manual", {})
            tools.call_end(handle, query("in manual"))
            with span("phase"):
                await plain_tool("in phase")
                with step("step in phase"):
                    pass
        query("after agent")
    return said | {"texts": texts}


@play
async def calls_with_no_scope():
    async def request(name):
        with span(name):
            await asyncio.gather(plain_tool(f"{name} plain"), async_tool(f"{name} async"))

    await asyncio.gather(request("first"), request("second"))


@play
async def requests_in_one_session():
    async def request(name):
        remote_request("01")
        with span(name), step(f"turn of {name}"):
            await asyncio.sleep(0)
            await async_tool(f"tool of {name}")

    with scope.scope("session", ScopeType.Agent):
        await asyncio.gather(request("ann"), request("bob"))


@play
async def no_sdk_span_around():
    async def function(_):
        with step("sibling of a tool"):
            return query("under relay")

    with scope.scope("alone", ScopeType.Agent):
        await tools.execute("lone tool", {}, function)
    return current_traceparent()


@play
async def a_call_that_an_intercept_answers():
    async def cached(*_):
        return nemo_relay.ToolExecutionInterceptOutcome({})

    nemo_relay.intercepts.register_tool_execution("cache", 1, cached)
    nemo_relay.guardrails.register_tool_conditional_execution("allow", 1, lambda *_: None)
    with span("asks the cache"):
        await plain_tool("cached")
    nemo_relay.guardrails.deregister_tool_conditional_execution("allow")
    nemo_relay.intercepts.deregister_tool_execution("cache")


@play
async def writes_to_the_current_span():
    def function(_):
        trace.get_current_span().set_attribute("from a tool", baggage.get_baggage("user"))
        return result()

    context.attach(baggage.set_baggage("user", "ann"))
    with span("written to"), step("writer"):
        trace.get_current_span().set_attributes({"from a scope": trace.get_current_span().is_recording()})
        await tools.execute("writing tool", {}, function)


@play
async def an_unsampled_request():
    remote_request("00")
    with span("unsampled"), step("unsampled scope"):
        await plain_tool("unsampled tool")
        return current_traceparent()


@play
async def a_scope_that_ends_elsewhere():
    with span("hands over"):
        handle = scope.push("handed over", ScopeType.Function)
        await asyncio.to_thread(scope.pop, handle)
        query("after the hand-over")


@play
async def a_failure_and_an_early_close():
    closed = []

    async def failing(_):
        raise LookupError("no such note")

    async def endless(_request):
        try:
            while True:
                yield {}
                await asyncio.sleep(0.01)
        finally:
            closed.append(True)

    with span("fails"):
        with suppress(LookupError, RuntimeError):
            await tools.execute("failing", {}, failing)
        stream = await llm.stream_execute("endless", LLMRequest({}, {}), endless, lambda _: None, dict)
        await anext(stream)
        await stream.aclose()
    return closed


@play
async def relays_own_propagation():
    def captured(_=None):
        return {"own": nemo_relay.capture_traceparent(), "current": current_traceparent()}

    if hasattr(nemo_relay, "capture_traceparent"):
        with span("propagates"), step("captures"):
            return [captured(), (await tools.execute("capturing", {}, lambda _: result(captured()))).result]
    return []


async def marks():
    with span("logs"):
        scope.event("outside", severity=nemo_relay.LogSeverity.Info)
        with step("logging"):
            scope.event("inside", severity=nemo_relay.LogSeverity.Info)
            with span("logs again"):
                scope.event("deeper", severity=nemo_relay.LogSeverity.Info)


async def a_random_fan_out():
    """Threads, tasks, tools and both kinds of span, nested at random. Returns the parent that each should have."""
    parents = {}

    async def children(name, depth):
        await asyncio.sleep(random.Random(name).random() / 500)
        await asyncio.gather(*(node(f"{name}.{index}", name, depth - 1) for index in range(3 if depth else 0)))

    def on_a_thread(name, depth):
        with step(name):
            asyncio.run(children(name, depth))

    async def node(name, parent, depth):
        parents[name] = parent
        kind = random.Random(name).choice([step, step, span, plain_tool, on_a_thread]) if parent else span
        if kind is plain_tool:
            parents[f"in {name}"] = name
            await plain_tool(name)
        elif kind is on_a_thread:
            await asyncio.to_thread(on_a_thread, name, depth)
        else:
            with kind(name):
                await children(name, depth)

    sys.setswitchinterval(1e-5)
    nemo_relay.get_scope_stack()
    await asyncio.gather(*(node(f"request {index}", None, 4) for index in range(16)))
    return parents
