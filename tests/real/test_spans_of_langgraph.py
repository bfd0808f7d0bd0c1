"""`spans_as` and `capture_content` on spans that Relay's own LangGraph integration gives rise to."""

from pathlib import Path

import pytest
from real.on_loopback import RELEASES

from support.documents import document, endpoint, save, traces

EXAMPLE = Path(__file__).parents[2] / "examples" / "langgraph_agent.py"
# The example calls `activate` itself, so the keyword is given from outside.
AS_0_11 = """
    import functools, runpy
    relay_compat.activate = functools.partial(relay_compat.activate, spans_as="0.11")
    sys.argv = given["words"]
    runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.mark.parametrize("version", RELEASES)
def test_one_collector_gets_the_tool_call_and_the_others_no_content(version, release, receiver):
    own, vendors = receiver(), {kind: receiver() for kind in ("full", "openinference", "gen_ai")}
    hiding = [endpoint(vendor.url, kind, capture_content=False) for kind, vendor in vendors.items()]
    path = save("agent.toml", document(4, opentelemetry=traces(endpoint(own.url, "gen_ai"), *hiding)))
    release(version).run(AS_0_11, words=[EXAMPLE, path])

    [tool] = (span.attributes for span in own.spans if span.name == "execute_tool add")
    assert tool["gen_ai.tool.call.arguments"] == '{"a":19,"b":23}'
    assert b"What is 19" in own.bytes
    for vendor in vendors.values():
        assert len(vendor.spans) == len(own.spans) == 7
        assert b"scripted-model" in vendor.bytes
        assert [text for text in (b"What is 19", b"It is 42", b'"a":', b"Adds two") if text in vendor.bytes] == []
