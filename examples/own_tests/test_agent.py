"""A test that passes on every Relay line."""

import asyncio

import nemo_relay

from relay_compat import tools
from relay_compat.testing import capture


async def agent():
    with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent):
        return await tools.execute("add", {"a": 2, "b": 2}, lambda numbers: numbers["a"] + numbers["b"])


def test_the_tool_call_is_traced():
    with capture() as seen:
        assert asyncio.run(agent()) == 4
    assert [(span.name, span.parent) for span in seen.spans] == [("agent", None), ("add", "agent")]
    assert [event.data for event in seen.events if event.name == "add"] == [{"a": 2, "b": 2}, 4]
