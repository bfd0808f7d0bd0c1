"""`verify` on real releases, side by side."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from support.collectors import Certificates, Reply, ScriptedHttp
from support.documents import atif, atof, document, endpoint, file_sink, save, section, traces

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def verify(cli, release):
    def run(source, *versions, options=("--format", "json")):
        words = [save("a.toml", source) if isinstance(source, dict) else source] if source else []
        return cli("verify", *words, *(f"--relay={release(each).version}" for each in versions), *options)

    return run


def received(outcome):
    return [[(each["kind"], each["received"]) for each in run["destinations"]] for run in outcome.json["runs"]]


def errors(outcome):
    return [finding["code"] for finding in outcome.json["findings"] if finding["severity"] == "error"]


@pytest.mark.parametrize(("example", "spans"), [("v1", "full"), ("v2", "full"), ("v3", "full"), ("v4", "gen_ai")])
def test_each_example_delivers_alike(verify, example, spans):
    outcome = verify(EXAMPLES / f"{example}.toml", "0.6.0", "0.7.3", "0.11.2")
    assert (outcome.code, outcome.json["ok"]) == (0, True)
    assert received(outcome) == [[("atof", 11), ("atif", 1), (spans, 5), ("openinference", 5)]] * 3
    assert not [*Path().iterdir()]


def test_with_no_file_it_proves_one_atof_file(verify):
    lines = verify(None, "0.6.0", "0.7.3", options=()).out.splitlines()
    assert lines[1].split() == ["atof", "./events.jsonl", "11", "events", "11", "events"]
    assert lines[-1] == "verified on Relay 0.6.0, 0.7.3"


def test_every_kind_of_destination_is_redirected_and_no_secret_is_shown(verify, receiver, monkeypatch):
    real = receiver()
    for variable in ("OTEL_EXPORTER_OTLP_ENDPOINT", "HTTP_PROXY", "http_proxy"):
        monkeypatch.setenv(variable, real.url)
    monkeypatch.setenv("TOKEN", "CANARY")
    url, secrets = real.url.replace("://", "://me:CANARY@"), {"headers": {"a": "CANARY"}, "header_env": {"b": "TOKEN"}}
    save("~/.config/nemo-relay/plugins.toml", document(2, openinference=section(f"{real.url}/discovered")))
    whole = document(
        4,
        atof=atof(
            file_sink(str(Path("absolute.jsonl").absolute())),
            {"type": "stream", "url": f"{url}/e?key=CANARY", **secrets},
            {"type": "stream", "transport": "websocket", "url": real.url.replace("http", "ws")},
        ),
        atif=atif(
            storage=[{"type": "http", "endpoint": real.url}, {"type": "s3", "bucket": "b", "endpoint_url": real.url}]
        ),
        opentelemetry=traces(
            endpoint(real.url, transport="grpc", **secrets),
            logs={"enabled": True},
            metrics={"enabled": True, "endpoints": [{"endpoint": real.url}]},
            file_sinks=[{"output_directory": "s"}, {"output_directory": "s", "filename": "b", "format": "proto"}],
        ),
    )
    whole["components"].append({"kind": "not-started"})
    outcome = verify(whole, "0.11.2")
    assert (outcome.code, real.requests, [path.name for path in Path().iterdir()]) == (0, [], ["a.toml"])
    spans = [("full", 5), ("openinference", 5), ("full", 5), ("full", 5)]
    assert received(outcome) == [[*[("atof", 12)] * 3, *[("atif", 1)] * 2, *spans, ("logs", 1), ("metrics", 1)]]
    assert "CANARY" not in outcome.out + outcome.err


def test_what_relay_itself_changed_is_listed_as_known(verify):
    whole = document(3, opentelemetry=traces(endpoint("https://a.invalid", "gen_ai")))
    outcome = verify(whole, "0.7.0", "0.7.3", options=["--spans-as=installed", "--format=json"])
    assert (outcome.code, received(outcome)) == (0, [[("gen_ai", 4)], [("gen_ai", 5)]])
    assert any(
        each["code"] == "known-difference" and "gen_ai.input.messages" in each["message"]
        for each in outcome.json["findings"]
    )


def test_missing_telemetry_fails(verify, monkeypatch):
    whole = document(3, opentelemetry=traces(endpoint("https://a.invalid")))
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    outcome = verify(whole, "0.11.2")
    assert (outcome.code, errors(outcome), received(outcome)) == (1, ["telemetry-missing"], [[("full", 0)]])
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    assert errors(verify(whole, "0.7.3", "0.11.2")) == ["telemetry-missing"]


def test_the_rules_see_the_real_urls_before_anything_is_redirected(verify):
    one_url = document(2, opentelemetry=section("https://a.invalid/t"), openinference=section("https://a.invalid/t"))
    outcome = verify(one_url, "0.7.3")
    assert (outcome.code, errors(outcome), received(outcome)) == (1, ["destination-collision"], [[]])
    assert errors(verify(document(3), "0.7.3")) == ["telemetry-missing"]


def test_live_sends_once_to_each_real_destination(verify, receiver, monkeypatch):
    monkeypatch.setenv("TOKEN", "real")
    http, grpc, socket = receiver(), receiver("grpc"), receiver("websocket")
    secret = {"header_env": {"x-key": "TOKEN"}}
    whole = document(
        3,
        atof=atof({"type": "stream", "transport": "websocket", "url": socket.url, **secret}),
        opentelemetry=traces(
            endpoint(http.url, **secret), endpoint(grpc.url, "openinference", transport="grpc", **secret)
        ),
    )
    assert verify(whole, "0.6.0", options=["--live"]).code == 0
    assert (len(http.spans), http.paths, len(grpc.spans), len(socket.events)) == (5, {"/v1/traces"}, 5, 11)
    assert http.header("x-key") == grpc.header("x-key") == socket.header("x-key") == {"real"}


def test_live_shows_a_bad_collector_even_on_0_6(verify, receiver):
    bad = (receiver("down"), receiver(status=401), receiver(delay=None))
    whole = document(3, opentelemetry=traces(*(endpoint(each.url, timeout_millis=1000) for each in bad)))
    outcome = verify(whole, "0.6.0", options=["--live"])
    assert outcome.code == 1
    assert all(cause in outcome.out for cause in ("can't be reached", "answered HTTP 401", "gave no answer"))


def test_live_agrees_with_a_real_run_on_the_proxy(verify, receiver, monkeypatch):
    proxy = receiver()
    monkeypatch.setenv("http_proxy", proxy.url)
    whole = document(3, opentelemetry=traces(endpoint("http://collector.invalid/v1/traces")))
    assert verify(whole, "0.7.3", options=["--live"]).code == 0
    assert (proxy.paths, len(proxy.spans)) == ({"http://collector.invalid/v1/traces"}, 5)


def test_live_agrees_with_a_real_run_on_tls_redirects_and_rejections(verify, receiver):
    certificates, final = Certificates("certificates"), receiver()
    rejection = ExportTraceServiceResponse(partial_success={"rejected_spans": 2}).SerializeToString()
    with (
        closing(ScriptedHttp(certificates, is_mutual=True)) as private,
        closing(ScriptedHttp(script=[Reply(307, headers=[("location", final.url)])])) as moved,
        closing(ScriptedHttp(script=[Reply(body=rejection)])) as picky,
        closing(ScriptedHttp(script=[Reply(body=b"OK")])) as vague,
    ):
        # Each scripted reply is given once, so all spans must be in one batch.
        plain = (endpoint(each.url, scheduled_delay_millis=60_000) for each in (moved, picky, vague))
        whole = document(4, opentelemetry=traces(endpoint(private.url, tls=certificates.mutual), *plain))
        outcome = verify(whole, "0.7.3", options=["--live", "--format=json"])
    assert received(outcome) == [[("full", 5), ("full", 5), ("full", 0), ("full", 5)]]
    assert (len(private.spans), len(final.spans)) == (5, 5)
    assert "rejected 2" in said(outcome, "delivery-failed")
    assert vague.url in said(outcome, "delivery-unconfirmed")


def with_component(whole, kind, **config):
    return whole | {"components": [*whole["components"], {"kind": kind, "config": config}]}


def said(outcome, code):
    return " ".join(finding["message"] for finding in outcome.json["findings"] if finding["code"] == code)


@pytest.mark.parametrize(
    ("builtin", "removed_from"),
    [
        ({"action": "redact", "pattern": "SECRET-[a-z]+"}, "prompt, request header, reply, tool arguments"),
        ({"action": "mask", "detector": "email", "target_path_globs": ["/rows/*/id"]}, "the tool arguments"),
        pytest.param({"preset": "trajectory_context"}, "prompt", marks=pytest.mark.long),
    ],
)
def test_a_policy_removes_its_canaries_on_every_release(verify, builtin, removed_from):
    outputs = document(4, atof=atof(), opentelemetry=traces(endpoint("https://a.invalid", "openinference")))
    outcome = verify(with_component(outputs, "pii_redaction", profiles=[{"builtin": builtin}]), "0.6.0", "0.11.2")
    assert (outcome.code, errors(outcome)) == (0, [])
    assert removed_from in said(outcome, "canaries-removed")


def test_pricing_is_started_and_what_is_not_is_named(verify):
    rates = {"input_per_million": 1.0, "output_per_million": 2.0}
    entry = {"provider": "p", "model_id": "verify-model", "pricing_as_of": "2026-01-01", "pricing_source": "test"}
    entry |= {"rates": rates, "prompt_cache": {"read_accounting": "included_in_prompt_tokens"}}
    Path("prices.json").write_text(json.dumps({"version": 1, "entries": [entry]}))
    whole = with_component(document(4, atof=atof()), "pricing", sources=[{"type": "file", "path": "prices.json"}])
    lines = verify(with_component(whole, "adaptive"), "0.11.2", options=()).out.splitlines()
    assert lines[-1] == "verified on Relay 0.11.2, without adaptive"
    Path("prices.json").write_text("{")
    assert verify(whole, "0.11.2").code == 1


def test_each_destination_shows_whether_content_arrived(verify):
    endpoints = (endpoint("https://a.invalid"), endpoint("https://b.invalid", capture_content=False))
    outcome = verify(document(4, opentelemetry=traces(*endpoints)), "0.6.0", "0.11.2")
    content = [[each["content"] for each in run["destinations"]] for run in outcome.json["runs"]]
    assert (outcome.code, content) == (0, [[True, False]] * 2)


def test_variables_are_filled_in_and_not_shown(verify, monkeypatch):
    monkeypatch.setenv("TENANT", "CANARY")
    whole = document(4, opentelemetry=traces(endpoint("https://a.invalid/${TENANT}", service_name="${TENANT}")))
    outcome = verify(whole, "0.7.3", options=["--expand-variables"])
    assert (outcome.code, "CANARY" in outcome.out + outcome.err) == (0, False)
