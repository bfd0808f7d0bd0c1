"""Arize Phoenix ingests each release's OpenInference spans."""

import json
from contextlib import ExitStack
from subprocess import PIPE
from urllib.parse import quote

import pytest
from real.servers import eventually, get, serving

from support.children import Finished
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

STEADY_AGENT = """
import select
with relay_compat.activate(given["whole"], reliable=True, close_timeout=120) as activation:
    turns, state = 0, "unknown"
    while not select.select([sys.stdin], [], [], 0.2)[0]:
        emit(f"{activation.release}-{turns}")
        turns += 1
        if (now := activation.status()[0].state) != state:
            answer(state := now)
answer([turns, activation.report.delivery])
"""


class Phoenix:
    """Keeps its database from one start to the next."""

    def __init__(self, home):
        self._home, self._running = home, ExitStack()
        self.stop = self._running.close

    def start(self):
        self._running.enter_context(serving("phoenix serve", self._home, f"{URL}/healthz", SETTINGS))


@pytest.fixture(scope="module", autouse=True)
def phoenix(tmp_path_factory):
    server = Phoenix(tmp_path_factory.mktemp("phoenix"))
    server.start()
    yield server
    server.stop()


def spans_of(project):
    spans, more = [], ""
    while more is not None:
        page = json.loads(get(f"{URL}/v1/projects/{project}/spans?limit=1000{more}"))
        spans += page["data"]
        more = page["next_cursor"] and f"&cursor={quote(page['next_cursor'])}"
    return spans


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


@pytest.mark.parametrize("transport", ENDPOINTS)
def test_a_restart_in_mid_run_costs_no_span(phoenix, relays, transport):
    project = f"restart-{transport}"
    fields = {"transport": transport, "resource_attributes": {"openinference.project.name": project}}
    whole = document(4, opentelemetry=traces(endpoint(ENDPOINTS[transport], "openinference", **fields)))

    def wait_until_all_are(state):
        for agent in agents:
            assert any(state in line for line in iter(agent.stdout.readline, ""))

    with ExitStack() as running:
        scripts = {relay: relay.script(STEADY_AGENT, whole=whole) for relay in relays}
        agents = [running.enter_context(relay.start(script, stdin=PIPE)) for relay, script in scripts.items()]
        wait_until_all_are("ok")
        phoenix.stop()
        wait_until_all_are("failing")
        phoenix.start()
        wait_until_all_are("ok")
        endings = [Finished(0, *agent.communicate("stop\n", timeout=150)).answer for agent in agents]

    assert [delivery for _, delivery in endings] == ["ok"] * len(relays)
    sent = [
        f"{relay.version}-{turn}" for relay, (turns, _) in zip(relays, endings, strict=True) for turn in range(turns)
    ]
    eventually(lambda: len(spans_of(project)) >= len(sent))
    assert sorted(span["name"] for span in spans_of(project)) == sorted(sent)
