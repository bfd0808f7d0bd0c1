"""Several processes can write one ATOF file or span file."""

import subprocess
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.documents import atof, document, events, file_sink, save, traces

pytestmark = pytest.mark.on_every_line_alike
WRITERS = Path(__file__).parents[1] / "support" / "processes" / "writers.py"
COUNT = 150
SPAN_FILE = {"type": "full", "output_directory": "out", "filename": "spans.jsonl"}


@pytest.fixture(autouse=True)
def stale_files():
    sinks = atof(file_sink(mode="overwrite"))
    save("plugins.toml", document(4, atof=sinks, opentelemetry=traces(file_sinks=[SPAN_FILE])))
    Path("out").mkdir()
    for name in ("events.jsonl", "spans.jsonl"):
        Path("out", name).write_text("from an earlier run\n")


def write_together(relay, names, forks=0):
    """Each starts once the one before has written, and then all go on at once."""
    with ExitStack() as stack:
        writers = []
        for name in names:
            writers.append(stack.enter_context(relay.start(WRITERS, name, COUNT, forks, stdin=subprocess.PIPE)))
            assert writers[-1].stdout.readline() == "started\n", writers[-1].stderr.read()
        for writer in writers:
            writer.stdin.close()
        assert [(writer.wait(60), writer.stdout.read()) for writer in writers] == [(0, "ok\n")] * len(names)


def assert_all_there(names):
    groups = (
        group for line in events("out/spans.jsonl") for each in line["resourceSpans"] for group in each["scopeSpans"]
    )
    assert Counter(span["name"] for group in groups for span in group["spans"]) == dict.fromkeys(names, COUNT)
    assert Counter(event["name"] for event in events()) == dict.fromkeys(names, 2 * COUNT)
    assert sorted(path.name for path in Path("out").iterdir()) == ["events.jsonl", "spans.jsonl"]


@pytest.mark.parametrize(
    "names",
    [
        ["a", "b"],
        pytest.param(["a"], marks=pytest.mark.long),
        pytest.param(["a", "raw-b", "c", "raw-d"], marks=pytest.mark.long),
    ],
    ids="+".join,
)
def test_every_event_is_readable_and_only_the_first_process_empties_the_files(relay, names):
    write_together(relay, names)
    assert_all_there(names)


@pytest.mark.long
@pytest.mark.parametrize("names", [["a"], ["a", "b"]], ids="+".join)
def test_forked_children_share_their_parents_files(relay, names):
    if not relay.since("0.7"):
        pytest.skip("its children get no events")
    write_together(relay, names, forks=2)
    assert_all_there([name + child for name in names for child in ("", "-0", "-1")])


@pytest.mark.long
def test_a_file_that_nobody_writes_any_more_is_emptied(relay):
    write_together(relay, ["a", "b"])
    write_together(relay, ["c"])
    assert_all_there(["c"])
