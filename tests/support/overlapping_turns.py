"""Programs whose turns overlap, and others that only look so. `run` plays one, and tells what Relay recorded."""

import asyncio
import contextvars
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import nemo_relay
from nemo_relay import LLMRequest, ScopeType, llm, scope, scope_local

PLAYS = {}
as_result = getattr(nemo_relay, "ToolExecutionResult", lambda value: value)


def play(function):
    PLAYS[function.__name__] = function
    return function


def run(name):
    """The name of each scope's and call's parent, those that never ended, and what the play returned."""
    events = []
    nemo_relay.subscribers.register("play", events.append)
    try:
        said = contextvars.Context().run(lambda: in_a_thread(lambda: settle(PLAYS[name]())))
    except RuntimeError as error:
        said = f"raised: {error}"
    nemo_relay.subscribers.flush()
    nemo_relay.subscribers.deregister("play")
    names = {event.uuid: event.name for event in events}
    ended = {event.uuid for event in events if event.kind == "mark" or event.scope_category == "end"}
    return {
        "parents": {event.name: names.get(event.parent_uuid) for event in events if event.category != "guardrail"},
        "unended": sorted(name for uuid, name in names.items() if uuid not in ended),
        "said": said,
    }


def settle(result):
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def in_a_thread(function):
    with ThreadPoolExecutor() as pool:
        return pool.submit(function).result()


def agent(name="agent", **options):
    return scope.scope(name, ScopeType.Agent, **options)


def step(name):
    return scope.scope(name, ScopeType.Function)


def tool(name, function=lambda: None):
    return nemo_relay.tools.execute(name, {}, lambda _: as_result(function()))


def forbid(handle, forbidden, name="forbid"):
    scope_local.register_tool_conditional_execution(
        handle, name, 1, lambda tool, _: "no" if tool == forbidden else None
    )


async def is_blocked(name):
    try:
        await tool(name)
    except RuntimeError:
        return True
    return False


async def overlap(bodies, order=None, opening=step):
    """Opens `turn0`, `turn1` and so on. Once all are open, runs each one's body and ends it, in that order."""
    all_open, goes = asyncio.Barrier(len(bodies) + 1), [asyncio.Event() for _ in bodies]

    async def turn(index):
        with opening(f"turn{index}") as handle:
            await all_open.wait()
            await goes[index].wait()
            return await bodies[index](index, handle)

    tasks = [asyncio.create_task(turn(index)) for index in range(len(bodies))]
    await all_open.wait()
    for index in order or range(len(bodies)):
        goes[index].set()
        await tasks[index]
    return [task.result() for task in tasks]


async def work(index, _handle):
    scope.event(f"mark{index}")
    await tool(f"tool{index}")


# Turns that overlap.


@play
async def first_in_first_out():
    with agent():
        await overlap([work] * 3)
        scope.event("after")


@play
async def last_in_first_out():
    with agent():
        await overlap([work] * 3, order=[2, 1, 0])
        scope.event("after")


@play
async def agents_as_turns():
    with agent():
        await overlap([work] * 3, opening=agent)
        scope.event("after")


@play
async def threads_that_copy_the_context():
    with agent():
        await asyncio.gather(*(asyncio.to_thread(turn) for turn in turns_for_threads()))
        scope.event("after")


@play
def threads_that_are_handed_the_stack():
    def on_the_stack(turn):
        nemo_relay.set_thread_scope_stack(stack)
        turn()

    with agent():
        stack = nemo_relay.propagate_scope_to_thread()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(on_the_stack, turns_for_threads()))
        scope.event("after")


@play
def a_handed_stack_on_which_a_sibling_is_deep():
    is_deep, is_done = threading.Event(), threading.Event()

    def first():
        nemo_relay.set_thread_scope_stack(stack)
        with step("first"), step("deep"):
            is_deep.set()
            is_done.wait(30)

    def second():
        nemo_relay.set_thread_scope_stack(stack)
        is_deep.wait(30)
        with step("second"):
            pass
        is_done.set()

    with agent(), ThreadPoolExecutor(2) as pool:
        stack = nemo_relay.propagate_scope_to_thread()
        list(pool.map(lambda turn: turn(), [first, second]))


def turns_for_threads():
    together = threading.Barrier(3, timeout=30)

    def turn(index):
        with step(f"turn{index}"):
            together.wait()
            asyncio.run(work(index, None))

    return [lambda index=index: turn(index) for index in range(3)]


@play
async def after_one_mark():
    scope.event("first")
    await overlap([work] * 2, opening=agent)


