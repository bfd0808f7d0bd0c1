"""SIGTERM, `os._exit` and `os.exec*` end a program as without us, and what it had finished is delivered or spooled."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

from support.documents import atif, atof, document, endpoint, events, save, traces, trajectories

pytestmark = [pytest.mark.exits, pytest.mark.on_every_line_alike]
HOSTS = Path(__file__).parents[1] / "support" / "processes" / "hosts.py"
KILLED = -signal.SIGTERM


class End(NamedTuple):
    code: int = KILLED
    out: str = ""
    spans: tuple[str, ...] = ("agent",)
    err: str = ""


QUICK = {"raises_it_again": End(spans=("agent", "draining")), "has_a_call_in_flight": End()}
ENDS = QUICK | {
    "sleeps": End(),
    "is_in_c": End(),
    "matches_a_pattern": End(),
    "keeps_the_gil": End(),
    "holds_a_logging_lock": End(),
    "activates_on_a_thread": End(),
    "signals_itself": End(),
    "had_an_asyncio_handler": End(),
    "chains_or_looks_first": End(0, "checkpoint\n"),
    "had_a_handler_before": End(7, spans=("agent", "agent")),
    "ignores_it": End(0, "went on\n"),
    "dumps_its_stack": End(0, "went on\n"),
    "dumps_its_stack_after_the_close": End(0, "went on\n"),
    "exits_in_its_handler": End(8),
    "exits_with_a_backlog": End(9, spans=("agent",) * 151),
    "restarts_itself": End(0, "set()\n"),
    "becomes_a_command": End(0, "went on\n"),
    "fails_to_become_one": End(0, "went on\n", ("agent", "later")),
    "is_signalled_as_it_exits": End(9),
    "is_closing": End(),
    "terminates_its_children": End(0, "went on\n"),
    "is_green": End(),
    "changes_nothing_for_good": End(),
}


def export_to(collector, **more):
    """The delay keeps the spans in the process until something pushes them out."""
    save(
        "plugins.toml",
        document(3, opentelemetry=traces(endpoint(collector.url, scheduled_delay_millis=600_000)), **more),
    )


def end_of(relay, collector, host, **keywords):
    with relay.start(HOSTS, host, json.dumps(keywords)) as child:
        if (first := child.stdout.readline()) == "ready\n":
            first = ""
            child.terminate()
        code = child.wait(60)
        return End(code, first + child.stdout.read(), tuple(collector.span_names), child.stderr.read())


@pytest.mark.parametrize("host", [pytest.param(each, marks=() if each in QUICK else pytest.mark.long) for each in ENDS])
def test_the_host_ends_as_without_us_and_its_spans_arrive(relay, receiver, host):
    export_to(collector := receiver())
    assert end_of(relay, collector, host) == ENDS[host]


@pytest.mark.long
@pytest.mark.parametrize("host", ["sleeps", "is_signalled_under_our_lock"])
def test_what_relay_itself_exports_arrives_too(relay, receiver, host):
    export_to(collector := receiver(), atof=atof())
    assert (end_of(relay, collector, host, reliable=False, spans_as="installed"), len(events())) == (End(), 2)


@pytest.mark.long
def test_a_trajectory_is_in_its_folder_before_an_exec(relay, receiver):
    save("plugins.toml", document(3, atif=atif()))
    assert (end_of(relay, receiver(), "becomes_a_command").out, len(trajectories())) == ("went on\n", 1)


@pytest.mark.long
def test_it_can_be_switched_off(relay, receiver):
    export_to(collector := receiver())
    assert end_of(relay, collector, "sleeps", handle_sigterm=False) == End(spans=())


@pytest.mark.long
@pytest.mark.parametrize("host", ["sleeps", "is_closing", "becomes_a_command"])
def test_what_a_collector_refuses_is_spooled_for_the_next_run(relay, receiver, host):
    export_to(collector := receiver(status=503))
    assert end_of(relay, collector, host)[:3] == ENDS[host]._replace(spans=())[:3]
    collector.status = 200
    relay.run("with relay_compat.activate('plugins.toml') as activation: activation.flush()")
    assert collector.span_names == ["agent"]


@pytest.mark.long
def test_a_loss_is_logged_where_there_is_no_spool(relay, receiver):
    export_to(collector := receiver(delay=None))
    assert "1 span dropped (the process was ended)" in end_of(relay, collector, "sleeps", spool=False).err


@pytest.mark.long
def test_a_containers_first_process_delivers_and_goes_on(relay, receiver):
    container = ["unshare", "--map-root-user", "--pid", "--kill-child"]
    if not shutil.which("unshare") or subprocess.run([*container, "true"]).returncode:
        pytest.skip("needs Linux namespaces")
    export_to(collector := receiver())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [*container, sys.executable, HOSTS, "is_a_containers_first"]
    with subprocess.Popen(command, env=relay.environment(), **pipes) as child:
        while not collector.spans and child.poll() is None:
            time.sleep(0.02)
        assert (child.communicate("\n")[0], child.returncode) == ("went on\n", 0)
    assert collector.span_names == ["agent", "later"]
