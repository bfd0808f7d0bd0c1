"""Any SpanExporter of opentelemetry-sdk is a destination, which gets what an OTLP endpoint gets."""

import json
import sys
from pathlib import Path

import pytest

from relay_compat._verify.otlp import attributes

PROGRAMS = Path(__file__).parents[1] / "support" / "sdk_exporters.py"


def described(span):
    proto = span.proto
    return {
        "name": span.name,
        "ids": [int.from_bytes(each) for each in (proto.trace_id, proto.span_id, proto.parent_span_id)],
        "times": [proto.start_time_unix_nano, proto.end_time_unix_nano],
        "kind": proto.SpanKind.Name(proto.kind),
        "status": [proto.status.StatusCode.Name(proto.status.code), proto.status.message],
        "attributes": span.attributes,
        "events": [[event.name, event.time_unix_nano, attributes(event.attributes)] for event in proto.events],
        "dropped": [proto.dropped_attributes_count, proto.dropped_events_count],
        "resource": span.resource,
        "scope": span.scope,
    }


@pytest.mark.parametrize(
    "hiding",
    [{}, pytest.param({"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "false"}, marks=pytest.mark.long)],
)
def test_its_spans_equal_an_endpoints(relay, receiver, hiding):
    collectors = {projection: receiver() for projection in ("full", "openinference", "gen_ai")}
    urls, env = [each.url for each in collectors.values()], {"OTEL_SERVICE_NAME": "shop", **hiding}
    got = relay.warm_python(PROGRAMS, "beside_endpoints", *urls, env=env).answer

    for projection, collector in collectors.items():
        assert got["spans"][projection] == [*map(described, collector.spans)]
        assert len(collector.spans) == 3
        has_content = projection != "gen_ai" or relay.version != "0.7.0"
        assert ("CANARY" in json.dumps(got["spans"][projection])) == (has_content and not hiding)
    assert len(got["spans"]["declined"]) == 3 and "CANARY" not in json.dumps(got["spans"]["declined"])
    assert (got["deliveries"], got["target"]) == (["ok"], "InMemorySpanExporter")


@pytest.mark.on_every_line_alike
def test_each_result_is_counted_and_a_bad_exporter_harms_no_other(relay):
    done = relay.warm_python(PROGRAMS, "with_faults", env={"OTEL_EXPORTER_OTLP_ENDPOINT": "its own business"})
    got = done.answer

    assert got["healthy"] == {"delivery": "ok", "counts": [2, 0], "said": []}
    assert (got["names"], got["calls"], got["on_our_thread"]) == (["first", "second"], ["force_flush"], False)
    causes = {"fails": "reported a failure", "raises": "raised ValueError", "exits": "raised SystemExit"}
    for name, cause in causes.items():
        assert (got[name]["delivery"], got[name]["counts"]) == ("failed", [0, 2])
        assert cause in got[name]["said"][0]
    assert got["says nothing"]["delivery"] == "unknown"
    assert got["hangs"]["delivery"] != "ok" and got["hangs"]["counts"][0] == 0
    assert "CANARY" not in done.out + done.err


@pytest.mark.long
def test_a_burst_loses_none(relay):
    got = relay.warm_python(PROGRAMS, "burst").answer

    assert got == {"delivery": "ok", "counts": [20_000, 0], "said": [], "distinct": 20_000}


@pytest.mark.long
def test_verify_takes_the_place_of_an_exporter_that_may_send_elsewhere(relay, cli):
    done = cli("verify", "--relay", relay.version, "--", sys.executable, str(PROGRAMS), "under_verify")

    assert (done.code, "1 span" in done.out) == (0, True), done.out


@pytest.mark.on_every_line_alike
def test_a_wrong_argument_is_named(relay):
    got = relay.warm_python(PROGRAMS, "refusals").answer

    assert got == {"a class": ["destination"], "no projection": ["projection"], "not an exporter's": ["projection"]}
