"""Turns that overlap get the right parents and keep their scope-local middleware; other programs don't change."""

from functools import cache
from pathlib import Path

import pytest

from support.documents import atif, document, endpoint, traces, trajectories

PLAYER = """
    sys.path.append(given["tests"])
    from support.overlapping_turns import PLAYS, run
    if given["is_activated"]:
        relay_compat.activate({"version": 4})
    answer({"release": nemo_relay.__file__, "plays": {name: run(name) for name in PLAYS}})
    if not given["is_activated"]:
        os._exit(0)  # raw Relay may crash while the interpreter shuts down
"""
TESTS = Path(__file__).parents[1]
THREE_TURNS = {"agent": None, "after": "agent"} | {
    name: parent
    for index in range(3)
    for name, parent in {
        f"turn{index}": "agent",
        f"mark{index}": f"turn{index}",
        f"tool{index}": f"turn{index}",
    }.items()
}
TWO_STREAMS = {"agent": None, "stream0": "agent", "stream1": "agent", "inner0": "stream0", "inner1": "stream1"}
TWO_STREAMS |= {"forbidden0": "inner0", "forbidden1": "inner1"}


@cache
def plays(relay, *, is_activated=True):
    answer = relay.run(PLAYER, tests=TESTS, is_activated=is_activated).answer
    assert relay.folder is None or Path(answer["release"]).is_relative_to(relay.folder)
    return answer["plays"]


@pytest.mark.parametrize(
    "play",
    [
        "first_in_first_out",
        "last_in_first_out",
        "agents_as_turns",
        "threads_that_copy_the_context",
        "threads_that_are_handed_the_stack",
    ],
)
def test_each_turn_is_a_child_of_the_agent(relay, play):
    assert plays(relay)[play] == {"parents": THREE_TURNS, "unended": [], "said": None}


@pytest.mark.parametrize(
    ("play", "parents", "said"),
    [
        (
            "after_one_mark",
            dict.fromkeys(["first", "turn0", "turn1"])
            | {"mark0": "turn0", "tool0": "turn0", "mark1": "turn1", "tool1": "turn1"},
            None,
        ),
        ("inside_plain_tools", {"agent": None} | dict.fromkeys(["tool0", "tool1", "inner0", "inner1"], "agent"), None),
        ("a_call_beside_a_turn", {"agent": None, "turn": "agent", "tool": "agent"}, "agent"),
        (
            "a_turn_that_outlives_its_parent",
            {"agent": None, "background": "agent", "tool": "background", "forbidden": "background", "next": None},
            True,
        ),
        (
            "a_handed_stack_on_which_a_sibling_is_deep",
            {"agent": None, "first": "agent", "deep": "first", "second": "agent"},
            None,
        ),
        ("siblings_that_name_their_parent", {"agent": None, "turn0": "agent", "turn1": "agent"}, None),
        ("streams_whose_steps_are_tasks", TWO_STREAMS, [True, True]),
        ("streams_whose_steps_are_on_a_pool", TWO_STREAMS, [True, True]),
        (
            "tasks_of_trio",
            {"agent": None, "turn0": "agent", "turn1": "agent", "mark0": "turn0", "mark1": "turn1"},
            None,
        ),
    ],
)
def test_other_shapes_of_overlap(relay, play, parents, said):
    assert plays(relay)[play] == {"parents": parents, "unended": [], "said": said}


def test_each_attempt_of_an_intercept_has_the_tool_under_its_own_scope(relay):
    played = plays(relay)["attempts_of_an_intercept_that_overlap"]
    assert (played["parents"]["inside one"], played["parents"]["inside two"]) == ("one", "two")
    assert (played["said"], played["unended"]) == ([True, True], [])


def test_a_nested_fan_out_has_every_parent_right(relay):
    played = plays(relay)["a_nested_fan_out"]
    assert len(played["parents"]) == 80
    assert played == {"parents": {name: name[:-1] or None for name in played["parents"]}, "unended": [], "said": None}


def test_a_turn_has_the_guardrails_of_its_parents_and_not_those_of_its_siblings(relay):
    inherited = ["root", "session", "agent", "late"]
    assert plays(relay)["guardrails"]["said"] == [[*inherited, "own0"], [*inherited, "own1"]]


def test_the_sanitizers_and_subscribers_of_the_parent_get_each_event_once(relay):
    heard = ["mark0 hidden", "mark1 hidden", "turn0 None", "turn0 None", "turn1 None", "turn1 None"]
    assert plays(relay)["sanitizers_and_subscribers"]["said"] == heard


def test_a_request_names_its_agents_and_its_trace(relay):
    expected = {"x-dynamo-session-id": "agent", "x-dynamo-parent-session-id": "s-1", "names the trace": True}
    assert plays(relay)["requests_of_steps"]["said"] == [expected, expected]
    of_agents = [expected | {"x-dynamo-session-id": name} for name in ("turn0", "turn1")]
    assert plays(relay)["requests_of_agents"]["said"] == of_agents


