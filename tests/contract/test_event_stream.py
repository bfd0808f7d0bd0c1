"""What Relay promises of its event stream holds on every release, and docs/spans.md says what differs."""

import json

from support.documents import atif, atof, document, endpoint, events, file_sink, traces, trajectories


def test_subscribers_history_and_skills(relay):
    done = relay.run(
        """
        from nemo_relay import LLMRequest, ScopeType, llm, scope
        from nemo_relay.codecs import OpenAIChatCodec
        from relay_compat import scope_local, subscribers, tools

        def listen(register, *where):
            heard = []
            register(*where, lambda event: heard.append(event.to_dict()))
            return heard

        lasting = listen(subscribers.register, "lasting")
        scope.event("before")
        late = listen(subscribers.register, "late")
        with scope.scope("agent", ScopeType.Agent) as agent:
            local = listen(scope_local.register_subscriber, agent, "local")
            scope.event("inside")
        scope.event("after")
        subscribers.deregister("lasting")
        scope.event("removed")
        subscribers.flush()
        answer([[event["name"] for event in heard if event["kind"] == "mark"] for heard in (lasting, late, local)])

        async def chat():
            roles = ("system", "user", "assistant", "user")
            content = {"model": "m", "messages": [{"role": role, "content": str(n)} for n, role in enumerate(roles)]}
            reply = await llm.execute("chat", LLMRequest({}, content), lambda r: r.content, codec=OpenAIChatCodec())
            assert reply == content  # the provider always gets all of it

        def fail(args):
            raise OSError("unreadable")

        async def main():
            with scope.scope("agent", ScopeType.Agent):
                await chat()
                await chat()
                scope.event("compaction")
                await chat()
                await chat()
                await tools.execute("Skill", {"skill": "by-tool", "args": "private"}, lambda args: "text")
                await tools.execute("read_file", {"path": "/skills/by-read/SKILL.md"}, lambda args: "text")
                await tools.execute("read_file", {"path": "/skills/partly/SKILL.md", "limit": 5}, lambda args: "text")
                failing = tools.execute("read_file", {"path": "/skills/by-failure/SKILL.md"}, fail)
                await asyncio.gather(failing, return_exceptions=True)
            await subscribers.flush_async()

        asyncio.run(main())
        answer([event for event in late if event["name"] == "chat" and event["scope_category"] == "start"])
        answer([event["data"] for event in late if event["name"] == "skill.load"])
        """
    )
    marks, chats, skills = done.answers
    assert marks == [["before", "inside", "after"], ["inside", "after", "removed"], ["inside"]]
    whole, trimmed = ["0", "1", "2", "3"], ["0", "3"]
    for requests in (
        [chat["data"]["content"] for chat in chats],
        [chat["category_profile"]["annotated_request"] for chat in chats],
    ):
        histories = [[message["content"] for message in request["messages"]] for request in requests]
        assert histories == [whole, trimmed, whole, trimmed]
    assert skills == [{"skill_name": name} for name in ("by-tool", "by-read", "by-failure")]


def test_outputs_outlast_a_failed_sink_and_an_open_scope(relay, receiver):
    full, inference, stream, down = receiver(), receiver(), receiver(), receiver("down")
    whole = document(
        4,
        opentelemetry=traces(endpoint(full.url), endpoint(inference.url, "openinference")),
        atof=atof({"type": "stream", "url": down.url}, file_sink(), {"type": "stream", "url": stream.url}),
        atif=atif(),
    )
    relay.run(
        """
        from nemo_relay import LLMRequest, ScopeType, llm, scope
        activation = relay_compat.activate(given["document"])
        with scope.scope("finished", ScopeType.Agent):
            scope.event("skill.load.inferred", data={"skill_name": "guessed"})
        with scope.scope("unfinished", ScopeType.Agent):
            request = LLMRequest({}, {"model": "m", "messages": [{"role": "user", "content": "asked so far"}]})
            llm.call_end(llm.call("chat", request), {"choices": [{"message": {"content": "said so far"}}]})
            activation.close()
        """,
        document=whole,
    )
    names = ["finished", "skill.load.inferred", "finished", "unfinished", "chat", "chat"]
    assert [event["name"] for event in events()] == [event["name"] for event in stream.events] == names
    for collector in (full, inference):
        marks = [event.name for span in collector.spans if span.name == "finished" for event in span.proto.events]
        assert marks == ["skill.load.inferred"]
    finished, partial = sorted(trajectories(), key=lambda trajectory: len(trajectory["steps"]))
    assert "skill.load.inferred" in json.dumps(finished)
    assert [step["message"] for step in partial["steps"]] == ["asked so far", "said so far"]


