"""Spans under `spans_as="0.11"` on each release, beside those of the real 0.11.2."""

import json
from pathlib import Path

import pytest

import support
from relay_compat._plan.differences import SPANS
from relay_compat._releases import known_releases, resolve
from support.documents import document, endpoint, traces
from support.span_facts import facts, share_equal

WORKLOAD = Path(support.__file__).with_name("wide_workload.py")
AS_0_11 = {"spans_as": "0.11"}
QUICK = ("0.6.0", "0.7.0", "0.7.3", "0.8.4", "0.9.4", "0.10.4")
RELEASES = [
    pytest.param(each.version, marks=() if each.version in QUICK else pytest.mark.long) for each in known_releases()
]
_real = {}


@pytest.fixture
def facts_on(release, receiver):
    def run(version, keywords, **settings):
        receivers = {kind: receiver() for kind in SPANS}
        endpoints = [endpoint(each.url, kind, service_name="shop", **settings) for kind, each in receivers.items()]
        whole = document(4, opentelemetry=traces(*endpoints))
        release(version).warm_python(WORKLOAD, json.dumps(whole), json.dumps(keywords))
        return {kind: facts(each.spans) for kind, each in receivers.items()}

    return run


@pytest.fixture
def real(facts_on):
    def run(**settings):
        key = json.dumps(settings)
        if key not in _real:
            _real[key] = facts_on("0.11.2", {}, **settings)
        return _real[key]

    return run


def assert_alike(ours, theirs, excused=("what_remains",)):
    for kind in SPANS:
        assert len(theirs[kind]) > 1500
        assert share_equal(ours[kind], theirs[kind]) >= 0.99, kind
        # The share alone would let a whole row go unnoticed, so all that differs must be in the cases set aside for it.
        unequal = [fact for fact in ours[kind] ^ theirs[kind] if not fact[0][0].endswith(excused)]
        assert sorted(unequal) == [], kind


@pytest.mark.parametrize("version", RELEASES)
def test_at_least_99_percent_of_facts_equal_those_of_0_11_2(facts_on, real, version):
    excused = ["what_remains"]
    if resolve(version).since("0.9.1"):
        excused.append("invoke_agent beyond_rewriting")
    assert_alike(facts_on(version, AS_0_11), real(), tuple(excused))


@pytest.mark.parametrize("version", ["0.6.0", pytest.param("0.7.3", marks=pytest.mark.long)])
def test_aliases_and_marks_as_tools_are_rewritten_too(facts_on, real, version):
    keys = ("nemo_relay.model_name", "llm.model_name", "llm.token_count.prompt", "nemo_relay.mark.data.n", "error.type")
    mappings = [{"key": key, "alias": f"copy.{key}"} for key in keys]
    settings = {"attribute_mappings": mappings, "mark_projection": "tool"}
    assert_alike(facts_on(version, AS_0_11, **settings), real(**settings))


def test_gen_ai_that_is_made_from_events_still_promotes_metadata(facts_on, real):
    settings = {"promote_metadata_prefixes": ["team.", "gen_ai."], "promote_resource_metadata_prefixes": ["agent_kind"]}
    ours, theirs = facts_on("0.8.4", AS_0_11, **settings), real(**settings)

    assert any(key == "team.size" for _, key, _ in theirs["gen_ai"])
    assert_alike(ours, theirs)


@pytest.mark.parametrize("version", ["0.7.0", "0.8.4"])
def test_gen_ai_that_is_made_from_events_joins_the_trace_of_another_process(release, receiver, version):
    root, parent = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"
    collector = receiver()
    release(version).run(
        """
        from nemo_relay import PropagationContext, create_scope_stack_from_propagation, use_scope_stack
        with relay_compat.activate(given["document"], spans_as="0.11"):
            context = PropagationContext(given["parent"], given["root"])
            with use_scope_stack(create_scope_stack_from_propagation(context)):
                emit(children=1)
        """,
        document=document(4, opentelemetry=traces(endpoint(collector.url, "gen_ai"))),
        root=root,
        parent=parent,
    )

    spans = {span.name: span.proto for span in collector.spans}
    assert {span.trace_id.hex() for span in spans.values()} == {root.replace("-", "")}
    assert spans["invoke_agent agent"].parent_span_id.hex() == parent.replace("-", "")[16:]
