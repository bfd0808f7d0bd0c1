"""An upgrade sends a destination no new kind of content, unless that is asked for."""

import pytest

from support.canaries import canaries, run_workload
from support.documents import document, endpoint, traces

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
