"""What verify makes of a change inside spans and trajectories."""

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from relay_compat._document.models import Endpoint
from relay_compat._releases import resolve
from relay_compat._verify import comparing, otlp, trees
from relay_compat._verify.deliveries import Delivery
from relay_compat._verify.redirecting import described
from relay_compat._verify.running import Run

LLM = {"nemo_relay.scope_type": "llm"}
CHOICES, MESSAGES = "nemo_relay.end.data.choices", "gen_ai.output.messages"
NODE_ID = "01a2c563-89f3-79b0-92df-5c6cb20fa81d"


def span(attributes, name="chat", status=0, span_id=b"12345678"):
    return otlp.Span(name, attributes, {}, "", Span(name=name, span_id=span_id, status={"code": status}))


def findings(before, after, kind="openinference", events=()):
    def run(version, records):
        tree = trees.tree_of(kind, records, trees.causes_in(events))
        delivery = Delivery(described(kind, Endpoint, {}), "out", records, tree, bool(tree.content))
        return Run(resolve(version), was_run=True, deliveries=[delivery])

    return list(comparing.judge([run("0.6.0", before), run("0.11.2", after)], comparing.PROGRAM_RULES))


def verdicts(*arguments, **keywords):
    return [f"{each.severity} {each.code}" for each in findings(*arguments, **keywords)]


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ({"llm.token_count.prompt": 5}, {}, ["error usage-missing"]),
        ({"llm.cost.total": 0.0}, {}, ["error usage-missing"]),
        ({"llm.token_count.prompt": 141}, {"llm.token_count.prompt": 30}, ["error usage-changed"]),
        ({"llm.token_count.prompt": 30}, {"llm.token_count.prompt": 141}, ["warning usage-changed"]),
        (LLM | {"nemo_relay.end.data.usage": '{"prompt_tokens": 5}'}, LLM, ["error usage-missing"]),
        (LLM | {CHOICES: '[{"text": "a"}]'}, LLM | {CHOICES: '[{"text": "", "role": "a"}]'}, ["error content-missing"]),
        (LLM | {CHOICES: '[{"text": "a"}]'}, LLM | {CHOICES: '[{"function": {"name": "add"}}]'}, []),
        (LLM | {CHOICES: "[]"}, LLM | {CHOICES: '[{"text": "a"}]'}, []),
        ({MESSAGES: '[{"parts": [{"content": "a"}]}]'}, {MESSAGES: '[{"parts": []}]'}, ["error content-missing"]),
        ({"llm.model_name": "m"}, {}, ["error attributes-missing"]),
        ({"llm.model_name": "m"}, {"llm.model_name": "other"}, []),
        ({}, {"tool_call.id": "1"}, ["info attributes-new"]),
        (
            {"output.value": "a"},
            {"output.value": "__REDACTED__"},
            ["error content-missing", "error attributes-missing"],
        ),
        ({}, {"gen_ai.tool.call.result": "a"}, ["info attributes-new", "error content-added"]),
        ({"input.value": "null"}, {"input.value": "a"}, ["error content-added"]),
        ({"output.value": "a"}, {"output.value": "{}"}, ["error content-missing"]),
        ({"input.value": "a"}, {"input.value": "a", "tool.parameters": "a"}, ["info attributes-new"]),
        ({"nemo_relay.start.data.a": "x"}, {"nemo_relay.start.data.b": "x"}, []),
        ({"llm.system": "a"}, {"llm.input_messages.0.message.content": "a"}, ["info attributes-new"]),
    ],
)
def test_a_change_inside_a_span(before, after, said):
    assert verdicts([span(before)], [span(after)]) == said


def test_a_loss_in_one_of_two_spans_counts_but_a_missing_span_is_told_once():
    whole = span({"llm.token_count.prompt": 5})
    assert verdicts([whole, whole], [whole, span({})]) == ["error usage-missing"]
    assert verdicts([whole, whole], [whole]) == ["error spans-missing"]


