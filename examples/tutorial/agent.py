"""An agent written for Relay 0.6. Its model is scripted, so it needs no key."""

import asyncio
import tomllib
from contextlib import suppress
from pathlib import Path

import nemo_relay


async def model(request):
    reply = {"role": "assistant", "content": "Four."}
    return {"model": "scripted", "choices": [{"index": 0, "message": reply, "finish_reason": "stop"}]}


async def answer(question):
    with nemo_relay.scope.scope("calculator", nemo_relay.ScopeType.Agent):
        request = nemo_relay.LLMRequest({}, {"model": "scripted", "messages": [{"role": "user", "content": question}]})
        reply = await nemo_relay.llm.execute("chat", request, model)
    return reply["choices"][0]["message"]["content"]


async def main():
    with suppress(Exception):  # telemetry must never stop the agent
        await nemo_relay.plugin.initialize(tomllib.loads(Path("plugins.toml").read_text()))
    print(await answer("What is two and two?"))
    with suppress(Exception):
        nemo_relay.subscribers.flush()
        nemo_relay.plugin.clear()


asyncio.run(main())
