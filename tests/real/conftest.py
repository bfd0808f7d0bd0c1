import os
import socket
from pathlib import Path

import pytest
from real.on_loopback import INSIDE, RELEASES

IS_ON_LOOPBACK = INSIDE in os.environ

AGENT = """
async def model(request):
    return {
        "model": "scripted-model",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": "Four."}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 6, "completion_tokens": 2, "total_tokens": 8},
    }
async def agent(name):
    codec = nemo_relay.codecs.OpenAIChatCodec()
    question = {"model": "scripted-model", "messages": [{"role": "user", "content": "What is two and two?"}]}
    with nemo_relay.scope.scope(name, nemo_relay.ScopeType.Agent):
        request = nemo_relay.LLMRequest({}, question)
        await nemo_relay.llm.execute(
            "chat", request, model, model_name="scripted-model", codec=codec, response_codec=codec
        )
        await relay_compat.tools.execute("add", {"a": 2, "b": 2}, lambda numbers: {"sum": sum(numbers.values())})
with relay_compat.activate(given["path"], **given.get("options", {})) as activation:
    asyncio.run(agent("agent-on-" + activation.release))
answer({"ok": activation.report.ok, "delivery": activation.report.delivery, "codes": codes(activation.report)})
"""


def attempts_to_leave():
    """The kernel's count, for this namespace, of packets and connections that had no route."""
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    return int(values[names.index("OutNoRoutes")])


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    """No test module imports its backend: it is skipped here, or else fails where the backend is missing."""
    if not IS_ON_LOOPBACK:
        pytest.skip("needs a real backend: nox -f matrix/noxfile.py -s real")
    assert {name for _, name in socket.if_nameindex()} == {"lo"}
    yield
    assert attempts_to_leave() == 0, "something tried to reach an address beyond loopback"


@pytest.fixture
def relays(release):
    return [release(version) for version in RELEASES]


@pytest.fixture
def run_agents(relays):
    """Runs one agent, with a model call and a tool call, on each release from one file. Gives each one's report."""

    def run(path, env=None, **options):
        return {relay.version: relay.run(AGENT, path=path, env=env, options=options).answer for relay in relays}

    return run
