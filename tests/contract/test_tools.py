"""`relay_compat.tools` takes and gives plain results on every release."""

RESULTS = [{"rows": [1, 2]}, {"result": 1, "annotation": 2}, ["a"], "text", 0, False, None]


def test_results_are_plain(relay):
    done = relay.run(
        """
        from relay_compat import subscribers, tools
        ends = []
        subscribers.register("ends", lambda event: event.scope_category == "end" and ends.append(event.data))

        async def echo(args):
            await asyncio.sleep(0)
            return args["value"]

        forms = [lambda args: args["value"], echo, lambda args: echo(args)]

        async def main():
            return [[await tools.execute("echo", {"value": v}, form) for v in given["results"]] for form in forms]

        returned = asyncio.run(main())
        for value in given["results"]:
            tools.call_end(tools.call("manual", {}), value)
        subscribers.flush()
        answer([returned, ends])
        """,
        results=RESULTS,
    )
    assert done.answer == [[RESULTS] * 3, RESULTS * 4]


def test_it_stands_in_for_relays_module(relay):
    done = relay.run(
        """
        from relay_compat import subscribers, tools
        from relay_compat.tools import *
        events, seen = [], {}
        subscribers.register("all", lambda event: events.append(event.to_dict()))

        def fail(args):
            raise KeyError("no such row")

        async def main():
            with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent) as agent:
                begun = execute("first", {}, lambda args: 1, metadata={"team": "a"}, tool_call_id="call-1")
                await asyncio.wait([begun])
            seen["parent"] = agent.uuid
            seen["gathered"] = await asyncio.gather(*(execute("many", n, lambda n: n * 2) for n in range(3)))
            [failure] = await asyncio.gather(execute("failing", {}, fail), return_exceptions=True)
            seen["failure"] = [type(failure).__name__, "no such row" in str(failure)]
            wrap = getattr(nemo_relay, "ToolExecutionResult", lambda value: value)
            seen["wrapped already"] = await execute("wrapped", {}, lambda args: wrap("once"))
            slow = execute("slow", {}, lambda args: asyncio.sleep(60))
            slow.cancel()
            await asyncio.wait([slow])
            seen["cancelled"] = slow.cancelled()
            seen["flushed"] = await subscribers.flush_async()

        asyncio.run(main())
        start = next(event for event in events if event["name"] == "first")
        answer([seen, start, dir(tools) == sorted(nemo_relay.tools.__all__), hasattr(tools, "absent")])
        """
    )
    seen, start, same_names, has_absent = done.answer
    assert seen == {
        "parent": start["parent_uuid"],
        "gathered": [0, 2, 4],
        "failure": ["KeyError" if relay.since("0.10") else "RuntimeError", True],
        "wrapped already": "once",
        "cancelled": True,
        "flushed": True,
    }
    assert start["metadata"] == {"team": "a"}
    assert ("call-1" in str(start["category_profile"])) == relay.since("0.8")
    assert ("can't record the tool_call_id" in done.err) != relay.since("0.8")
    assert same_names and not has_absent


def test_a_mock_of_relays_function_is_heard_only_while_it_lasts(relay):
    script = """
        from unittest import mock
        with mock.patch("nemo_relay.tools.call_end") as mocked:
            relay_compat.tools.call_end("handle", 1)
        ends = []
        nemo_relay.subscribers.register("ends", lambda event: ends.append(event.data))
        relay_compat.tools.call_end(nemo_relay.tools.call("tool", 1), 2)
        relay_compat.subscribers.flush()
        answer([mocked.call_count, ends])
    """
    assert relay.run(script).answer == [1, [1, 2]]