def test_lower_tokens_count_though_there_are_more_calls():
    five, zero = span({"llm.token_count.prompt": 5}), span({"llm.token_count.prompt": 0})
    assert verdicts([five], [zero, zero]) == ["info spans-new", "error usage-changed"]
    assert verdicts([five], [five, five]) == ["info spans-new"]


@pytest.mark.parametrize("name", ["chat", "login"])
def test_new_content_in_one_span_counts_though_another_had_its_kind(name):
    full = span({"input.value": "a"})
    assert "error content-added" in verdicts([full, span({}, name)], [full, span({"input.value": "a"}, name)])
    assert verdicts([full], [full, span({"input.value": "a"}, name)]) == ["info spans-new"]


@pytest.mark.parametrize(
    ("category", "change", "said"),
    [
        ("llm", {"usage": None}, ["error usage-missing"]),
        ("llm", {"content": [{"type": "text", "text": ""}]}, ["error content-missing"]),
        ("tool", {"usage": None, "content": ""}, []),
    ],
)
def test_the_reply_in_an_event_counts_without_a_codec(category, change, said):
    reply = {"model": "m", "content": [{"type": "text", "text": "a"}], "usage": {"input_tokens": 5}}
    end = {"uuid": "1", "name": "chat", "timestamp": "", "scope_category": "end", "category": category}
    assert verdicts([end | {"data": reply}], [end | {"data": reply | change}], "atof") == said


def test_a_lost_status_is_an_error():
    assert verdicts([span({}, status=otlp.ERROR_STATUS)], [span({})]) == ["error status-missing"]
    assert verdicts([span({}, status=otlp.OK_STATUS)], [span({})]) == ["error attributes-missing"]


def test_no_key_or_value_of_a_payload_is_shown():
    held = {"nemo_relay.start.data.PAYLOAD": "PAYLOAD", "nemo_relay.end.metadata.PAYLOAD": "PAYLOAD"}
    said = " ".join(map(str, findings([span(held)], [span({})])))
    assert "nemo_relay.end.metadata.* and nemo_relay.start.data" in said
    assert "PAYLOAD" not in said


@pytest.mark.parametrize("projection", otlp.PROJECTIONS)
def test_a_change_of_relays_is_known_in_every_projection(projection):
    start = {"uuid": NODE_ID, "category": "agent", "metadata": {"langchain_run_id": "1", "ls": "deepagents"}}
    operation = {"gen_ai.operation.name": "invoke_agent"}
    kept, node = span(operation), span(operation, "node", span_id=bytes.fromhex(NODE_ID.replace("-", "")[16:]))
    assert verdicts([kept, node], [kept], projection, [start]) == ["info known-difference"]
    assert verdicts([kept, node], [kept], projection) == ["error spans-missing"]


USER = {"source": "user", "message": "hi"}
AGENT = {"source": "agent", "message": "ho", "metrics": {"prompt_tokens": 5}}
WITH_TOOL = AGENT | {"tool_calls": [{"function_name": "add"}], "observation": {"results": [{"content": "4"}]}}


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ([[USER], [USER]], [[USER]], ["error spans-missing"]),
        ([[USER, AGENT]], [[USER]], ["error spans-missing"]),
        ([[WITH_TOOL]], [[AGENT]], ["error spans-missing"]),
        ([[AGENT]], [[AGENT | {"metrics": {}}]], ["error usage-missing", "error attributes-missing"]),
        ([[USER, WITH_TOOL, USER, AGENT]], [[USER, WITH_TOOL, AGENT]], ["info known-difference"]),
    ],
    ids=["a file", "a step", "a tool call", "tokens", "the turn with tool results"],
)
def test_the_files_and_steps_of_trajectories_count(before, after, said):
    assert verdicts(*([{"steps": steps} for steps in files] for files in (before, after)), "atif") == said
