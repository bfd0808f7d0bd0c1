"""`capture_content = false`, with a canary wherever content can be."""

import json
from pathlib import Path

import pytest

from relay_compat._plan.differences import SPANS
from support.canaries import WORKLOAD, canaries, first
from support.documents import atof, document, endpoint, traces

PLACES = {
    *("system", "prompt", "history", "image", "reply", "reasoning", "call", "definition", "stop", "header", "user"),
    *("arguments", "result", "input", "output", "failed", "mark", "exception", "metadata", "promoted", "session"),
}
# Ways in which a document could carry content past a filter that only knew Relay's own attributes.
DETOURS = {
    "attribute_mappings": [
        {"key": "nemo_relay.start.data.content", "alias": "gen_ai.request.model"},
        {"key": "input.value", "alias": "gen_ai.response.model"},
        {"key": "nemo_relay.scope_type", "alias": "output.value"},
    ],
    "promote_metadata_prefixes": ["team.", "note"],
    "promote_resource_metadata_prefixes": ["team."],
}


@pytest.mark.parametrize("keywords", [{}, {"spans_as": "0.11"}], ids=["own spans", "as 0.11"])
def test_no_content_arrives_but_structure_tokens_and_error_types_do(relay, receiver, keywords):
    bare = {(kind, marks): receiver() for kind in SPANS for marks in ("event", "tool")}
    whole, proxy = receiver(), receiver()
    hiding = [
        endpoint(each.url, kind, capture_content=False, mark_projection=marks, **DETOURS)
        for (kind, marks), each in bare.items()
    ]
    settings = document(4, atof=atof(), opentelemetry=traces(*hiding, endpoint(whole.url)))
    # The receivers have a name of their own, so that only the way to the filter could take the proxy.
    text = json.dumps(settings).replace("127.0.0.1", "localhost")
    relay.warm_python(WORKLOAD, text, json.dumps(keywords), env={"HTTP_PROXY": proxy.url, "NO_PROXY": "localhost"})

    assert canaries(whole.bytes) >= PLACES
    assert canaries(Path("out/events.jsonl").read_bytes()) >= PLACES
    assert proxy.requests == []
    for (kind, _), each in bare.items():
        assert canaries(each.bytes) == set(), kind
        assert b"424242" not in each.bytes
        assert b"ValueError" in each.bytes
        assert first(each.spans, "broken").proto.status.code == 2

    full, inference, gen_ai = (bare[kind, "event"].spans for kind in SPANS)
    assert sorted(span.name for span in full) == whole.span_names
    assert [event.name for event in first(full, "Custom").proto.events] == ["session.start"]
    call = first(full, "openai").attributes
    assert json.loads(call["nemo_relay.end.data.usage"]) == {
        "prompt_tokens": 7001,
        "completion_tokens": 2,
        "cost_usd": 0.25,
    }
    assert (call["nemo_relay.model_name"], call["nemo_relay.llm.cost.total"]) == ("asked", 0.25)
    assert call["output.value"] == "llm"
    assert first(full, "broken").attributes["error.type"] == "internal_error"
    call = first(inference, "openai").attributes
    assert (call["llm.model_name"], call["llm.token_count.prompt"], call["llm.cost.total"]) == ("asked", 7001, 0.25)
    call = first(gen_ai, "chat").attributes
    assert (call["gen_ai.request.model"], call["gen_ai.usage.input_tokens"]) == ("asked", 7001)


@pytest.mark.long
@pytest.mark.parametrize(
    "builtin", [{"preset": "trajectory_context"}, {"action": "redact", "pattern": "CANARY_[a-z_]+"}], ids=str
)
def test_spans_as_revives_nothing_that_a_policy_removed(relay, receiver, builtin):
    collectors = {kind: receiver() for kind in SPANS}
    whole = document(4, atof=atof(), opentelemetry=traces(*(endpoint(r.url, kind) for kind, r in collectors.items())))
    policy = {"version": 1, "profiles": [{"mode": "builtin", "builtin": builtin}]}
    whole["components"].append({"kind": "pii_redaction", "config": policy})
    relay.warm_python(WORKLOAD, json.dumps(whole), json.dumps({"spans_as": "0.11"}))

    left = canaries(Path("out/events.jsonl").read_bytes())
    assert not left & {"prompt", "reply", "history"}
    for kind, collector in collectors.items():
        assert collector.spans
        assert canaries(collector.bytes) <= left, kind


@pytest.mark.on_every_line_alike
def test_nothing_is_sent_if_the_filter_fails_or_cannot_start(relay, receiver):
    vendor = receiver()
    answers = relay.run(
        """
        from relay_compat._spans import content
        def broken(span):
            raise ValueError("CANARY")
        content.remove_content = broken
        with relay_compat.activate(given["document"]) as activation:
            emit()
        answer([activation.report.delivery, "CANARY" in str(activation.report.findings)])

        sys.modules[content.__name__] = None
        with relay_compat.activate(given["document"], allow_loss=True) as activation:
            emit()
        answer(activation.report.delivery)
        """,
        document=document(4, opentelemetry=traces(endpoint(vendor.url, capture_content=False))),
    ).answers

    assert answers == [["failed", False], "failed"]
    assert vendor.requests == []


def test_a_manual_exporter_honours_it(relay, receiver):
    vendor = receiver()
    relay.run(
        """
        with relay_compat.open_exporter(given["endpoint"]):
            with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent, input="CANARY_input"):
                pass
        """,
        endpoint=endpoint(vendor.url, capture_content=False),
    )

    assert vendor.span_names == ["agent"]
    assert canaries(vendor.bytes) == set()
