"""What code sees after `written_for`: its own line, however it looks, beside code for other lines."""

from pathlib import Path

import pytest

OLD_LIB = """
import importlib, nemo_relay
from nemo_relay import ToolExecutionInterceptOutcome

async def marking(name, args, next_call):
    return ToolExecutionInterceptOutcome([*await next_call(args), "0.6"])
nemo_relay.intercepts.register_tool_execution("old", 2, marking)

class Holder:
    relay = importlib.import_module("nemo_relay")
    async def call(self, tool):
        execute = self.relay.tools.execute
        return await execute("tool", {}, tool)

def importable(statement):
    try:
        exec(statement, dict(globals()))
    except ImportError:
        return False
    return True
"""
MIDDLE_LIB = """
from nemo_relay import ToolExecutionInterceptOutcome, intercepts

async def marking(name, args, next_call):
    return ToolExecutionInterceptOutcome([*(await next_call(args)).result, "0.8"])
intercepts.register_tool_execution("middle", 3, marking)
"""
THREE_LINES = """
from unittest import mock
relay_compat.written_for("0.11", packages={"old_lib": "0.6", "middle_lib": "0.8.1"})
relay_compat.written_for("0.11.0", packages={"old_lib": "0.6"})
import middle_lib, old_lib
from nemo_relay import ToolExecutionInterceptOutcome, ToolExecutionResult, tools, typed

async def marking(context, next_call):
    return ToolExecutionInterceptOutcome([*(await next_call(context.args)).result, "0.11"])

def failing(args):
    raise KeyError("k")

async def outcome(call):
    try:
        return await call
    except Exception as error:
        return repr(error)

async def main():
    nemo_relay.intercepts.register_tool_execution("new", 1, marking)
    new = lambda tool=lambda args: ToolExecutionResult([]): tools.execute("tool", {}, tool)
    plain = typed.JsonPassthrough()
    answer([
        (await new()).result,
        await old_lib.Holder().call(lambda args: []),
        (await typed.tool_execute("tool", {}, lambda args: ToolExecutionResult([]), plain, plain)).result,
        await relay_compat.tools.execute("tool", {}, lambda args: []),
    ])
    answer([await outcome(new(failing)), await outcome(old_lib.Holder().call(failing))])

    original = tools.execute
    with mock.patch("nemo_relay.tools.execute", mock.AsyncMock(return_value="outer")):
        with mock.patch.object(tools, "execute", mock.AsyncMock(return_value="inner")):
            patched = [await new()]
        patched += [await new(), await old_lib.Holder().call(lambda args: [])]
    answer([*patched, tools.execute is original])

    started, cancelled = asyncio.Event(), asyncio.Event()
    async def waiting(args):
        started.set()
        try:
            await asyncio.sleep(60)
        finally:
            cancelled.set()
    running = new(waiting)
    await started.wait()  # with no one awaiting it
    answer([asyncio.isfuture(running), running.cancel()])
    if given["cancels_tools"]:
        await asyncio.wait_for(cancelled.wait(), 30)
asyncio.run(main())

names = ("OpenInferenceConfig", "ToolExecutionResult", "diagnostics")
statements = [f"from nemo_relay import {name}" for name in names]
answer([old_lib.importable(each) for each in (*statements, "import nemo_relay.event_metadata")])
"""


def test_libraries_for_three_lines_share_a_process_and_an_intercept_chain(relay):
    (Path.home() / "old_lib.py").write_text(OLD_LIB)
    (Path.home() / "middle_lib.py").write_text(MIDDLE_LIB)
    results, errors, patched, cancelled, importable = relay.run(THREE_LINES, cancels_tools=relay.since("0.7")).answers
    marks = ["0.8", "0.6", "0.11"]
    assert results == 4 * [marks]
    assert errors[0] == "KeyError('k')"
    assert errors[1].startswith("RuntimeError(")
    assert "internal error: KeyError: 'k'" in errors[1]
    assert patched == ["inner", "outer", marks, True]
    assert cancelled == [True, True]
    assert importable == [True, False, False, False]


