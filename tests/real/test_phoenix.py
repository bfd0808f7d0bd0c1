"""Arize Phoenix ingests each release's OpenInference spans, and joins them with the SDK's."""

import json
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE
from urllib.parse import quote
from urllib.request import Request

import pytest
from real.servers import PROGRAMS, eventually, get, serving

from support.children import Finished
from support.documents import document, endpoint, save, section, traces

EXAMPLES = Path(__file__).parents[2] / "examples"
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


def test_a_chain_of_instrumented_services_on_three_releases_is_one_trace(relays, scratch):
    project = {"openinference.project.name": "joined"}
    whole = document(
        4, opentelemetry=traces(endpoint(ENDPOINTS["http_binary"], "openinference", resource_attributes=project))
    )
    settings = {
        "RELAY_COMPAT_RUN": f"--written-for 0.8 --join-traces --config {save('plugins.toml', whole).absolute()}",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": ENDPOINTS["http_binary"],
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_METRICS_EXPORTER": "none",
        "OTEL_LOGS_EXPORTER": "none",
        "OTEL_RESOURCE_ATTRIBUTES": "openinference.project.name=joined",
        "OTEL_BSP_SCHEDULE_DELAY": "200",
        "OTEL_PYTHON_FASTAPI_EXCLUDED_URLS": "openapi.json",
    }
    with ExitStack() as running:
        for port, relay in enumerate(relays, 18001):
            url = f"http://127.0.0.1:{port}"
            command = f"opentelemetry-instrument {PROGRAMS}/uvicorn joined_service:app --port {port}"
            (home := scratch / relay.version).mkdir()
            env = settings | {"PYTHONPATH": f"{relay.folder}:{EXAMPLES}"}
            running.enter_context(serving(command, home, f"{url}/openapi.json", env))
            settings["NEXT_SERVICE"] = url
        assert json.loads(get(Request(f"{url}/ask?question=why", method="POST"))) == {"services": 3}
        eventually(lambda: sum(span["name"] in ("agent", "POST /ask") for span in spans_of("joined")) == 6)

    spans = {span["context"]["span_id"]: span for span in spans_of("joined")}

    def path_to(span):
        return [*path_to(spans[span["parent_id"]]), span["name"]] if span["parent_id"] else [span["name"]]

    hop = ["POST /ask", "agent", "ask_next", "POST"]
    ends = [hop[:1], hop[:2], hop[:3], [*hop[:2], "chat"]]
    expected = [hop, hop * 2, *(hop * depth + end for depth in range(3) for end in ends)]
    assert len({span["context"]["trace_id"] for span in spans.values()}) == 1
    assert sorted(path_to(span) for span in spans.values() if " http " not in span["name"]) == sorted(expected)


def test_what_it_missed_while_it_was_down_arrives_with_the_next_run(phoenix, run_agents, cli):
    def path_for(transport):
        fields = {"transport": transport, "resource_attributes": {"openinference.project.name": f"down-{transport}"}}
        table = endpoint(ENDPOINTS[transport], "openinference", **fields)
        return save(f"{transport}.toml", document(4, opentelemetry=traces(table)))

    phoenix.stop()
    missed = [report for transport in ENDPOINTS for report in run_agents(path_for(transport)).values()]
    waiting = cli("spool").out
    phoenix.start()
    assert all(report["delivery"] == "unknown" and "spooled" in report["codes"] for report in missed), missed
    assert f"{3 * len(missed)} items waiting" in waiting

    for transport in ENDPOINTS:
        project, reports = f"down-{transport}", run_agents(path_for(transport))
        names = [name for release in reports for name in (f"agent-on-{release}", "chat", "add")] * 2
        eventually(lambda project=project, names=names: len(spans_of(project)) >= len(names))

        assert {report["delivery"] for report in reports.values()} == {"ok"}, reports
        assert sorted(span["name"] for span in spans_of(project)) == sorted(names)
    assert "0 items waiting" in cli("spool").out
