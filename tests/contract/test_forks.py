"""A child of a process that had used Relay never hangs, and never loses in silence."""

import json
from pathlib import Path

import pytest

from support.components import policy
from support.documents import atif, atof, document, endpoint, events, file_sink, save, traces, trajectories

FORKING = Path(__file__).parents[1] / "support" / "processes" / "forking.py"
NATIVE = json.dumps({"reliable": False, "spans_as": "installed"})
long = pytest.mark.long


def fork(relay, how, parent="emitted"):
    """Returns what the child logged."""
    launcher = ("-m", "relay_compat", "run", "--config", "plugins.toml") if how == "run" else ()
    done = relay.python(*launcher, FORKING, how, parent)
    refusals = json.loads(done.out)
    assert [*refusals] == ["managed_call", "initialize"]
    assert all("forked" in said and "spawn" in said for said in refusals.values())
    return [line for line in done.err.splitlines() if not line.startswith(("  hint: ", "the program's start"))]


@pytest.mark.on_every_line_alike
@pytest.mark.parametrize(
    ("how", "parent"),
    [
        ("run", "emitted"),
        pytest.param("{}", "emitted", marks=long),
        pytest.param("{}", "silent", marks=long),
        pytest.param(NATIVE, "emitted", marks=long, id="native-emitted"),
        pytest.param(NATIVE, "silent", marks=long, id="native-silent"),
    ],
)
def test_scopes_and_manual_calls_are_delivered_or_their_loss_is_logged_once(relay, receiver, how, parent):
    collector, stream = receiver(), receiver()
    sinks = atof(file_sink(), {"type": "stream", "url": stream.url})
    save("plugins.toml", document(3, atof=sinks, atif=atif(), opentelemetry=traces(endpoint(collector.url))))
    log, names = fork(relay, how, parent), ["after", "before"] if parent == "emitted" else ["after"]
    if relay.since("0.7"):
        names += ["child", "grandchild", "manual"]
        assert log == []
    else:  # once a process has emitted, its children get no events
        names += ["child", "manual"] if parent == "silent" else []
        assert len(log) == (1 if parent == "silent" else 2), log
        assert all("forked-process" in line and collector.url in line for line in log)
    assert collector.span_names == names
    for exported in (events(), stream.events):
        assert sorted(event["name"] for event in exported) == sorted(names * 2)
    assert len(trajectories()) == len({*names} - {"manual"})


@long
def test_a_child_redacts_as_its_parent_does(relay, receiver):
    collector = receiver()
    whole = document(3, atof=atof(), opentelemetry=traces(endpoint(collector.url)))
    whole["components"].append(policy({"action": "redact", "detector": "email"}))
    save("plugins.toml", whole)
    fork(relay, "{}", "silent")
    assert "child" in collector.span_names
    assert b"ada@example.com" not in collector.bytes + Path("out/events.jsonl").read_bytes()


@long
def test_trajectories_that_a_child_cannot_upload_are_logged_and_hold_up_nothing(relay, receiver):
    collector, storage = receiver(), receiver()
    uploads = atif(storage=[{"type": "http", "endpoint": storage.url}])
    save("plugins.toml", document(3, atif=uploads, opentelemetry=traces(endpoint(collector.url))))
    log = fork(relay, "{}", "silent")
    assert {"child", "manual"} < {*collector.span_names}
    assert (len(storage.requests), [storage.url in line for line in log]) == (1, [True, True])