def test_the_differences_that_dashboards_see(relay, receiver):
    collectors = {kind: receiver() for kind in ("full", "openinference", "gen_ai")}
    endpoints = [endpoint(collector.url, kind) for kind, collector in collectors.items()]
    relay.run(
        """
        from nemo_relay import LLMRequest, ScopeType, codecs, llm, scope
        from relay_compat import tools
        openai, anthropic = codecs.OpenAIChatCodec(), codecs.AnthropicMessagesCodec()
        question, rules = {"role": "user", "content": "hi"}, {"role": "system", "content": "rules"}
        offered = [{"type": "function", "function": {"name": "search", "parameters": {}}}]
        asked = LLMRequest({}, {"model": "asked", "messages": [rules, question], "tools": offered})
        choice = {"message": {"role": "assistant", "content": "hello"}, "finish_reason": "tool_calls"}
        usage = {"input_tokens": 10, "output_tokens": 5}
        usage |= {"cache_read_input_tokens": 100, "cache_creation_input_tokens": 20}

        async def chunks(request):
            yield {"choices": [{"index": 0, "delta": {"content": "hello"}}]}

        async def main():
            async with relay_compat.activate(given["document"], spans_as="installed"):
                with scope.scope("agent", ScopeType.Agent), scope.scope("step", ScopeType.Function):
                    reply, coded = {"model": "answered", "choices": [choice]}, dict(codec=openai, response_codec=openai)
                    stream = await llm.stream_execute("openai", asked, chunks, id, lambda: reply, **coded)
                    [chunk async for chunk in stream]
                    request = LLMRequest({}, {"model": "cached", "max_tokens": 9, "messages": [question]})
                    cached = {"model": "cached", "content": [], "usage": usage}
                    await llm.execute("anthropic", request, lambda _: cached, codec=anthropic, response_codec=anthropic)
                    await asyncio.gather(tools.execute("failing", {"n": 0}, lambda _: 1 / 0), return_exceptions=True)
        asyncio.run(main())
        """,
        document=document(4, opentelemetry=traces(*endpoints), atof=atof(), atif=atif()),
    )
    full, inference, gen_ai = ({span.name: span for span in each.spans} for each in collectors.values())
    chat, cached = gen_ai["chat asked"].attributes, gen_ai["chat cached"].attributes
    is_supplied = not relay.since("0.7")  # our gen_ai follows 0.7.3

    def by_release(first, before, after, in_gen_ai=False):
        return after if relay.since(first) or (in_gen_ai and is_supplied) else before

    model = by_release("0.7", "asked", "answered")
    assert full["openai"].attributes["nemo_relay.model_name"] == model
    assert inference["openai"].attributes["llm.model_name"] == model
    assert inference["openai"].attributes.get("llm.system") == by_release("0.7", "rules", None)
    assert ("error.type" in full["failing"].attributes) == relay.since("0.7")
    for span in (full["failing"], inference["failing"]):
        assert [event.name for event in span.proto.events] == by_release("0.7", [], ["exception"])

    assert ("gen_ai.input.messages" in chat) == ("step" in gen_ai) == by_release("0.7.1", False, True, in_gen_ai=True)
    assert chat["gen_ai.response.finish_reasons"] == [by_release("0.7.1", "tool_calls", "tool_call", in_gen_ai=True)]

    tokens = by_release("0.7.3", 10, 130)
    assert inference["anthropic"].attributes["llm.token_count.prompt"] == tokens
    assert trajectories()[0]["final_metrics"]["total_prompt_tokens"] == tokens
    assert cached["gen_ai.usage.input_tokens"] == by_release("0.7.3", 10, 130, in_gen_ai=True)

    assert ("gen_ai.tool.call.arguments" in gen_ai["execute_tool failing"].attributes) == relay.since("0.9")
    assert ("gen_ai.tool.definitions" in chat) == relay.since("0.9")
    assert ("telemetry.sdk.name" in full["agent"].resource) == relay.since("0.9")
    assert ("propagation_root_uuid" in events()[0]) == relay.since("0.9")
    assert cached[f"gen_ai.usage.{by_release('0.9.1', 'cache_creation', 'cache_write')}.input_tokens"] == 20
    assert ("gen_ai.response.time_to_first_chunk" in chat) == relay.since("0.9.1")
