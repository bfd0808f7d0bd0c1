"""A program for 0.6 or 0.7 with plain callbacks. Its argument names the function whose result it prints."""

import asyncio
import json
import os
import sys
import threading

import nemo_relay
from nemo_relay import LLMRequest, ScopeType, guardrails, intercepts, llm, scope, tools


async def where_they_run():
    places = {}

    def note(callback, result=None):
        try:
            places[callback] = "the loop" if asyncio.get_running_loop() else None
        except RuntimeError:
            places[callback] = "a thread"
        return result

    guardrails.register_tool_conditional_execution("note", 1, lambda _name, _args: note("guardrail"))
    intercepts.register_tool_request("note", 1, False, lambda _name, args: note("request intercept", args))
    await tools.execute("tool", {}, lambda _args: note("tool"))
    await llm.execute("chat", LLMRequest({}, {}), func=lambda _request: note("model", {}))
    return places


async def on_threads():
    both_started = threading.Barrier(2, timeout=20)

    def scope_of_the_tool(_args):
        with scope.scope("step", ScopeType.Function) as step:
            return step.parent_uuid

    async def error_of(tool):
        try:
            await tools.execute("tool", {}, tool)
        except RuntimeError as error:
            return str(error)

    parallel = [tools.execute("wait", {}, lambda _args: both_started.wait()) for _ in range(2)]
    nemo_relay.set_thread_scope_stack(nemo_relay.create_scope_stack())
    with scope.scope("agent", ScopeType.Agent) as agent:
        stays_in_scope = await tools.execute("tool", {}, scope_of_the_tool) == agent.uuid
    return {
        "parallel": sorted(await asyncio.gather(*parallel)),
        "own loop": await tools.execute("tool", {}, lambda _args: asyncio.run(asyncio.sleep(0, "done"))),
        "nested call": await tools.execute("outer", {}, lambda args: tools.execute("inner", args, lambda _: "done")),
        "stays in scope": stays_in_scope,
        "exit is an error": "SystemExit: 2" in await error_of(lambda _args: sys.exit(2)),
    }


async def beside_blocked_tools():
    count = os.cpu_count() + 1
    all_blocked, gate = threading.Barrier(count + 1, timeout=20), threading.Event()

    def block(_args):
        all_blocked.wait()
        gate.wait()

    async def call():
        await tools.execute("blocked", {}, block)

    threads = [threading.Thread(target=lambda: asyncio.run(call())) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        all_blocked.wait()
        return await tools.execute("later", {}, lambda _args: "ran")
    finally:
        gate.set()


async def stream_with_an_async_opening():
    async def chunks():
        yield 1

    async def open_stream(_request):
        return chunks()

    stream = await llm.stream_execute("chat", LLMRequest({}, {}), open_stream, lambda _: None, dict)
    return [chunk async for chunk in stream]


print("ANSWER", json.dumps(asyncio.run(globals()[sys.argv[1]]())))
