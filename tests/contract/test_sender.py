"""Even without `reliable`, the sender steps in wherever the installed release wouldn't do as the document asks."""

import json
import struct
from pathlib import Path

import pytest

from relay_compat._verify import otlp
from support.collectors import Certificates
from support.documents import atof, document, endpoint, events, file_sink, save, traces

TRANSPORTS = ("http_binary", "grpc")


def test_what_only_later_releases_do_works_on_each(relay, receiver):
    private, system = Certificates("private"), Certificates("system")
    mutual = [receiver(f"scripted {transport}", tls=private, is_mutual=True) for transport in TRANSPORTS]
    trusted, allowed = receiver("scripted grpc", tls=system), receiver("scripted http_binary")
    further = [receiver("scripted grpc") for _ in range(2)]
    endpoints = [
        *(endpoint(each.url, transport=by, tls=private.mutual) for each, by in zip(mutual, TRANSPORTS, strict=True)),
        *(endpoint(each.url, transport="grpc", headers={"x-key": "k"}) for each in (trusted, *further)),
        endpoint("http://collector.localhost:4318"),  # `allowed` stands in, as its proxy
    ]
    files = [{"output_directory": "out"}, {"output_directory": "out", "filename": "a.pb", "format": "proto"}]
    whole = document(4, opentelemetry=traces(*endpoints, file_sinks=files), insecure_http_hosts=["collector.localhost"])
    script = """
    with relay_compat.activate(given["whole"], reliable=False, spans_as="installed") as activation:
        os.chdir("private")
        emit(children=1)
    answer([codes(activation.report), [each.sent is None for each in activation.status()]])
    """
    env = {"SSL_CERT_FILE": system.authority, "HTTP_PROXY": allowed.url}
    said, is_native = relay.run(script, whole=whole, env=env).answer

    assert said == []
    assert [each.span_names for each in (*mutual, trusted, *further, allowed)] == [["agent", "step"]] * 6
    assert trusted.header("x-key") == ["k"]
    first_native = ["0.11", "0.11", "0.11", "0.6", "0.7", "0.11", "0.10", "0.10"]
    expected = [relay.since(first) for first in first_native]
    expected[5] |= relay.since("0.7") and not relay.since("0.9")
    assert is_native == expected

    [lines], frame = Path("out").glob("nemo-relay-otlp-*.jsonl"), Path("out/a.pb").read_bytes()
    spans = otlp.spans([frame[4:]])
    [written] = json.loads(lines.read_text())["resourceSpans"][0]["scopeSpans"]
    assert struct.unpack(">I", frame[:4]) == (len(frame) - 4,)
    assert [(each["name"], each["spanId"], each["parentSpanId"], each["kind"]) for each in written["spans"]] == [
        (each.name, each.proto.span_id.hex(), each.proto.parent_span_id.hex(), 1) for each in spans
    ]
    assert lines.stat().st_mode & 0o777 == 0o600


def test_a_rotated_header_file_is_followed(relay, receiver):
    collector, stream = receiver(), receiver()
    Path("token").write_text("one")
    secret = {"header_file": {"x-key": "token"}}
    whole = document(
        4,
        atof=atof({"type": "stream", "url": stream.url, **secret}),
        opentelemetry=traces(endpoint(collector.url, **secret)),
    )
    script = """
    with relay_compat.activate(given["whole"]) as activation:
        open("token", "w").write("two")
        emit()
    answer([code for code in codes(activation.report) if code != "stream-unbounded"])
    """
    assert relay.run(script, whole=whole).answer == []
    assert collector.header("x-key") == stream.header("x-key") == {"two"}


def test_a_ratio_keeps_that_share_of_whole_traces(relay, receiver):
    collector = receiver()
    script = """
    with relay_compat.activate(given["whole"]):
        for _ in range(1000):
            emit(children=1)
    """
    env = {"OTEL_TRACES_SAMPLER": "TraceIdRatio", "OTEL_TRACES_SAMPLER_ARG": "0.1"}
    relay.run(script, whole=document(4, opentelemetry=traces(endpoint(collector.url))), env=env)

    assert 50 < collector.span_names.count("agent") == collector.span_names.count("step") < 160


def test_a_parent_based_ratio_keeps_every_trace_that_another_process_began(relay, receiver):
    if not relay.since("0.7"):
        pytest.skip("there is no propagation")
    collector = receiver()
    upstream = """
    for _ in range(50):
        with nemo_relay.scope.scope("caller", nemo_relay.ScopeType.Agent) as caller:
            answer(nemo_relay.capture_propagation_context_with_root(caller.uuid).to_json())
    """
    script = """
    def emit_under(context, name):
        with nemo_relay.use_scope_stack(nemo_relay.create_scope_stack_from_propagation(context)):
            emit(name, children=1)
    with relay_compat.activate(given["whole"]):
        for parent in given["parents"]:
            emit_under(nemo_relay.PropagationContext.from_json(parent), "callee")
            with nemo_relay.scope.scope("own", nemo_relay.ScopeType.Agent) as own:
                emit_under(nemo_relay.capture_propagation_context_with_root(own.uuid), "forked")
    """
    env = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.0000001"}
    whole = document(4, opentelemetry=traces(endpoint(collector.url)))
    relay.run(script, whole=whole, parents=relay.run(upstream).answers, env=env)

    assert collector.span_names == ["callee"] * 50 + ["step"] * 50


def test_an_endpoint_in_a_file_that_relay_always_merges_is_sent_to_once(relay, receiver):
    if relay.since("0.8"):
        pytest.skip("the project's file is no longer read")
    first, second, stream = receiver(), receiver(), receiver()
    endpoints = traces(endpoint(first.url), endpoint(second.url, "openinference", header_file={"a": "token"}))
    Path("token").write_text("one")
    sinks = atof(file_sink(), {"type": "stream", "url": stream.url})
    save(".nemo-relay/plugins.toml", document(3, opentelemetry=endpoints, atof=sinks))
    script = """
    for reliable in (False, True):
        with relay_compat.activate(reliable=reliable) as activation:
            emit()
    answer([each.code for each in activation.report.findings if each.severity == "warning"])
    """
    # The stream shares its section with a file, which only Relay writes.
    assert relay.run(script).answer == ["discovered-file-conflict"] * relay.since("0.7")

    assert first.span_names == second.span_names == ["agent"] * 2
    assert len(stream.events) == len(events()) == 4
