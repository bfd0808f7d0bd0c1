import asyncio

import agent
import nemo_relay
from nemo_relay import (
    ToolExecutionInterceptOutcome,
    ToolExecutionResult,
    guardrails,
    intercepts,
    llm,
    observability,
    plugin,
    scope_local,
    tools,
)


async def doubling(context, next_call):
    assert (context.tool_name, context.tool_call_id) in (("add", "call-1"), ("weather", None))
    return ToolExecutionInterceptOutcome({"sum": 2 * (await next_call(context.args)).result["sum"]})


async def signing(name, request, context, next_call):
    return {**await next_call(request), "via": name}


async def shouting(name, request, context, next_call):
    assert name == "stream"
    return agent.shouted(await next_call(request))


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
        assert repr(error) == "KeyError('city')"
        tools.call_end(tools.call("by-hand", {}), ToolExecutionResult({"done": True}))


async def main():
    settings = agent.typed_settings()
    assert (settings.version, settings.insecure_http_hosts) == (4, None)
    config = plugin.PluginConfig(components=[observability.ComponentSpec(settings)])
    guardrails.register_llm_sanitize_request("pin", 1, lambda request, _context: agent.without_pin(request))
    intercepts.register_tool_execution("double", 1, doubling)
    intercepts.register_llm_execution("sign", 1, signing)
    assert plugin.validate_exact(config)["config"]["diagnostics"] == []
    async with await plugin.initialize(config) as activation:
        assert isinstance(activation, plugin.PluginHostActivation)
        await work()


asyncio.run(main())
