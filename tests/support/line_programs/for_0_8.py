import asyncio

import agent
import nemo_relay
from nemo_relay import (
    ToolExecutionInterceptOutcome,
    ToolExecutionResult,
    llm,
    observability,
    plugin,
    scope_local,
    subscribers,
    tools,
)


async def doubling(name, args, next_call):
    assert name in ("add", "weather")
    return ToolExecutionInterceptOutcome({"sum": 2 * (await next_call(args)).result["sum"]})


async def signing(name, request, next_call):
    return {**await next_call(request), "via": name}


async def shouting(request, next_call):
    return agent.shouted(await next_call(request))


class Middleware:
    def validate(self, config):
        return []

    def register(self, config, context):
        context.register_llm_sanitize_request_guardrail("pin", 1, lambda request, _context: agent.without_pin(request))
        context.register_tool_execution_intercept("double", 1, callback=doubling)
        context.register_llm_execution_intercept("sign", 1, signing)


async def work():
    with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent) as scope:
        scope_local.register_llm_stream_execution(scope, "shout", 1, fn=shouting)
        assert await tools.conditional_execution("add", {}) is None
        added = await tools.execute(
            "add", {"a": 1}, lambda args: ToolExecutionResult({"sum": args["a"] + 1}), tool_call_id="call-1"
        )
        assert added.result == {"sum": 4}
        assert (await llm.execute("chat", agent.request(), agent.model))["via"] == "chat"
        assert await agent.streamed() == ["NO", "TED."]
        error = await agent.error_of(tools.execute("weather", {}, agent.missing))
        assert isinstance(error, RuntimeError)
        assert "internal error: KeyError: 'city'" in str(error)
        tools.call_end(tools.call("by-hand", {}), ToolExecutionResult({"done": True}))


async def main():
    settings = agent.typed_settings()
    assert settings.version == 4
    plugin.register("middleware", Middleware())
    config = plugin.PluginConfig(components=[observability.ComponentSpec(settings), plugin.ComponentSpec("middleware")])
    async with plugin.plugin(config) as report:
        assert report["diagnostics"] == []
        await work()
        await subscribers.flush_async()
    assert plugin.report() is None


asyncio.run(main())