AS_0_6 = """
import dataclasses, inspect
from unittest import mock
relay_compat.written_for("0.6")
from nemo_relay import LLMRequest, guardrails, llm, pii_redaction, scope, subscribers, tools, typed

@dataclasses.dataclass
class Order:
    item: str
    note: str | None = None

class Broken(typed.JsonPassthrough):
    def decode_response(self, response):
        raise ValueError("undecodable")
    from_json = decode_response

def raised(call):
    try:
        call()
    except Exception as error:
        return type(error).__name__

async def chunks(request):
    yield 1

async def main():
    events = []
    subscribers.register("all", events.append)
    guardrails.register_tool_sanitize_request("hide", 1, lambda name, args: "hidden")
    guardrails.register_tool_conditional_execution("forbid", 1, lambda name, args: "no" if name == "rm" else None)
    tools.call_end(tools.call("tool", {"secret": 1}), 2)
    subscribers.flush()
    answer([event.data for event in events])
    request = LLMRequest({}, {})
    stream = await llm.stream_execute("stream", request, chunks, lambda chunk: None, lambda: 1 / 0)
    codec = typed.BestEffortAnyCodec()
    answer({
        "rejected": raised(lambda: tools.conditional_execution("rm", {})),
        "bad codec": raised(lambda: llm.call_end(llm.call("llm", request), {}, response_codec=Broken())),
        "later keyword": raised(lambda: scope.event("mark", severity=None)),
        "later signature": "tool_call_id" in inspect.signature(tools.execute).parameters,
        "later names": [hasattr(subscribers, "flush_async"), "use_scope_stack" in dir(nemo_relay)],
        "later member": hasattr(nemo_relay.AtofExporterConfig(), "allow_insecure"),
        "failed finalizer": [chunk async for chunk in stream],
        "rebuilt": typed.BestEffortAnyCodec().from_json(codec.to_json(Order("tea"))) == Order("tea"),
        "nulls": typed.DataclassCodec(Order).to_json(Order("tea")),
        "positions": pii_redaction.BuiltinConfig("redact", ["/a"], "x+").to_dict(),
        "typed codec error": await outcome(typed.tool_execute("t", 1, str, typed.JsonPassthrough(), Broken())),
    })
    with mock.patch.object(llm, "execute", mock.AsyncMock(return_value="mocked")):
        answer(await typed.llm_execute("llm", request, None, typed.JsonPassthrough()))
    answer(await typed.llm_execute("llm", request, lambda _: "real", typed.JsonPassthrough()))

async def outcome(call):
    try:
        await call
    except Exception as error:
        return type(error).__name__
asyncio.run(main())
"""


def test_a_program_for_0_6_keeps_its_lines_behaviour(relay):
    flushed, seen, *mocked = relay.run(AS_0_6).answers
    assert flushed == ["hidden", 2]
    assert seen == {
        "rejected": "RuntimeError",
        "bad codec": "RuntimeError",
        "later keyword": "TypeError",
        "later signature": False,
        "later names": [False, False],
        "later member": False,
        "failed finalizer": [1],
        "rebuilt": True,
        "nulls": {"item": "tea"},
        "positions": {"action": "redact", "target_paths": ["/a"], "pattern": "x+"},
        "typed codec error": "ValueError",
    }
    assert mocked == ["mocked", "real"]


