"""A program for 0.6 or 0.7 whose execution intercepts set a context variable. It prints what each callback finds."""

import asyncio
import json
from contextvars import ContextVar

from nemo_relay import LLMRequest, ToolExecutionInterceptOutcome, intercepts, llm, tools

tenant = ContextVar("tenant")


async def fan_out(_name, args, next_call):
    """Its attempts have the same arguments, and differ only by the variable."""

    async def attempt(name):
        tenant.set(name)
        return await next_call(args)

    return ToolExecutionInterceptOutcome(await asyncio.gather(*map(attempt, "abcd")))


async def pass_on(_name, args, next_call):
    return ToolExecutionInterceptOutcome(await next_call(args))


async def tool(_args):
    return tenant.get()


async def extend(*arguments):
    *_, request, next_call = arguments
    tenant.set(f"{tenant.get()}+")
    return await next_call(request)


async def model(_request):
    return {"tenant": tenant.get()}


async def report(_request, _next_call):
    async def chunks(found):
        yield found

    return chunks(tenant.get())


async def main():
    tenant.set("caller")
    for priority in (1, 2):
        intercepts.register_tool_execution(f"tool {priority}", priority, fan_out if priority == 1 else pass_on)
        intercepts.register_llm_execution(f"llm {priority}", priority, extend)
        intercepts.register_llm_stream_execution(f"stream {priority}", priority, extend if priority == 1 else report)
    stream = await llm.stream_execute("chat", LLMRequest({}, {}), model, lambda _: None, dict)
    return {
        "tool": await tools.execute("tool", {}, tool),
        "model": (await llm.execute("chat", LLMRequest({}, {}), model))["tenant"],
        "stream intercept": [chunk async for chunk in stream],
        "caller": tenant.get(),
    }


print("ANSWER", json.dumps(asyncio.run(main())))
