"""Gives up on a tool inside a scope: "always", or only "from 0.7"."""

import asyncio
import sys

import nemo_relay as relay

is_slow = sys.argv[1] == "always" or hasattr(relay.subscribers, "flush_async")


async def step():
    async def search(arguments):
        if is_slow:
            task.cancel("enough")
            await asyncio.sleep(60)

    task = asyncio.current_task()
    with relay.scope.scope("step", relay.ScopeType.Function):
        await relay.tools.execute("search", {}, search)


async def main():
    await asyncio.wait([asyncio.create_task(step())])
    await asyncio.sleep(0.5)  # Relay ends a cancelled call on a thread of its own


asyncio.run(main())