AS_0_11 = """
import dataclasses
relay_compat.written_for("0.11")
from nemo_relay import LLMRequest, LogSeverity, MetricMeasurement, guardrails, llm, scope, subscribers, typed
from nemo_relay.event_metadata import register_injector

@dataclasses.dataclass
class Order:
    item: str
    note: str | None = None

async def allow(name, args):
    return None

async def chunks(request):
    yield 1

def refusal(call):
    try:
        call()
    except relay_compat.RelayCompatError as error:
        return str(error)

answer({
    "0.7": refusal(lambda: guardrails.register_tool_conditional_execution("allow", 1, allow)),
    "0.8": refusal(lambda: register_injector("none", 1, lambda event: {})),
    "0.8.1": refusal(lambda: nemo_relay.pii_redaction.BuiltinConfig(target_path_globs=["/*"])),
    "0.9": refusal(lambda: nemo_relay.pii_redaction.BuiltinConfig("trajectory_context")),
    "0.11": refusal(nemo_relay.current_scope_stack_snapshot),
    "0.11.2": refusal(lambda: nemo_relay.AtofExporter(nemo_relay.AtofExporterConfig()).runtime_diagnostics()),
})

async def main():
    events = []
    subscribers.register("all", lambda event: events.append(event.to_dict()))
    scope.event("mark", severity=LogSeverity.Warn)
    guardrails.register_llm_sanitize_response("broken", 1, lambda response, context: 1 / 0)
    request = LLMRequest({"Authorization": "canary"}, {})
    await llm.execute("llm", request, lambda _: {"text": "canary"})
    await subscribers.flush_async()
    guardrails.deregister_llm_sanitize_response("broken")
    try:
        [chunk async for chunk in await llm.stream_execute("stream", request, chunks, lambda _: None, lambda: 1 / 0)]
    except ZeroDivisionError:
        encoded = typed.BestEffortAnyCodec().to_json(Order("tea"))
        answer({
            "events": [event["name"] for event in events[:3]],
            "leaks": "canary" in json.dumps(events),
            "not allowed": typed.BestEffortAnyCodec().from_json(encoded) == encoded,
            "allowed": typed.BestEffortAnyCodec(allowed_types=[Order]).from_json(encoded) == Order("tea"),
            "nulls": typed.DataclassCodec(Order).to_json(Order("tea")),
            "removed": hasattr(nemo_relay.plugin, "clear"),
        })
asyncio.run(main())
"""


def test_a_program_for_0_11_gets_its_lines_behaviour_or_an_error_that_names_the_release(relay):
    done = relay.run(AS_0_11)
    refusals, seen = done.answers
    for needed, refusal in refusals.items():
        if relay.since(needed):
            assert refusal is None
        else:
            assert f"needs Relay {needed} or later, and {relay.version} is installed" in refusal
    assert seen == {
        "events": ["mark", "llm", "llm"],
        "leaks": False,
        "not allowed": True,
        "allowed": True,
        "nulls": {"item": "tea", "note": None},
        "removed": False,
    }
    assert ("can't record the severity of scope.event" in done.err) == (not relay.since("0.8"))


NEIGHBOURS = """
relay_compat.written_for("0.9", packages={"lib_0_7": "0.7", "lib_0_8": "0.8"})
import lib_0_7, lib_0_8

async def main():
    result = await nemo_relay.tools.execute("tool", {}, lambda args: nemo_relay.ToolExecutionResult(1, {"cost": 2}))
    return [result.result, result.annotation]

with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent) as agent:
    roots = [lib_0_8.capture().root_uuid, nemo_relay.capture_rootless_propagation_context().root_uuid]
    answer([roots, nemo_relay.capture_propagation_context().root_uuid == agent.uuid])
answer(asyncio.run(main()))
answer(lib_0_8.can_send_plain_http())
"""
LIB_0_7 = """
from nemo_relay import ToolExecutionInterceptOutcome, intercepts
async def adding(name, args, next_call):
    return ToolExecutionInterceptOutcome(await next_call(args) + 1)
intercepts.register_tool_execution("add", 1, adding)
"""
LIB_0_8 = """
from nemo_relay import OpenTelemetryConfig, OpenTelemetrySubscriber, capture_propagation_context as capture
def can_send_plain_http():
    try:  # never registered, so it sends nothing
        OpenTelemetrySubscriber(OpenTelemetryConfig("full", "http://collector.invalid:4318")).shutdown()
    except Exception:
        return False
    return True
"""


def test_roots_annotations_and_plain_http_are_each_lines_own(relay):
    if not relay.since("0.8"):
        pytest.skip("they need 0.8")
    (Path.home() / "lib_0_7.py").write_text(LIB_0_7)
    (Path.home() / "lib_0_8.py").write_text(LIB_0_8)
    roots, annotated, can_send = relay.run(NEIGHBOURS).answers
    assert roots == [[None, None], True]
    assert annotated == [2, {"cost": 2}]
    assert can_send == (relay.since("0.11") or not relay.since("0.9"))
