"""A child of a process that had used Relay never hangs, and never loses in silence."""

import json
from pathlib import Path

import pytest

from support.components import policy
from support.documents import atif, atof, document, endpoint, events, file_sink, save, traces, trajectories

FORKING = Path(__file__).parents[1] / "support" / "processes" / "forking.py"
NATIVE = json.dumps({"reliable": False, "spans_as": "installed"})
long = pytest.mark.long
FORK = """
def in_child(*calls):
    sys.stdout.flush()
    if pid := os.fork():
        return answer(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    for call in calls:
        try:
            answer(call())
        except relay_compat.RelayCompatError as problem:
            answer("post_fork" in str(problem))
    sys.exit(0)
"""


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
def test_a_childs_spans_are_under_the_scope_that_was_open_at_the_fork(relay, receiver):
    if not relay.since("0.7"):
        pytest.skip("a child of a process that has emitted gets no events")
    collector = receiver()
    script = """
with relay_compat.activate(given["whole"]):
    with nemo_relay.scope.scope("top", nemo_relay.ScopeType.Agent):
        if not os.fork():
            emit("child", children=1)
            os._exit(0)
        os.wait()
"""
    relay.run(script, whole=document(3, opentelemetry=traces(endpoint(collector.url))))
    top, child, step = ({span.name: span.proto for span in collector.spans}[name] for name in ("top", "child", "step"))
    assert (child.parent_span_id, step.parent_span_id) == (top.span_id, child.span_id)
    assert top.trace_id == child.trace_id == step.trace_id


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


def test_a_forked_child_fails_at_once_and_leaves_the_parent_alone(relay, receiver):
    collector = receiver()
    script = """
with relay_compat.activate(given["whole"]) as activation:
    emit("before")
    handle = nemo_relay.scope.push("open", nemo_relay.ScopeType.Agent)
    nemo_relay.subscribers.flush()
    in_child(lambda: relay_compat.activate(given["whole"]), lambda: codes(activation.close()))
    answer(len(os.listdir("trajectories")))
    nemo_relay.scope.pop(handle)
    emit("after")
"""
    done = relay.run(
        FORK + script, whole=document(3, atof=atof(), atif=atif(), opentelemetry=traces(endpoint(collector.url)))
    )
    assert done.answers == [True, ["forked-process"], 0, 1]
    assert (collector.span_names, len(events()), len(trajectories())) == (["after", "before", "open"], 6, 3)


def test_a_fork_is_refused_only_once_relay_has_started_even_without_us(relay):
    script = """
def works():
    with relay_compat.activate(given["whole"]) as activation:
        emit()
    return activation.report.delivery
in_child(works)
async def raw():
    await nemo_relay.llm.execute("model", nemo_relay.LLMRequest({}, {}), lambda request: {})
asyncio.run(raw())
in_child(works)
sys.stdout.flush()
os._exit(0)
"""
    assert relay.run(FORK + script, whole=document(3, atof=atof())).answers == ["ok", 0, True, 0]


def test_another_extensions_threads_are_no_reason_to_refuse_a_fork(relay):
    script = """
import threading
named = threading.Event()
def like_another_rust_extension():
    with open("/proc/thread-self/comm", "w") as name:
        name.write("tokio-runtime-w")
    named.set()
    time.sleep(600)
threading.Thread(target=like_another_rust_extension, daemon=True).start()
named.wait()
def works():
    with relay_compat.activate(given["whole"]) as activation:
        emit()
    return activation.report.delivery
in_child(works)
"""
    assert relay.run(FORK + script, whole=document(3, atof=atof())).answers == ["ok", 0]


@long
def test_a_child_writes_to_its_parents_files_from_another_working_directory(relay):
    script = """
relay_compat.activate(given["whole"])
os.mkdir("elsewhere")
os.chdir("elsewhere")
in_child(emit)
"""
    spans = traces(file_sinks=[{"type": "full", "output_directory": "out", "filename": "spans.jsonl"}])
    relay.run(FORK + script, whole=document(4, atof=atof(), opentelemetry=spans))
    assert (len(events()), len(events("out/spans.jsonl")), [*Path("elsewhere").iterdir()]) == (2, 1, [])


@long
def test_a_fork_before_any_use_is_silent(relay):
    assert relay.run(FORK + "in_child()", fresh=True) == (0, "ANSWER 0\n", "")


@long
def test_a_child_inherits_no_locked_exporter_from_a_busy_parent(relay):
    script = """
def keep_busy():
    while not done:
        with nemo_relay.scope.scope("busy", nemo_relay.ScopeType.Function, input={"text": "x" * 20_000}):
            time.sleep(0.0002)
with relay_compat.activate(given["whole"]):
    done, thread = False, threading.Thread(target=keep_busy)
    thread.start()
    for _ in range(3):
        in_child(lambda: signal.alarm(30) or emit("child"), nemo_relay.subscribers.flush)
    done = True
    thread.join()
"""
    done = relay.run(f"import signal{FORK}{script}", whole=document(3, atof=atof()))
    delivered = sum(event["name"] == "child" for event in events()) / 2
    assert (done.answers.count(0), delivered + done.err.count("forked-process")) == (3, 3)
