import asyncio
import importlib

import agent

relay = importlib.import_module("nemo_relay")


async def doubling(name, args, next_call):
    assert name in ("add", "weather")
    return relay.ToolExecutionInterceptOutcome({"sum": 2 * (await next_call(args))["sum"]})


async def signing(name, request, next_call):
    return {**await next_call(request), "via": name}


async def shouting(request, next_call):
    return agent.shouted(await next_call(request))


async def main():
    observability = relay.observability
    settings = observability.ObservabilityConfig(
        atof=observability.AtofConfig(True, [observability.AtofFileSinkConfig(".", "events.jsonl", "overwrite")]),
        openinference=observability.OtlpConfig(enabled=True, endpoint=agent.COLLECTOR),
    )
    assert settings.version == 2
    config = relay.plugin.PluginConfig(components=[observability.ComponentSpec(settings)])
    assert relay.plugin.validate(config) == await relay.plugin.initialize(config) == {"diagnostics": []}
    relay.guardrails.register_llm_sanitize_request("pin", 1, guardrail=agent.without_pin)
    relay.intercepts.register_tool_execution("double", 1, doubling)
    relay.intercepts.register_llm_execution("sign", 1, fn=signing)
    with relay.scope.scope("agent", relay.ScopeType.Agent) as scope:
        relay.scope_local.register_llm_stream_execution(scope, "shout", 1, shouting)
        assert relay.tools.conditional_execution("add", {}) is None
        assert await relay.tools.execute("add", {"a": 1}, lambda args: {"sum": args["a"] + 1}) == {"sum": 4}
        assert (await relay.llm.execute("chat", agent.request(), agent.model))["via"] == "chat"
        assert await agent.streamed() == ["NO", "TED."]
        error = await agent.error_of(relay.tools.execute("weather", {}, agent.missing))
        assert isinstance(error, RuntimeError)
        assert "internal error: KeyError: 'city'" in str(error)
        relay.tools.call_end(relay.tools.call("by-hand", {}), {"done": True})
    relay.subscribers.flush()
    relay.plugin.clear()
    assert relay.plugin.report() is None


asyncio.run(main())
