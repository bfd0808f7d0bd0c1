"""Under `written_for`, Relay's own propagation keeps a trace whole between any two lines."""

import json
from itertools import pairwise
from uuid import UUID

import pytest

from relay_compat._releases import LINES, resolve
from support.documents import document, endpoint, traces

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
REQUEST = "0b9f0b6e-58a7-4d0c-9d5e-3f6f4b1c2a77"
START = """
relay_compat.written_for(given["line"])
from nemo_relay import PropagationContext, ScopeType, create_scope_stack_from_propagation, scope, use_scope_stack
from nemo_relay import capture_propagation_context
relay_compat.activate(given["document"])
def under(context):
    return use_scope_stack(create_scope_stack_from_propagation(context))
async def tool(name, function):
    return await relay_compat.tools.execute(name, {}, lambda _: function())
"""
# A service in a chain. It calls on from inside a tool.
SERVICE = """
from contextlib import nullcontext
name = given["name"]
with under(PropagationContext.from_json(given["context"])) if given["context"] else nullcontext():
    with scope.scope(f"agent {name}", ScopeType.Agent):
        answer(asyncio.run(tool(f"tool {name}", lambda: capture_propagation_context().to_json())))
"""


def to(collector, projection="full"):
    return document(4, opentelemetry=traces(endpoint(collector.url, projection)))


def run(relay, script, collector, line="0.11", projection="full", **given):
    return relay.run(START + script, line=line, document=to(collector, projection), **given)


def places(collector):
    """Each span's trace and parent, by its name."""
    names = {span.proto.span_id: span.name for span in collector.spans}
    return {
        span.name: (span.proto.trace_id.hex(), names.get(span.proto.parent_span_id, span.proto.parent_span_id.hex()))
        for span in collector.spans
    }


def test_a_chain_of_programs_of_three_lines_is_one_trace(relay, receiver):
    collector, context, lines = receiver(), None, ["0.7", "0.8", "0.11"]
    for line in lines:
        context = run(relay, SERVICE, collector, line, name=line, context=context).answer
    assert_one_chain(collector, lines)


def assert_one_chain(collector, lines):
    found = places(collector)
    assert len({trace for trace, _ in found.values()}) == 1
    assert {name: parent for name, (_, parent) in found.items()} == {
        f"agent {lines[0]}": "",
        **{f"tool {line}": f"agent {line}" for line in lines},
        **{f"agent {line}": f"tool {before}" for before, line in pairwise(lines)},
    }


@pytest.mark.long
def test_a_chain_of_releases_is_one_trace_each_with_a_program_of_its_own_line(release, receiver):
    collector, context, names = receiver(), None, []
    for line in [*LINES, *reversed(LINES)]:
        names.append(name := f"{line} #{len(names)}")
        its_line = "0.7" if line == "0.6" else line
        context = run(release(resolve(line).version), SERVICE, collector, its_line, name=name, context=context).answer
    assert_one_chain(collector, names)


@pytest.mark.parametrize("projection", ["full", pytest.param("gen_ai", marks=pytest.mark.long)])
def test_a_w3c_parent_and_a_request_id_are_joined(relay, receiver, projection):
    script = """
w3c = {"traceparent": f"00-{given['trace']}-{given['parent']}-01", "tracestate": "vendor=1"}
contexts = {
    "w3c": PropagationContext(given["request"], **w3c),
    "unsampled": PropagationContext(given["request"], traceparent=w3c["traceparent"][:-1] + "0"),
    "request": PropagationContext(given["request"], root_uuid=given["request"]),
    "rootless": PropagationContext(given["request"][:-1] + "8"),
}
stacks = {name: create_scope_stack_from_propagation(context) for name, context in contexts.items()}
for name, stack in stacks.items():
    with use_scope_stack(stack):
        with scope.scope(name, ScopeType.Function) as handle:
            captured = capture_propagation_context()
        asyncio.run(tool(f"{name} tool", lambda: 1))
    answer([handle.uuid, captured.traceparent, captured.tracestate])
"""
    collector = receiver()
    done = run(relay, script, collector, projection=projection, trace=TRACE, parent=PARENT, request=REQUEST)
    ids = [UUID(uuid).hex for uuid, *_ in done.answers]
    found, request = places(collector), UUID(REQUEST).hex
    found = {name.removeprefix("execute_tool "): place for name, place in found.items()}
    assert found.pop("rootless tool")[1] == ""
    assert found == {
        **dict.fromkeys(["w3c", "w3c tool"], (TRACE, PARENT)),
        **dict.fromkeys(["request", "request tool"], (request, request[16:])),
        "rootless": (ids[3], ""),
    }
    assert {span.proto.trace_state for span in collector.spans if "w3c" in span.name} == {"vendor=1"}
    assert [captured for _, *captured in done.answers] == [
        [f"00-{TRACE}-{ids[0][16:]}-01", "vendor=1"],
        [f"00-{TRACE}-{ids[1][16:]}-00", None],
        [f"00-{request}-{ids[2][16:]}-01", None],
        [f"00-{ids[3]}-{ids[3][16:]}-01", None],
    ]


