"""One program for each line, in that line's own API, delivers on every release what it does at home."""

from pathlib import Path

import pytest

from relay_compat._releases import LINES, resolve
from support.documents import events

PROGRAMS = Path(__file__).parents[1] / "support" / "line_programs"
REPLY = {"choices": [{"message": {"role": "assistant", "content": "Noted."}}]}
SPANS = [
    ("add", "TOOL"),
    ("agent", "AGENT"),
    ("by-hand", "TOOL"),
    ("chat", "LLM"),
    ("stream", "LLM"),
    ("weather", "TOOL"),
]
ENDS = {"add": {"sum": 4}, "chat": REPLY | {"via": "chat"}, "stream": REPLY, "weather": None, "by-hand": {"done": True}}


def assert_delivers(python, collector, line, *start):
    python(*start, PROGRAMS / f"for_{line.replace('.', '_')}.py", f"{collector.url}/v1/traces")
    assert sorted((span.name, span.attributes["openinference.span.kind"]) for span in collector.spans) == SPANS
    ends = [event for event in events("events.jsonl") if event.get("scope_category") == "end"]
    assert [(event["name"], event.get("data")) for event in ends] == [*ENDS.items(), ("agent", None)]
    for sent in (Path("events.jsonl").read_bytes(), collector.bytes):
        assert b"My PIN is gone." in sent
        assert b"PIN is 4711" not in sent


def test_a_lines_program_needs_nothing_of_ours_at_home(relay, receiver):
    # By itself, Relay now and then crashes as the interpreter ends.
    start = "import os, sys; sys.path[0], name = os.path.split(sys.argv.pop(1)); __import__(name[:-3]); os._exit(0)"
    assert_delivers(relay.python, receiver(), resolve(relay.version).line.name, "-c", start)


@pytest.mark.parametrize("line", LINES)
def test_it_delivers_the_same_on_any_release(relay, receiver, line):
    assert_delivers(relay.warm_python, receiver(), line, "-m", "relay_compat", "run", "--written-for", line)
