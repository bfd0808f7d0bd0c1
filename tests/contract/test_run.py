"""`relay-compat run` leaves the program as it is."""

import signal
from pathlib import Path

import pytest

from support.documents import atof, document, save, section

pytestmark = pytest.mark.on_every_line_alike

PROGRAM = """
import sys, time, nemo_relay, sibling
with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent):
    pass
print(__name__, sys.argv[1:], flush=True)
while "wait" in sys.argv:
    time.sleep(0.01)  # Python misses a signal that comes just before a long sleep
raise SystemExit(5) if "--config" in sys.argv else OSError("the program's own")
"""


@pytest.fixture
def collector(receiver):
    started = receiver()
    save("a.toml", document(2, opentelemetry=section(started.url)))
    Path("program.py").write_text(PROGRAM)
    Path("sibling.py").touch()
    return started


RUN = ("-m", "relay_compat", "run", "--config", "a.toml")


def test_a_script_gets_its_arguments_and_gives_its_exit_code(relay, collector):
    done = relay.python(*RUN, "program.py", "--config", "x", "--", "-h", "-m", check=False)
    assert done == (5, "__main__ ['--config', 'x', '--', '-h', '-m']\n", "")
    assert collector.span_names == ["agent"]


def test_a_module_keeps_its_traceback(relay, collector):
    done = relay.python(*RUN, "-m", "program", "-v", check=False)
    assert (done.code, done.out, done.err.splitlines()[-1]) == (1, "__main__ ['-v']\n", "OSError: the program's own")
    assert collector.span_names == ["agent"]


@pytest.mark.exits
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_as_it_would_end_the_program(relay, collector, number):
    with relay.start(*RUN, "program.py", "wait", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as child:
        child.stdout.readline()
        child.send_signal(number)
        assert child.wait(60) == -number
    assert collector.span_names == ["agent"]


def test_a_missing_program_starts_nothing(cli):
    assert [cli("run", *words).code for words in ([], ["missing.py"], ["-m", "missing"])] == [2, 2, 2]


@pytest.mark.exits
@pytest.mark.parametrize(
    ("ending", "code"), [("os._exit(9)", 9), ("signal.signal(15, found); os.kill(os.getpid(), 15)", -15)]
)
def test_a_handler_that_the_program_installs_is_chained(relay, collector, ending, code):
    handler = f"""
import os, signal
def handler(*_):
    {ending}
found = signal.signal(signal.SIGTERM, handler)
assert found == signal.SIG_DFL and signal.getsignal(signal.SIGTERM) is handler
"""
    Path("sibling.py").write_text(handler)
    with relay.start(*RUN, "program.py", "wait") as child:
        child.stdout.readline()
        child.terminate()
        assert child.wait(60) == code
    assert collector.span_names == ["agent"]


def test_the_program_stays_main_after_its_last_line(relay, collector):
    source = (
        "import atexit, pickle\nclass Own: pass\natexit.register(lambda: print(__file__, bool(pickle.dumps(Own()))))"
    )
    Path("program.py").write_text(source)
    assert relay.python(*RUN, "program.py").out == f"{Path('program.py').absolute()} True\n"
    assert relay.python(*RUN, "-m", "json.missing", check=False).code == 2


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("pricing", {"sources": "none"}),
        ("pricing", {"sources": [{"type": "file", "path": "missing.json"}]}),
        ("pii_redaction", {"mode": "builtin", "builtin": {"action": "regex_replace", "pattern": "("}}),
    ],
)
def test_a_component_that_relay_would_refuse_stops_run_before_the_program(relay, kind, settings):
    whole = document(4, atof=atof())
    whole["components"].append({"kind": kind, "config": settings})
    save("a.toml", whole)
    script = relay.script("print('started')")
    done = relay.warm_python("-m", "relay_compat", "run", "--config", "a.toml", script, check=False)
    assert (done.code, done.out) == (1, "")
    assert kind in done.err