@pytest.mark.parametrize(
    "play",
    [
        "tasks_in_turn",
        "pushed_by_a_task_that_is_done",
        "pushed_on_a_pool_thread",
        "copies_of_one_context",
        "a_worker_that_was_started_earlier",
        "handed_over_after_other_stacks_were_made",
        "handed_on_by_a_context_that_was_handed_it",
        "a_scope_that_was_never_popped",
        "a_scope_that_an_intercept_opens",
    ],
)
def test_a_program_without_overlap_is_as_on_relay_alone(relay, play):
    assert plays(relay)[play] == plays(relay, is_activated=False)[play]


def test_relay_alone_fails_on_overlap(relay):
    assert "not at the top of the stack" in plays(relay, is_activated=False)["first_in_first_out"]["said"]


def test_overlapping_agents_are_in_one_trace_and_one_trajectory(relay, receiver):
    script = """
        sys.path.append(given["tests"])
        from support.overlapping_turns import agents_as_turns
        with relay_compat.activate(given["document"]) as activation:
            asyncio.run(agents_as_turns())
        answer(activation.report.delivery)
    """
    collector = receiver()
    whole = document(4, atif=atif(), opentelemetry=traces(endpoint(collector.url)))
    assert relay.run(script, tests=TESTS, document=whole).answer != "failed"
    assert len(collector.spans) == 7
    assert len({span.proto.trace_id for span in collector.spans}) == 1
    assert len({span.proto.flags for span in collector.spans}) == 1
    assert len(trajectories()) == 1


@pytest.mark.on_every_line_alike
def test_a_scope_that_waits_for_a_turn_is_delivered_at_the_close(relay, receiver):
    script = """
        async def background(go):
            with nemo_relay.scope.scope("background", nemo_relay.ScopeType.Function):
                await go.wait()
        async def main():
            async with relay_compat.activate(given["document"]) as activation:
                with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent):
                    task = asyncio.create_task(background(go := asyncio.Event()))
                    await asyncio.sleep(0)
                await asyncio.sleep(0.01)
                answer([(report := await activation.flush_async()).delivery, codes(report)])
            go.set()
            await task
        asyncio.run(main())
    """
    collector = receiver()
    done = relay.run(script, document=document(4, opentelemetry=traces(endpoint(collector.url))))
    assert done.answer == ["unknown", ["not-flushed"]]
    spans = {span.name: span.proto for span in collector.spans}
    assert {name: span.status.message for name, span in spans.items()} == {
        "agent": "",
        "background": "still open when relay-compat closed",
    }
    assert spans["agent"].end_time_unix_nano < spans["background"].end_time_unix_nano


@pytest.mark.on_every_line_alike
@pytest.mark.parametrize("owner", ["agent", "root"])
def test_a_guardrail_from_before_the_activation_still_applies(relay, owner):
    script = """
        sys.path.append(given["tests"])
        from support.overlapping_turns import agent, forbid, is_blocked, overlap
        from contextlib import nullcontext
        with agent() if given["owner"] == "agent" else nullcontext(nemo_relay.scope.get_handle()) as handle:
            forbid(handle, "forbidden")
            relay_compat.activate({"version": 4})
            async def attempt(_index, turn):
                return {"blocked": await is_blocked("forbidden"), "child": turn.parent_uuid == handle.uuid}
            answer(asyncio.run(overlap([attempt] * 3)))
    """
    assert relay.run(script, tests=TESTS, owner=owner).answer == [{"blocked": True, "child": True}] * 3


def test_turns_that_overlap_under_a_propagated_parent_are_its_children(relay):
    script = """
        relay_compat.written_for("0.11")
        from nemo_relay import PropagationContext, ScopeType, create_scope_stack_from_propagation, scope
        async def turn(together):
            scope.event("before")
            await together.wait()
            with scope.scope("turn", ScopeType.Function) as handle:
                await together.wait()
                return handle
        async def main():
            together = asyncio.Barrier(2)
            first, second = await asyncio.gather(turn(together), turn(together))
            answer(first.parent_uuid != second.uuid and second.parent_uuid != first.uuid)
        remote = "0b9f0b6e-58a7-4d0c-9d5e-3f6f4b1c2a77"
        with nemo_relay.use_scope_stack(create_scope_stack_from_propagation(PropagationContext(remote, remote))):
            asyncio.run(main())
    """
    assert relay.run(script).answer is True


def test_a_slow_sanitizer_holds_up_no_thread_with_a_stack_of_its_own(relay):
    if relay.since("0.7"):
        pytest.skip("sanitizers are queued from 0.7")
    script = """
        relay_compat.activate({"version": 4})
        from relay_compat._runtime import scope_stacks, turns
        scope_stacks.LOCK_SECONDS = turns.LOCK_SECONDS = 60
        together = threading.Barrier(2, timeout=20)
        def sanitize(event, fields):
            together.wait()
            return fields
        nemo_relay.guardrails.register_scope_sanitize_start("slow", 1, sanitize)
        threads = [threading.Thread(target=emit) for _ in range(2)]
        for action in (threading.Thread.start, threading.Thread.join):
            list(map(action, threads))
        answer(together.broken)
    """
    assert relay.run(script).answer is False
