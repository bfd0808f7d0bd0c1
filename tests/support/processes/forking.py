"""Forks after it has used Relay: python forking.py (run | KEYWORDS) (emitted | silent). Prints what each call did."""

import asyncio
import json
import multiprocessing
import sys

import nemo_relay

REQUEST = nemo_relay.LLMRequest({}, {})


def scope(name="child"):
    with nemo_relay.scope.scope(name, nemo_relay.ScopeType.Agent, input={"text": "mail ada@example.com"}):
        pass


def manual_call():
    nemo_relay.llm.call_end(nemo_relay.llm.call("manual", REQUEST), {})


async def managed_call():
    await nemo_relay.llm.execute("managed", REQUEST, lambda request: {})


async def initialize():
    await nemo_relay.plugin.initialize({"version": 1, "components": []})


def grandchild():
    in_child(lambda: scope("grandchild"))


def try_each():
    outcomes = {}
    for call in (scope, manual_call, managed_call, initialize, nemo_relay.subscribers.flush, grandchild):
        try:
            if asyncio.iscoroutine(result := call()):
                asyncio.run(result)
        except Exception as problem:
            outcomes[call.__name__] = str(problem)
    print(json.dumps(outcomes), flush=True)


def in_child(target):
    child = multiprocessing.get_context("fork").Process(target=target)
    child.start()
    child.join()
    assert child.exitcode == 0


if sys.argv[1] != "run":
    import relay_compat

    relay_compat.activate("plugins.toml", **json.loads(sys.argv[1]))
if sys.argv[2] == "emitted":
    scope("before")
in_child(try_each)
scope("after")