@play
async def inside_plain_tools():
    together = threading.Barrier(2, timeout=30)

    def inner(index):
        with step(f"inner{index}"):
            if threading.current_thread() is not loops_thread:  # only Relay 0.6 runs them side by side
                together.wait()

    loops_thread = threading.current_thread()
    with agent():
        await asyncio.gather(tool("tool0", lambda: inner(0)), tool("tool1", lambda: inner(1)))


@play
async def a_call_beside_a_turn():
    opened, called = asyncio.Event(), asyncio.Event()

    async def turn():
        with step("turn") as handle:
            forbid(handle, "tool")
            opened.set()
            await called.wait()

    with agent():
        background = asyncio.create_task(turn())
        await opened.wait()
        await tool("tool")
        current = scope.get_handle().name
        called.set()
        await background
    return current


@play
async def a_turn_that_outlives_its_parent():
    opened, go = asyncio.Event(), asyncio.Event()

    async def turn():
        with step("background"):
            opened.set()
            await go.wait()
            await tool("tool")
            return await is_blocked("forbidden")

    with agent() as handle:
        forbid(handle, "forbidden")
        background = asyncio.create_task(turn())
        await opened.wait()
    with agent("next"):
        go.set()
        return await background


@play
async def a_nested_fan_out():
    async def branch(path):
        with agent(path):
            await asyncio.sleep(0)
            if len(path) < 4:
                await asyncio.gather(*(branch(path + letter) for letter in "abc"))
            await tool(f"{path}!")

    await branch("r")


@play
async def siblings_that_name_their_parent():
    with agent() as parent:
        handles = [scope.push(f"turn{index}", ScopeType.Agent, handle=parent) for index in range(2)]
        for handle in handles:
            scope.pop(handle)


@play
async def streams_whose_steps_are_tasks():
    together = asyncio.Barrier(2)

    async def stream(index):
        with step(f"stream{index}") as handle:
            forbid(handle, f"forbidden{index}")
            await together.wait()
            yield None
            with step(f"inner{index}"):
                yield None
                await together.wait()
                yield await is_blocked(f"forbidden{index}")

    async def read(steps):
        said = [await asyncio.ensure_future(anext(steps, None)) for _ in range(4)]
        return said[2]

    with agent():
        return await asyncio.gather(read(stream(0)), read(stream(1)))


@play
async def streams_whose_steps_are_on_a_pool():
    together = threading.Barrier(2, timeout=30)

    def stream(index):
        with step(f"stream{index}") as handle:
            forbid(handle, f"forbidden{index}")
            together.wait()
            yield None
            with step(f"inner{index}"):
                yield None
                together.wait()
                yield asyncio.run(is_blocked(f"forbidden{index}"))

    async def read(steps):
        # Each step's thread has ended, and so let go of its context, before the next step begins.
        take_step = lambda context: in_a_thread(lambda: context.copy().run(next, steps, None))  # noqa: E731
        said = [await asyncio.to_thread(take_step, contextvars.copy_context()) for _ in range(4)]
        return said[2]

    with agent():
        return await asyncio.gather(read(stream(0)), read(stream(1)))


@play
def tasks_of_trio():
    import trio

    async def turn(index):
        with step(f"turn{index}"):
            opened.append(index)
            while len(opened) < 2 or opened[0] != index:
                await trio.sleep(0)
            scope.event(f"mark{index}")
        opened.append(opened.pop(0))

    async def main():
        with agent():
            async with trio.open_nursery() as nursery:
                for index in range(2):
                    nursery.start_soon(turn, index)

    opened = []
    trio.run(main)


@play
async def guardrails():
    async def attempts(index, handle):
        if index == 0:
            forbid(parent, "late", name="late")
            scope_local.deregister_tool_conditional_execution(parent, "lifted")
        forbid(handle, f"own{index}")
        names = ("root", "session", "agent", "late", "lifted", "own0", "own1")
        return [name for name in names if await is_blocked(name)]

    forbid(scope.get_handle(), "root")
    with agent("session") as session, agent() as parent:
        forbid(session, "session")
        forbid(parent, "agent")
        forbid(parent, "lifted", name="lifted")
        return await overlap([attempts] * 2)


@play
async def sanitizers_and_subscribers():
    async def speak(index, _handle):
        scope.event(f"mark{index}", data="secret")

    heard = []
    with agent() as handle:
        scope_local.register_mark_sanitize(handle, "hide", 1, lambda _, fields: fields | {"data": "hidden"})
        scope_local.register_subscriber(handle, "listen", heard.append)
        await overlap([speak] * 2, opening=agent)
    await asyncio.to_thread(nemo_relay.subscribers.flush)
    return sorted(f"{event.name} {event.data}" for event in heard if event.name != "agent")


