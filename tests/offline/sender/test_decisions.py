"""Sampling, and what is said of a document that Relay is to get without us."""

import pytest

from support.documents import document, endpoint, save, traces

RELAYS_ID = bytes.fromhex("01a2b32a38a47b63858ef042c68070dd")
FOREIGN_ID = bytes.fromhex("4bf92f3577b34da6a3ce929d0e0e4736")


@pytest.mark.parametrize(("sampler", "kept"), [("parentbased_traceidratio", ["foreign"]), ("traceidratio", [])])
def test_a_parent_based_sampler_leaves_another_tracers_choice_alone(fed, receiver, sampler, kept):
    collector = receiver()
    sender = fed(collector.url, environ={"OTEL_TRACES_SAMPLER": sampler, "OTEL_TRACES_SAMPLER_ARG": "1e-9"})
    sender.put("ours", trace_id=RELAYS_ID)
    sender.put("foreign", trace_id=FOREIGN_ID)

    assert sender.flush()
    assert collector.span_names == kept


@pytest.mark.parametrize(("release", "is_wrong"), [("0.8", True), ("0.10", True), ("0.11", False)])
def test_grpc_with_tls_is_a_fault_only_for_raw_relay(cli, release, is_wrong):
    path = save("a.toml", document(4, opentelemetry=traces(endpoint("https://a.example", transport="grpc"))))

    assert cli("check", path, "--relay", release).code == 0
    assert ("gRPC with TLS" in cli("check", path, "--relay", release, "--raw").out) == is_wrong


def test_a_ratio_is_a_fault_only_for_raw_relay(cli, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "traceidratio")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER_ARG", "0.1")
    words = "check", save("a.toml", document(4, opentelemetry=traces(endpoint("https://a.example")))), "--relay", "0.11"

    assert ["keeps no trace" in cli(*words, *more).out for more in ([], ["--raw"])] == [False, True]
