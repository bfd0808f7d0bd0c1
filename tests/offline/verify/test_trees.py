"""How two runs of a program are told apart."""

from collections import Counter

import pytest

from relay_compat._document.models import AtofFile, Endpoint
from relay_compat._findings import error
from relay_compat._releases import resolve
from relay_compat._verify import comparing, trees
from relay_compat._verify.deliveries import Delivery
from relay_compat._verify.redirecting import described
from relay_compat._verify.running import Program, Run

GRAPH_NODE = {"langchain_run_id": "1", "lc_versions": {"deepagents": "0.6"}}
CANCELLED = {"otel.status_code": "ERROR", "otel.status_description": "tool execution cancelled"}
UNSET = {"otel.status_code": "UNSET"}
FAILED = {"otel.status_code": "ERROR", "otel.status_description": "the order can't be cancelled"}


def scope(path, metadata=None):
    """The end of the scope "a/b", which is "b" inside "a"."""
    parent, _, name = path.rpartition("/")
    ids = {"uuid": path, "parent_uuid": parent, "timestamp": "", "category": "agent"}
    return {"name": name, "scope_category": "end", "metadata": metadata, **ids}


def tree_of(*events):
    return trees.tree_of("atof", events, trees.causes_in(events))


def delivery(*events, kind="atof", target="out", has_content=False, forbids_content=False):
    table = (Endpoint, {"capture_content": False}) if forbids_content else (AtofFile, {"filename": target})
    return Delivery(described(kind, *table), target, list(events), tree_of(*events), has_content)


def judged(by_release):
    runs = [Run(resolve(version), was_run=True, deliveries=each) for version, each in by_release.items()]
    return [(each.severity, each.code) for each in comparing.judge(runs, comparing.PROGRAM_RULES)]


@pytest.mark.parametrize(
    ("name", "steady"),
    [
        ("session-0198c5c2-7a3e-7c11-9f00-0123456789ab", "session-*"),
        ("hermes-20261226_162400_a1b2c3", "hermes-*_*_*"),
        ("call_Zx81kLmNoPqRsTuVwXyZ", "call_*"),
        ("worker-48213", "worker-*"),
        ("events-2026-12-26_16-24-00.jsonl", "events-*.jsonl"),
        ("job 2026-12-26T16:24:00.123+01:00", "job *"),
        ("job 20261226T162400Z", "job *"),
        ("job at 6:24:00.5", "job at *"),
        ("job 1798300000.25", "job *"),
        ("gpt-4o step 2", "gpt-4o step 2"),
        ("SummarizationMiddleware", "SummarizationMiddleware"),
    ],
)
def test_what_changes_from_run_to_run_is_not_a_difference(name, steady):
    assert trees.steady(name) == steady


def test_a_name_is_moved_only_as_often_as_it_comes_back():
    before = tree_of(scope("a"), scope("a/t"), scope("a/t"), scope("a/t"))
    found = trees.difference(before, tree_of(scope("a"), scope("t")))
    assert (found.missing, found.moved_to, found.new) == (Counter({("a", "t"): 2}), Counter({("t",): 1}), Counter())


def test_a_scope_that_never_ends_and_a_chunk_are_not_counted():
    events = [scope("a") | {"scope_category": "start"}, scope("llm.chunk"), scope("b")]
    assert list(tree_of(*events).counts) == [("b",)]


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ([scope("a/n", GRAPH_NODE)], [], [("info", "known-difference")]),
        ([scope("a/n", GRAPH_NODE) | {"category": "llm"}], [], [("error", "spans-missing")]),
        ([scope("a/n", {"langchain_run_id": "1"})], [], [("error", "spans-missing")]),
        ([scope("a/n")], [scope("a/n", CANCELLED)], [("error", "spans-failing")]),
        ([scope("a/n", UNSET)], [scope("a/n", FAILED)], [("info", "known-difference")]),
        ([scope("a/n", UNSET)], [], [("error", "spans-missing")]),
        (
            [scope("a/n", UNSET), scope("a/n") | {"uuid": "other"}],
            [scope("a/n", FAILED)] * 2,
            [("error", "spans-failing"), ("info", "known-difference")],
        ),
        ([], [scope("a/n", CANCELLED)], [("info", "known-difference")]),
        ([scope("a/n")], [scope("a/n", FAILED)], [("error", "spans-failing")]),
        ([scope("a/n", FAILED)], [scope("a/n", FAILED)], []),
        ([scope("a/n", FAILED)], [scope("n", FAILED)], [("warning", "spans-moved")]),
        ([scope("a/n")], [scope("n", FAILED)], [("error", "spans-failing"), ("warning", "spans-moved")]),
    ],
)
def test_only_what_relay_itself_changed_is_known(before, after, said):
    assert judged({"0.6.0": [delivery(scope("a"), *before)], "0.11.2": [delivery(scope("a"), *after)]}) == said


def test_a_graph_node_is_a_loss_on_a_release_that_has_them():
    runs = {"0.6.0": [delivery(scope("a"), scope("a/n", GRAPH_NODE))], "0.7.3": [delivery(scope("a"))]}
    assert judged(runs) == [("error", "spans-missing")]


def test_destinations_pair_by_target_and_then_by_name():
    one, two = scope("one"), scope("two")
    runs = {
        "0.6.0": [delivery(one, target="tmp-x/a"), delivery(two, target="fixed")],
        "0.7.3": [delivery(two, target="fixed"), delivery(one, target="tmp-y/a")],
    }
    assert judged(runs) == [("warning", "releases-differ")]


@pytest.mark.parametrize(
    ("after", "is_paired"), [("tmpq0_zt3kw.jsonl", True), ("events.jsonl", False), ("tmpq0_zt3kw.jsonp", False)]
)
def test_a_file_whose_name_is_made_up_pairs_with_one_of_the_same_form(after, is_paired):
    runs = {"0.6.0": [delivery(scope("a"), target="tmpx8kd02mv.jsonl")], "0.7.3": [delivery(scope("a"), target=after)]}
    assert (("error", "telemetry-missing") not in judged(runs)) == is_paired


@pytest.mark.parametrize(("kind", "severity"), [("full", "error"), ("logs", "warning")])
def test_a_destination_that_never_gets_anything(kind, severity):
    assert judged({"0.8.4": [delivery(scope("a")), delivery(kind=kind)]}) == [(severity, "telemetry-missing")]


def test_content_where_none_was_asked_for_fails():
    leaky = delivery(scope("a"), has_content=True, forbids_content=True)
    assert judged({"0.8.4": [leaky]}) == [("error", "content-leaked")]


@pytest.mark.parametrize(
    ("is_baseline", "exit_code", "severity"), [(True, -6, "warning"), (True, 1, "error"), (False, -6, "error")]
)
def test_only_a_crash_of_relay_alone_that_has_delivered_is_excused(is_baseline, exit_code, severity):
    today = Run(resolve("0.6.0"), [error("run-failed", "")], True, is_baseline, exit_code, None, [delivery(scope("a"))])
    tomorrow = Run(resolve("0.11.2"), was_run=True, exit_code=0, deliveries=[delivery(scope("a"))])
    assert comparing.judge_program(Program([], None, 1), [today, tomorrow]).findings[0].severity == severity
