"""For 0.10: one model call whose usage has a cost, which Relay 0.7 by itself fails to decode."""

import asyncio

import nemo_relay as relay

ENDPOINT = {"type": "gen_ai", "endpoint": "https://collector.invalid/v1/traces", "service_name": "shop"}
SETTINGS = {"version": 4, "opentelemetry": {"enabled": True, "endpoints": [ENDPOINT]}}
REPLY = {
    "model": "m",
    "choices": [{"message": {"role": "assistant", "content": "PAYLOAD"}}],
    "usage": {"prompt_tokens": 5, "completion_tokens": 2, "cost": 0.5},
}


async def main():
    async with relay.plugin.activate({"version": 1, "components": [{"kind": "observability", "config": SETTINGS}]}):
        request, codec = relay.LLMRequest({}, {"model": "m", "messages": []}), relay.codecs.OpenAIChatCodec()
        await relay.llm.execute("m", request, lambda _: REPLY, model_name="m", response_codec=codec)


asyncio.run(main())
