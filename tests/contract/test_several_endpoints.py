"""Several endpoints of one type. On 0.6, Relay runs the first of each, and the sender the rest."""

import time

import pytest

from relay_compat._verify import otlp
from support.documents import atof, document, endpoint, events, traces

MARKED_AGENT = """
    from nemo_relay import ScopeType, scope
    from relay_compat import tools
    with relay_compat.activate(given["document"]):
        scope.event("outside", data=[1, 2])
        scope.event("hidden")
        with scope.scope("agent", ScopeType.Agent, metadata={"team": "red"}):
            scope.event("session.start", metadata={"session_id": "s1", "user_id": 7, "agent_kind": "coder"})
            scope.event("note", data={"text": "é", "none": None, "huge": 2**63, "deep": {"b": 1e-7}, "ok": True})
            scope.event("hidden", data="an event")
            scope.event("hook", metadata={"hook_event_name": "hidden"})
            tools.call_end(tools.call("Skill", {"skill": "review"}), "done")
            with scope.scope("step", ScopeType.Function) as step:
                pass
            scope.event("late", handle=step)
"""
MAPPINGS = {
    "nemo_relay.start.metadata.team": "team",
    "nemo_relay.mark.data.text": "text",
    "nemo_relay.mark.projection": "projection",
    "nemo_relay.mark.uuid": "nemo_relay.mark.data.ok",
}


def described(receiver):
    """Everything about each span but the order of its attributes."""
    found = {}
    for span in receiver.spans:
        span.proto.ClearField("attributes")
        marks = [(event.name, event.time_unix_nano, otlp.attributes(event.attributes)) for event in span.proto.events]
        span.proto.ClearField("events")
        found[span.proto.span_id] = (span, marks)
    assert len(found) == len(receiver.spans)
    return found


@pytest.mark.parametrize(("projection", "span_count"), [("inherit", 6), ("tool", 9)])
def test_endpoints_with_the_same_settings_get_the_same_spans(relay, receiver, projection, span_count):
    settings = {
        "mark_projection": projection,
        "mark_exclude_names": ["hidden"],
        "attribute_mappings": [{"key": key, "alias": alias} for key, alias in MAPPINGS.items()],
    }
    pairs = {kind: (receiver(), receiver()) for kind in ("full", "openinference")}
    endpoints = [endpoint(each.url, kind, **settings) for kind, pair in pairs.items() for each in pair]
    relay.run(MARKED_AGENT, document=document(3, opentelemetry=traces(*endpoints)))

    for first, second in pairs.values():
        assert len(first.spans) == span_count
        assert described(second) == described(first)


def test_each_endpoint_has_its_own_settings_whatever_the_environment_says(relay, receiver):
    kinds = ("full", "full", "openinference", "openinference", "gen_ai", "gen_ai")
    receivers, elsewhere = [receiver() for _ in kinds], receiver()
    endpoints = [
        endpoint(f"{each.url}/{index}?a=b", kind, service_name=f"s{index}", header_env={"x-key": f"KEY{index}"})
        for index, (each, kind) in enumerate(zip(receivers, kinds, strict=True))
    ]
    env = {f"KEY{index}": f"key%20{index}" for index in range(len(kinds))} | {
        "OTEL_EXPORTER_OTLP_ENDPOINT": elsewhere.url,
        "OTEL_EXPORTER_OTLP_HEADERS": "x-ambient=secret",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_SERVICE_NAME": "ambient",
    }
    script = "with relay_compat.activate(given['document']): emit(), emit(), emit()"
    relay.run(script, document=document(3, opentelemetry=traces(*endpoints)), env=env)

    assert not elsewhere.requests
    for index, each in enumerate(receivers):
        assert [span.service for span in each.spans] == [f"s{index}"] * 3
        assert (each.paths, each.header("x-key")) == ({f"/{index}?a=b"}, {f"key {index}"})
        assert each.header("x-ambient") == each.header("content-encoding") == {None}


def test_the_sampler_keeps_the_same_traces_for_every_endpoint(relay, receiver):
    first, second, gen_ai = receiver(), receiver(), receiver()
    endpoints = traces(endpoint(first.url), endpoint(second.url), endpoint(gen_ai.url, "gen_ai"))
    script = """
        with relay_compat.activate(given["document"]):
            for _ in range(60):
                with nemo_relay.scope.scope("parent", nemo_relay.ScopeType.Agent):
                    emit()
                time.sleep(0.001)  # ids of one millisecond are neighbours
    """
    # The part of a UUID that a sampler reads lies between a half and three quarters of its range.
    env = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.625"}
    relay.run(script, document=document(3, opentelemetry=endpoints), env=env)

    kept = [{span.proto.span_id for span in each.spans} for each in (first, second, gen_ai)]
    assert 0 < len(kept[0]) < 120
    assert kept[0] == kept[1] == kept[2]


def test_hung_endpoints_stall_no_other_output(relay, receiver):
    kinds = ("full", "full", "openinference", "gen_ai")
    healthy = [receiver() for _ in kinds]
    endpoints = [endpoint(each.url, kind) for each, kind in zip(healthy, kinds, strict=True)]
    endpoints += [endpoint(receiver(delay=None).url, kind, timeout_millis=60_000) for kind in kinds[1:]]
    script = """
        relay_compat.activate(given["document"])
        for _ in range(30):
            emit()
            time.sleep(0.01)
        nemo_relay.subscribers.flush()
        answer("flushed")
        time.sleep(60)
    """
    path = relay.script(script, document=document(3, opentelemetry=traces(*endpoints), atof=atof()))
    with relay.start(path, env={"OTEL_BSP_SCHEDULE_DELAY": "20"}) as child:
        try:
            assert "flushed" in child.stdout.readline()
            deadline = time.monotonic() + 20
            while any(len(each.spans) < 30 for each in healthy) and time.monotonic() < deadline:
                time.sleep(0.02)
        finally:
            child.kill()

    assert [len(each.spans) for each in healthy] == [30] * 4
    assert len(events()) == 60
