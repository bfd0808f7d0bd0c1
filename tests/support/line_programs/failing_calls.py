"""A program for 0.11 whose callbacks fail. Its argument names the function whose result it prints."""

import asyncio
import gc
import json
import sys
import weakref
from collections import Counter
from contextlib import suppress

import nemo_relay
from nemo_relay import LLMRequest, ToolExecutionInterceptOutcome, guardrails, intercepts, llm, tools

USERS = range(50)


class RateLimitError(Exception):
    def __init__(self, user):
        super().__init__("429")
        self.user = user


class UnprintableError(Exception):
    def __str__(self):
        raise ValueError


class Abort(BaseException):
    pass


def whose(error, user):
    if not isinstance(error, RateLimitError):
        return type(error).__name__
    return "own" if error.user == user else "another call's"


async def owners_of(call):
    """Counts whose error each of many concurrent callers gets."""
    errors = await asyncio.gather(*map(call, USERS), return_exceptions=True)
    return Counter(map(whose, errors, USERS))


async def concurrent_failures():
    all_started, in_intercepts = asyncio.Barrier(len(USERS)), Counter()

    async def retry(context, next_call):
        try:
            return await next_call(context.args)
        except Exception as error:
            in_intercepts[whose(error, context.args["user"])] += 1
            raise

    async def tool(args):
        await all_started.wait()
        raise RateLimitError(args["user"])

    def refuse(_name, args):
        raise RateLimitError(args["user"])

    async def read_stream(user):
        async def chunks(_request):
            yield 1
            raise RateLimitError(user)

        async for _ in await llm.stream_execute("chat", LLMRequest({}, {}), chunks, lambda _: None, dict):
            pass

    def call(user):
        return tools.execute("tool", {"user": user}, tool)

    intercepts.register_tool_execution("outer", 1, retry)
    intercepts.register_tool_execution("inner", 2, retry)
    seen = {"tool": await owners_of(call), "intercept": in_intercepts, "stream": await owners_of(read_stream)}
    intercepts.register_tool_request("refuse", 1, False, refuse)
    seen["request intercept"] = await owners_of(call)
    guardrails.register_tool_conditional_execution("refuse", 1, refuse)
    return seen | {"guardrail": await owners_of(call)}


async def concurrent_attempts():
    """Counts whose error each `next` of one call gets, where all have the same text."""
    seen = Counter()

    async def fan_out(_context, next_call):
        seen.update(await owners_of(lambda user: next_call({"user": user})))
        return ToolExecutionInterceptOutcome(None)

    async def pass_on(context, next_call):
        await next_call(context.args)

    async def tool(args):
        await all_started.wait()
        raise RateLimitError(args["user"])

    all_started = asyncio.Barrier(len(USERS))
    for priority, intercept in enumerate((fan_out, pass_on)):
        intercepts.register_tool_execution(intercept.__name__, priority, intercept)
        await tools.execute("tool", {}, tool)
    return seen


async def errors_left_alive():
    alive = weakref.WeakSet()

    async def tool(args):
        error = RateLimitError(args["user"])
        alive.add(error)
        raise error

    async def fall_back_for_some(context, next_call):
        try:
            return await next_call(context.args)
        except RateLimitError:
            if context.args["user"] % 2:
                return ToolExecutionInterceptOutcome("fallback")
            raise

    intercepts.register_tool_execution("fall back", 1, fall_back_for_some)
    for user in USERS:
        with suppress(RateLimitError):
            await tools.execute("tool", {"user": user}, tool)
    gc.collect()
    return len(alive)


async def odd_errors():
    async def outcome(error):
        def fail(_request):
            raise error

        call = asyncio.ensure_future(nemo_relay.llm.execute("chat", LLMRequest({}, {}), fail))
        await asyncio.wait([call], timeout=20)
        return type(call.exception()).__name__ if call.done() else "hangs"

    errors = (StopIteration(), StopAsyncIteration(), asyncio.CancelledError(), UnprintableError(), Abort())
    return {type(error).__name__: await outcome(error) for error in (*errors, ValueError("caf\xe9 \udcff"))}


print("ANSWER", json.dumps(asyncio.run(globals()[sys.argv[1]]())))
