"""`relay_compat.subscribers` never hangs: not on a loop, in a callback, in a forked child or at exit."""


def test_flush_returns_wherever_it_is_called(relay):
    done = relay.run(
        """
        import threading
        from relay_compat import guardrails, subscribers, tools
        names, nested, seen = [], [], {}
        subscribers.register("names", lambda event: (names.append(event.name), nested.append(subscribers.flush())))

        async def main():
            emit("on-loop")
            seen["on an idle loop"] = subscribers.flush(), names.count("on-loop")
            guardrails.register_tool_sanitize_request("clean", 0, lambda name, args: {})
            tools.call_end(tools.call("queued", {}), {})
            seen["on a needed loop"] = subscribers.flush(0.2)
            seen["async"] = await subscribers.flush_async(), names.count("queued")
        asyncio.run(main())
        seen["in a subscriber"] = nested == [True] * 4

        gate = threading.Event()
        subscribers.register("stuck", lambda event: gate.wait())
        emit()
        seen["stuck"] = subscribers.flush(0.05), asyncio.run(subscribers.flush_async(0.05))
        gate.set()
        seen["freed"] = subscribers.flush(), subscribers.deregister("stuck"), subscribers.deregister("stuck")

        async def never_awaited(event): ...
        seen["refused"] = []
        for callback in (never_awaited, lambda: None, None):
            try:
                subscribers.register("bad", callback)
            except relay_compat.RelayCompatError as error:
                seen["refused"].append(isinstance(error, TypeError))
        answer(seen)
        """
    )
    assert done.answer == {
        "on an idle loop": [True, 2],
        "on a needed loop": not relay.since("0.7"),
        "async": [True, 2],
        "in a subscriber": True,
        "stuck": [False, False],
        "freed": [True, True, False],
        "refused": [True] * 3,
    }
    assert "hasn't returned" in done.err
    assert ("await the async form" in done.err) == relay.since("0.7")


def test_forks_and_exit(relay):
    done = relay.run(
        """
        from relay_compat import guardrails, scope_local, subscribers, tools
        ends = []
        def count(event):
            ends.append(event.name)
            if event.name == "last" and event.scope_category == "end":
                answer(ends.count("step"))
        subscribers.register("count", count)

        def in_a_child(*calls):
            if os.fork():
                return os.wait()
            outcomes = []
            for call in calls:
                try:
                    outcomes.append(call())
                except relay_compat.RelayCompatError as error:
                    outcomes.append("refused" if "post_fork" in str(error) else str(error))
            answer(outcomes)
            os._exit(0)

        async def use_a_tool():
            return await tools.execute("tool", {}, lambda args: "ran")

        in_a_child(lambda: asyncio.run(use_a_tool()), subscribers.flush)
        emit()
        subscribers.flush()
        in_a_child(subscribers.flush)
        asyncio.run(use_a_tool())
        in_a_child(
            lambda: asyncio.run(use_a_tool()),
            lambda: tools.call("tool", {}),
            subscribers.flush,
            lambda: asyncio.run(subscribers.flush_async()),
            lambda: subscribers.register("other", print),
            lambda: guardrails.register_mark_sanitize("other", 0, print),
            lambda: scope_local.register_subscriber(None, "other", print),
        )
        emit("last", children=2000)  # still queued when the script ends
        """
    )
    only_registered, emitted, started, delivered_at_exit = done.answers
    assert only_registered == ["ran", True]
    assert emitted == [True if relay.since("0.7") else "refused"]
    assert started == ["refused"] * 7
    assert delivered_at_exit == 4000
