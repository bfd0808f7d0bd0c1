"""Arize Phoenix ingests each release's OpenInference spans."""

import json

import pytest
from real.servers import eventually, get, serving

from support.documents import document, endpoint, save, section, traces

URL = "http://127.0.0.1:16006"
ENDPOINTS = {"http_binary": f"{URL}/v1/traces", "grpc": "http://127.0.0.1:14317"}
SETTINGS = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_PORT": "16006",
    "PHOENIX_GRPC_PORT": "14317",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
}

pytestmark = pytest.mark.timeout(400)


@pytest.fixture(scope="module", autouse=True)
def phoenix(tmp_path_factory):
    home = tmp_path_factory.mktemp("phoenix")
    with serving("phoenix serve", home, f"{URL}/healthz", SETTINGS):
        yield


def spans_of(project):
    return json.loads(get(f"{URL}/v1/projects/{project}/spans"))["data"]


@pytest.mark.parametrize("transport", ENDPOINTS)
@pytest.mark.parametrize("version", [2, 4])
def test_kinds_parents_model_and_tokens_are_read_back(run_agents, version, transport):
    project, url = f"version-{version}-{transport}", ENDPOINTS[transport]
    fields = {"transport": transport, "resource_attributes": {"openinference.project.name": project}}
    dialects = {
        2: {"openinference": section(url, **fields)},
        4: {"opentelemetry": traces(endpoint(url, "openinference", **fields))},
    }
    reports = run_agents(save("phoenix.toml", document(version, **dialects[version])))
    assert all(report["ok"] for report in reports.values()), reports

    eventually(lambda: len(spans_of(project)) >= 3 * len(reports))  # Phoenix answers first and stores afterwards
    spans = spans_of(project)
    assert len(spans) == 3 * len(reports)
    for release in reports:
        (agent,) = (span for span in spans if span["name"] == f"agent-on-{release}")
        trace = {
            span["span_kind"]: span for span in spans if span["context"]["trace_id"] == agent["context"]["trace_id"]
        }
        assert {kind: (span["name"], span["parent_id"]) for kind, span in trace.items()} == {
            "AGENT": (agent["name"], None),
            "LLM": ("chat", agent["context"]["span_id"]),
            "TOOL": ("add", agent["context"]["span_id"]),
        }
        model, tool = trace["LLM"]["attributes"], trace["TOOL"]["attributes"]
        assert model["llm.model_name"] == "scripted-model"
        assert [model[f"llm.token_count.{part}"] for part in ("prompt", "completion", "total")] == [6, 2, 8]
        assert model["llm.output_messages.0.message.content"] == "Four."
        assert [json.loads(tool[f"{side}.value"]) for side in ("input", "output")] == [{"a": 2, "b": 2}, {"sum": 4}]
