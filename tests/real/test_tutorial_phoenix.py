"""The tutorial ends with its two traces in the real Phoenix, at the address that it gives."""

import json

import pytest
from real.servers import eventually, get, serving

from support import tutorial

SETTINGS = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
}


@pytest.mark.timeout(400)
def test_the_default_project_holds_both_traces(release, tmp_path_factory):
    def spans():
        return json.loads(get(f"{tutorial.PHOENIX}/v1/projects/default/spans"))["data"]

    with serving("phoenix serve", tmp_path_factory.mktemp("phoenix"), f"{tutorial.PHOENIX}/healthz", SETTINGS):
        tutorial.follow(release, tutorial.PHOENIX)
        eventually(lambda: len(spans()) == 4)
        found = spans()
    assert (
        sorted((span["name"], span["span_kind"]) for span in found)
        == [("calculator", "AGENT")] * 2 + [("chat", "LLM")] * 2
    )
    for chat in (span["attributes"] for span in found if span["name"] == "chat"):
        assert "What is two and two?" in chat["input.value"] and "Four." in chat["output.value"]
