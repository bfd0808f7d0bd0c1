"""The `gen_ai` that we supply on 0.6, beside that of the real 0.7.3."""

import json
from pathlib import Path

import pytest

import support
from relay_compat._verify import otlp
from support.documents import document, endpoint, traces

WORKLOAD = Path(support.__file__).with_name("gen_ai_workload.py")
SETTINGS = {
    "service_name": "billing",
    "service_namespace": "shop",
    "service_version": "2",
    "instrumentation_scope": "agents",
    "resource_attributes": {"region": "north", "service.version": "3"},
    "headers": {"X-Team": "a%20b+c", "x-share": "100%", "x-bytes": "%ff"},
}


def run_workload(relay, *endpoints):
    relay.warm_python(WORKLOAD, json.dumps(document(3, opentelemetry=traces(*endpoints))))


def cases(receiver):
    """By the name of each trace's root: its spans in order, with all but their ids and times."""
    spans = sorted(receiver.spans, key=lambda span: span.proto.start_time_unix_nano)
    order = {span.proto.span_id: index for index, span in enumerate(spans)}
    by_trace = {}
    for name, attributes, resource, scope, proto in spans:
        by_trace.setdefault(proto.trace_id, []).append(
            {
                "name": name,
                "kind": proto.kind,
                "parent": proto.parent_span_id and order[proto.parent_span_id],
                "status": (proto.status.code, proto.status.message),
                "flags": proto.flags,
                "events": [(event.name, otlp.attributes(event.attributes)) for event in proto.events],
                "sender": (resource | {"nemo_relay.version": None}, scope),
                **{key: repr(value) for key, value in attributes.items()},  # 1 is not 1.0
            }
        )
    return {trace[0]["name"]: trace for trace in by_trace.values()}


def identities(receiver):
    protos = [span.proto for span in receiver.spans]
    return sorted(
        (p.trace_id, p.span_id, p.parent_span_id, p.start_time_unix_nano, p.end_time_unix_nano) for p in protos
    )


@pytest.mark.parametrize(("kind", "transport"), [("http", "http_binary"), ("grpc", "grpc")])
def test_spans_and_requests_equal_those_of_0_7_3(release, receiver, kind, transport):
    supplied, real = receiver(kind), receiver(kind)
    run_workload(release("0.6.0"), endpoint(supplied.url, "gen_ai", transport=transport, **SETTINGS))
    run_workload(release("0.7.3"), endpoint(real.url, "gen_ai", transport=transport, **SETTINGS))

    ours, theirs = cases(supplied), cases(real)
    assert len(theirs) == 16
    assert ours.keys() == theirs.keys()
    for name in theirs:
        assert ours[name] == theirs[name]
    assert supplied.paths == real.paths
    for header in ("x-team", "x-share", "x-bytes"):
        assert supplied.header(header) == real.header(header) != {None}


def test_ids_and_times_equal_those_of_the_native_exporter(release, receiver):
    gen_ai, full = receiver(), receiver()
    run_workload(release("0.6.0"), endpoint(gen_ai.url, "gen_ai"), endpoint(full.url))

    assert len(identities(full)) > 80
    assert identities(gen_ai) == identities(full)