@pytest.mark.parametrize("line", ["0.7", pytest.param("0.11", marks=pytest.mark.long)])
def test_forked_tasks_stay_in_their_parents_trace(relay, receiver, line):
    script = """
async def turn(name):
    with scope.scope(name, ScopeType.Function):
        await asyncio.sleep(0)
        await tool(f"tool of {name}", lambda: 1)
        return json.loads(capture_propagation_context().to_json())["traceparent"].split("-")[1]
async def main():
    with scope.scope("agent", ScopeType.Agent):
        tasks = [asyncio.create_task(turn(name), context=nemo_relay.fork_asyncio_context()) for name in "ab"]
        answer(await asyncio.gather(*tasks))
asyncio.run(main())
"""
    collector = receiver()
    trace, other = run(relay, script, collector, line).answer
    parents = {"agent": "", "a": "agent", "b": "agent", "tool of a": "a", "tool of b": "b"}
    assert places(collector) == {name: (trace, parent) for name, parent in parents.items()}
    assert other == trace


def test_a_scope_that_was_open_before_the_first_capture_is_its_root(relay):
    script = """
        relay_compat.written_for("0.11")
        with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent) as agent:
            nemo_relay.capture_traceparent()
            with nemo_relay.scope.scope("step", nemo_relay.ScopeType.Function) as step:
                answer([agent.uuid, step.uuid, json.loads(nemo_relay.capture_propagation_context().to_json())])
    """
    agent, step, context = relay.run(script).answer
    traceparent = f"00-{UUID(agent).hex}-{UUID(step).hex[16:]}-01"
    assert context == {"version": 1, "root_uuid": agent, "parent_uuid": step, "traceparent": traceparent}


@pytest.mark.on_every_line_alike
def test_contexts_are_read_and_refused_as_the_newest_relay_does(relay, release):
    script = """
        relay_compat.written_for("0.11")
        def outcome(text):
            try:
                context = nemo_relay.PropagationContext.from_json(text)
                return [context.to_json(), context.to_traceparent()]
            except ValueError:
                return "refused"
        answer([*map(outcome, given["texts"])])
    """
    good, rooted = f"00-{TRACE}-{PARENT}-01", {"version": 1, "parent_uuid": REQUEST, "root_uuid": REQUEST}
    changes = [
        *({}, {"version": 2}, {"version": None}, {"root_uuid": None}, {"later_field": 1}),
        *({"parent_uuid": each} for each in (None, 7, "x", str(UUID(int=0)), UUID(REQUEST).hex.upper())),
        *({"traceparent": each} for each in (good, 7, "", "x", good.upper(), f"{good}-x", f"ff{good[2:]}")),
        *(
            {"traceparent": each}
            for each in (f"01{good[2:]}-x", good.replace(PARENT, "0" * 16), f" {good} ", f"{good[:-1]}3")
        ),
        *({"traceparent": good, "tracestate": each} for each in ("a=1,b=2", "a=1, b=2", "no pair", "A=1", "")),
        {"tracestate": "a=1"},
    ]
    texts = [*(json.dumps(rooted | change) for change in changes), "{", "[]", "null"]
    ours, newest = (each.run(script, texts=texts).answer for each in (relay, release("0.11.2")))
    assert dict(zip(texts, ours, strict=True)) == dict(zip(texts, newest, strict=True))