async def requests_in(outer_names, opening):
    """What a provider is told of the agents and of the trace, in each of two turns."""

    async def ask(index, _handle):
        headers = await llm.execute(f"llm{index}", LLMRequest({}, {}), lambda request: request.headers)
        trace_ids = {headers.pop("traceparent", trace).split("-")[1]}
        with suppress(AttributeError):
            trace_ids.add(nemo_relay.capture_traceparent().split("-")[1])
        return headers | {"names the trace": trace_ids == {trace[1:]}}

    outermost = scope.push(outer_names[0], ScopeType.Agent, metadata={"session_id": "s-1"})
    trace = "-" + outermost.uuid.replace("-", "")
    handles = [outermost, *(scope.push(name, ScopeType.Agent) for name in outer_names[1:])]
    answers = await overlap([ask] * 2, opening=opening)
    for handle in reversed(handles):
        scope.pop(handle)
    return answers


@play
def requests_of_steps():
    return requests_in(["session", "agent"], step)


@play
def requests_of_agents():
    return requests_in(["session"], agent)


# No overlap.


@play
async def tasks_in_turn():
    async def turn(index):
        with step(f"turn{index}"):
            await work(index, None)

    with agent():
        for index in range(2):
            await asyncio.create_task(turn(index))
    return scope.get_handle().name


@play
async def pushed_by_a_task_that_is_done():
    async def push():
        return scope.push("handed over", ScopeType.Agent)

    with agent():
        pushing = asyncio.create_task(push())
        handle = await pushing
        with step("inside"):
            await tool("tool")
        scope.pop(handle)


@play
async def pushed_on_a_pool_thread():
    with agent():
        handle = await asyncio.to_thread(scope.push, "handed over", ScopeType.Agent)
        await asyncio.to_thread(asyncio.run, work(0, None))
        with step("inside"):
            pass
        await asyncio.to_thread(scope.pop, handle)


@play
def copies_of_one_context():
    session = contextvars.Context()
    session.run(nemo_relay.get_scope_stack)
    handles = [session.copy().run(scope.push, name, ScopeType.Agent) for name in ("session", "turn")]
    in_a_thread(lambda: session.copy().run(scope.event, "mark"))
    for handle in reversed(handles):
        in_a_thread(lambda handle=handle: session.copy().run(scope.pop, handle))


@play
async def a_worker_that_was_started_earlier():
    async def worker():
        await job.wait()
        return await is_blocked("forbidden")

    job = asyncio.Event()
    with agent():
        working = asyncio.create_task(worker())
        with step("job") as handle:
            forbid(handle, "forbidden")
            job.set()
            return await working


@play
def handed_over_after_other_stacks_were_made():
    def worker():
        nemo_relay.set_thread_scope_stack(stack)
        with step("worker"):
            pass

    nemo_relay.get_scope_stack()
    for _ in range(40):
        nemo_relay.create_scope_stack()
    with agent():
        stack = nemo_relay.propagate_scope_to_thread()
        in_a_thread(worker)


@play
def handed_on_by_a_context_that_was_handed_it():
    def worker():
        nemo_relay.set_thread_scope_stack(stack)
        with step("worker"):
            pass

    stack = in_a_thread(nemo_relay.create_scope_stack)
    nemo_relay._scope_stack_var.set(stack)  # as `use_scope_stack` does, which 0.6 lacks
    with agent():
        in_a_thread(worker)


async def call_through(intercept):
    """Has `intercept(proceed)` around a tool that opens a scope, and tries a forbidden call in it."""

    async def body(_):
        name = scope.get_handle().name
        with step(f"inside {name}"):
            return as_result(await is_blocked(f"forbidden in {name}"))

    async def middleware(*arguments):
        *_, given, proceed = arguments
        given = getattr(given, "args", given)
        result = await (intercept(lambda: proceed(given)) if given else proceed(given))
        return nemo_relay.ToolExecutionInterceptOutcome(getattr(result, "result", result))

    with agent() as handle:
        scope_local.register_tool_execution(handle, "around", 1, middleware)
        result = await nemo_relay.tools.execute("tool", {"outer": True}, body)
    return getattr(result, "result", result)


async def attempt(name, proceed):
    with step(name) as handle:
        forbid(handle, f"forbidden in {name}")
        await asyncio.sleep(0)
        result = await proceed()
    return getattr(result, "result", result)


@play
def a_scope_that_an_intercept_opens():
    return call_through(lambda proceed: attempt("retry", proceed))


@play
def attempts_of_an_intercept_that_overlap():
    async def both(proceed):  # to the end, whatever one of them raises
        return await asyncio.gather(attempt("one", proceed), attempt("two", proceed), return_exceptions=True)

    async def checked(proceed):
        return [each is True for each in await both(proceed)]

    return call_through(checked)


@play
def a_scope_that_was_never_popped():
    with agent():
        scope.push("forgotten", ScopeType.Function)
