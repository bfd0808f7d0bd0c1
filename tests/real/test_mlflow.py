"""MLflow's tracking server ingests each release's gen_ai spans."""

import json
from urllib.request import Request

import pytest
from real.servers import eventually, get, serving

from support.documents import document, endpoint, save, traces

URL = "http://127.0.0.1:15001"
COMMAND = "mlflow server --host 127.0.0.1 --port 15001 --workers 1 --backend-store-uri sqlite:///mlflow.db"
SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",  # or it fetches a price list
}

pytestmark = pytest.mark.timeout(400)


@pytest.fixture(scope="module", autouse=True)
def mlflow(tmp_path_factory):
    with serving(COMMAND, tmp_path_factory.mktemp("mlflow"), f"{URL}/health", SETTINGS):
        yield


def post(path, **fields):
    return json.loads(get(Request(URL + path, json.dumps(fields).encode(), {"content-type": "application/json"})))


def traces_of(experiment):
    place = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": experiment}}
    return post("/api/3.0/mlflow/traces/search", locations=[place]).get("traces", [])


def spans_of(trace):
    return json.loads(get(f"{URL}/api/3.0/mlflow/traces/get?trace_id={trace['trace_id']}"))["trace"]["spans"]


@pytest.mark.parametrize("reliable", [False, True])
def test_the_tree_and_the_tokens_are_read_back(run_agents, reliable):
    experiment = post("/api/2.0/mlflow/experiments/create", name=f"reliable-{reliable}")["experiment_id"]
    to_mlflow = endpoint(URL, "gen_ai", headers={"x-mlflow-experiment-id": experiment}, timeout_millis=30_000)
    reports = run_agents(save("mlflow.toml", document(4, opentelemetry=traces(to_mlflow))), reliable=reliable)
    assert all(report["ok"] for report in reports.values()), reports
    assert not reliable or {report["delivery"] for report in reports.values()} == {"ok"}

    eventually(lambda: len(traces_of(experiment)) >= len(reports))
    agents = []
    for trace in traces_of(experiment):
        spans = {span["name"]: span for span in spans_of(trace)}
        chat, tool = spans.pop("chat scripted-model"), spans.pop("execute_tool add")
        [(name, agent)] = spans.items()
        agents.append(name)
        assert chat["parent_span_id"] == tool["parent_span_id"] == agent["span_id"]
        tokens = json.loads(trace["trace_metadata"]["mlflow.trace.tokenUsage"])
        assert (tokens["input_tokens"], tokens["output_tokens"]) == (6, 2)
    assert sorted(agents) == sorted(f"invoke_agent agent-on-{release}" for release in reports)


def test_a_missing_experiment_is_a_failure_on_every_release(run_agents):
    reports = run_agents(save("mlflow.toml", document(4, opentelemetry=traces(endpoint(URL, "gen_ai")))), reliable=True)

    assert {report["delivery"] for report in reports.values()} == {"failed"}
