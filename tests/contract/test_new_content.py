"""An upgrade sends a destination no new kind of content, unless that is asked for."""

from pathlib import Path

import pytest

from relay_compat._releases import resolve
from support.canaries import canaries, run_workload
from support.documents import document, endpoint, save, traces

OF_TOOLS = {"CANARY_arguments_key", "CANARY_result", "CANARY_tool"}


def of_tools(collector):
    return {canary for canary in OF_TOOLS if canary.encode() in collector.bytes}


def test_a_version_3_endpoint_gets_no_tool_content_unless_it_asks(relay, receiver):
    plain, asking = receiver(), receiver()
    endpoints = endpoint(plain.url, "gen_ai"), endpoint(asking.url, "gen_ai", capture_content=True)
    run_workload(relay, document(3, opentelemetry=traces(*endpoints)))

    assert of_tools(plain) == set()
    assert ("prompt" in canaries(plain.bytes)) == (relay.version != "0.7.0")
    assert canaries(asking.bytes) >= {"prompt", "reply"}
    assert of_tools(asking) == OF_TOOLS


def test_a_version_4_endpoint_gets_what_the_installed_release_would_send(relay, receiver):
    collector = receiver()
    run_workload(relay, document(4, opentelemetry=traces(endpoint(collector.url, "gen_ai"))))

    assert of_tools(collector) == (OF_TOOLS if relay.since("0.9") else set())


@pytest.mark.on_every_line_alike
def test_spans_as_asks_for_all_of_it(relay, receiver):
    collector = receiver()
    run_workload(relay, document(3, opentelemetry=traces(endpoint(collector.url, "gen_ai"))), spans_as="0.11")

    assert of_tools(collector) == OF_TOOLS


@pytest.mark.parametrize("line", ["0.8", "0.9"])
def test_under_written_for_the_programs_line_counts(relay, receiver, line):
    collector = receiver()
    relay.run(
        """
        relay_compat.written_for(given["line"])
        async def main():
            started = await nemo_relay.plugin.initialize(given["document"])
            await nemo_relay.tools.execute("t", {"a": "CANARY_arguments"}, lambda _: nemo_relay.ToolExecutionResult(1))
            await (nemo_relay.plugin.clear_async() if given["line"] == "0.8" else started.close())
        asyncio.run(main())
        """,
        line=line,
        document=document(4 if line == "0.8" else 3, opentelemetry=traces(endpoint(collector.url, "gen_ai"))),
    )

    assert collector.span_names == ["execute_tool t"]
    assert ("arguments" in canaries(collector.bytes)) == (line == "0.9" and relay.since("0.9"))


def save_fleet(version, collector):
    save("fleet.toml", document(version, opentelemetry=traces(endpoint(collector.url, "gen_ai"))))


TOOL_CALL = """
def call_a_tool():
    handle = nemo_relay.tools.call("t", {"a": "CANARY_arguments"})
    nemo_relay.tools.call_end(handle, nemo_relay.ToolExecutionResult(1))
"""


@pytest.mark.on_every_line_alike
@pytest.mark.parametrize("line", ["0.8", "auto"])
def test_the_programs_line_limits_the_document_of_run(relay, receiver, line):
    save_fleet(4, collector := receiver())
    script = relay.script(TOOL_CALL + "call_a_tool()")
    Path(script).with_name("requirements.txt").write_text("nemo-relay==0.8.*\n")
    relay.warm_python("-m", "relay_compat", "run", "--config", "fleet.toml", "--written-for", line, script)

    assert (collector.span_names, canaries(collector.bytes)) == (["execute_tool t"], set())


@pytest.mark.on_every_line_alike
def test_a_programs_own_start_lifts_no_limit_of_runs_document(relay, receiver):
    save_fleet(3, collector := receiver())
    source = """
async def main():
    async with nemo_relay.plugin.activate({}):
        call_a_tool()
asyncio.run(main())
"""
    script = relay.script(TOOL_CALL + source)
    relay.warm_python("-m", "relay_compat", "run", "--config", "fleet.toml", "--written-for", "0.9", script)

    assert (collector.span_names, canaries(collector.bytes)) == (["execute_tool t"], set())


BY_HAND = """
relay_compat.written_for(given["line"])
if given["line"] == "0.6":
    config = nemo_relay.OpenTelemetryConfig()
    config.endpoint = given["url"]
else:
    config = nemo_relay.OpenTelemetryConfig(given["projection"], given["url"])
config.set_header("x-team", "blue")
subscriber = nemo_relay.OpenTelemetrySubscriber(config)
assert isinstance(subscriber, nemo_relay.OpenTelemetrySubscriber)
subscriber.register("spans")
with nemo_relay.scope.scope("t", nemo_relay.ScopeType.Tool, input={"a": "CANARY_arguments"}):
    pass
nemo_relay.subscribers.flush()
subscriber.force_flush()
if hasattr(subscriber, "runtime_diagnostics"):
    assert list(subscriber.runtime_diagnostics().entries) == []
subscriber.deregister("spans")
subscriber.shutdown()
"""


@pytest.mark.parametrize("limit", ["line", "variable"])
def test_a_programs_manual_exporter_keeps_to_the_limits(relay, receiver, limit):
    collector, own_line = receiver(), resolve(relay.version).line.name
    given = {"line": "0.7", "projection": "gen_ai"}
    if limit == "variable":
        given = {"line": own_line, "projection": "full", "env": {"OPENINFERENCE_HIDE_INPUTS": "true"}}
    relay.run(BY_HAND, url=f"{collector.url}/v1/traces", **given)

    assert {"t", "execute_tool t"} & set(collector.span_names)
    assert (canaries(collector.bytes), collector.header("x-team")) == (set(), {"blue"})
    assert "nemo_relay.version" not in collector.spans[0].resource  # as from the exporter that it stands in for
    if limit == "line" and relay.since("0.7"):
        assert collector.spans[0].resource["service.name"] == "unknown_service"
