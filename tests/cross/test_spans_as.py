"""Spans and trajectories on each release, beside those that the real 0.11.2 makes by itself."""

import json
from pathlib import Path
from uuid import uuid4

import pytest

import support
from relay_compat._plan.differences import SPANS
from relay_compat._releases import known_releases, resolve
from support import span_facts, trajectory_facts
from support.documents import atif, document, endpoint, traces, trajectories
from support.span_facts import share_equal
from support.wide_payloads import PRICING

WORKLOAD = Path(support.__file__).with_name("wide_workload.py")
AS_0_11 = {"spans_as": "0.11"}
RELAYS_OWN = {"spans_as": "installed", "reliable": False}
QUICK = ("0.6.0", "0.7.0", "0.7.3", "0.8.4", "0.9.4", "0.10.4")
RELEASES = [
    pytest.param(each.version, marks=() if each.version in QUICK else pytest.mark.long) for each in known_releases()
]
# The content that gen_ai has gained, and that no earlier release sends by default.
GAINED = {
    "0.7.1": ("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions"),
    "0.9": ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "gen_ai.tool.definitions"),
}
_real = {}


@pytest.fixture
def facts_on(release, receiver):
    def run(version, keywords, **settings):
        receivers, folder = {kind: receiver() for kind in SPANS}, uuid4().hex
        endpoints = [endpoint(each.url, kind, service_name="shop", **settings) for kind, each in receivers.items()]
        whole = document(4, opentelemetry=traces(*endpoints), atif=atif(output_directory=folder, agent_version="1"))
        whole["components"].append(PRICING)
        release(version).warm_python(WORKLOAD, json.dumps(whole), json.dumps(keywords))
        spans = [span for each in receivers.values() for span in each.spans]
        assert {span.resource["nemo_relay.version"] for span in spans} == {version}
        # It is a race in Relay whether a scope that starts after its parent's end is in the trajectory.
        steady = [fact for fact in trajectory_facts.facts(trajectories(folder)) if fact[0][0] != "scopes"]
        return {kind: span_facts.facts(each.spans) for kind, each in receivers.items()} | {"ATIF": set(steady)}

    return run


@pytest.fixture
def real(facts_on):
    def run(**settings):
        key = json.dumps(settings)
        if key not in _real:
            _real[key] = facts_on("0.11.2", RELAYS_OWN, **settings)
        return _real[key]

    return run


def assert_alike(ours, theirs, excused=("what_remains",)):
    for kind in (*SPANS, "ATIF"):
        assert len(theirs[kind]) > 2500
        assert share_equal(ours[kind], theirs[kind]) >= 0.99, kind
        # The share alone would let a whole row go unnoticed, so all that differs must be in the cases set aside for it.
        # A trajectory's copy of the events is raw, but for the fields that later lines add.
        paths = {fact[:-1] for fact in ours[kind] ^ theirs[kind] if "observed_events" not in fact[0]}
        assert [path for path in paths if not path[0][0].endswith(excused)] == [], kind


@pytest.mark.parametrize("version", RELEASES)
def test_with_no_keyword_99_percent_of_facts_equal_those_of_0_11_2_and_no_content_is_new(facts_on, real, version):
    sender = resolve("0.7.3" if version == "0.6.0" else version)  # whose gen_ai stands for 0.6's
    withheld = [key for first, keys in GAINED.items() if not sender.since(first) for key in keys]
    expected = real() | {"gen_ai": {fact for fact in real()["gen_ai"] if fact[1] not in withheld}}
    excused = ["what_remains", "invoke_agent beyond_rewriting"] if sender.since("0.9.1") else ["what_remains"]

    assert_alike(facts_on(version, {}), expected, tuple(excused))


@pytest.mark.long
def test_spans_as_installed_gives_the_releases_own_spans_and_trajectories(facts_on, real):
    own = facts_on("0.7.3", {"spans_as": "installed"})
    assert [kind for kind in ("gen_ai", "ATIF") if share_equal(own[kind], real()[kind]) > 0.95] == []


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


@pytest.mark.parametrize("version", ["0.6.0", "0.8.4", "0.11.2"])
def test_a_document_for_an_older_line_keeps_a_renamed_attribute_beside_the_new_one(release, receiver, version):
    collectors = {config_version: receiver() for config_version in (3, 4)}
    release(version).run(
        """
        usage = {"input_tokens": 30, "output_tokens": 5, "cache_creation_input_tokens": 11}
        reply = {"type": "message", "role": "assistant", "content": [], "usage": usage}
        for document in given["documents"]:
            with relay_compat.activate(document):
                nemo_relay.llm.call_end(nemo_relay.llm.call("anthropic", nemo_relay.LLMRequest({}, {})), reply)
        """,
        documents=[
            document(number, opentelemetry=traces(endpoint(each.url, "gen_ai"))) for number, each in collectors.items()
        ],
    )

    def cache_writes(collector):
        [span] = collector.spans
        return {key: value for key, value in span.attributes.items() if key.startswith("gen_ai.usage.cache_")}

    new, old = "gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation.input_tokens"
    assert cache_writes(collectors[3]) == {new: 11, old: 11}
    assert cache_writes(collectors[4]) == {new: 11}
