"""Trajectories are mended on their way to each kind of destination, and a file is whole or absent."""

import json
import stat
from pathlib import Path

import pytest

from support.documents import atif, atof, document, events, trajectories

pytestmark = pytest.mark.on_every_line_alike

# A call that hands in a tool's result: 0.6 makes a `user` step of it, and counts 30 tokens.
TURN = """
    def turn(padding=""):
        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": padding}]}
        usage = {"input_tokens": 30, "output_tokens": 5, "cache_read_input_tokens": 111}
        reply = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Wet."}], "usage": usage}
        with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent, metadata={"team": "north"}):
            call = nemo_relay.llm.call("anthropic", nemo_relay.LLMRequest({}, {"messages": [result]}))
            nemo_relay.llm.call_end(call, reply)
"""
ONE_TURN = """
    with relay_compat.activate(given["document"], **given.get("keywords", {})):
        turn()
"""
MENDED = [("agent", 141)]


def steps(trajectory):
    return [(step["source"], step.get("metrics", {}).get("prompt_tokens")) for step in trajectory["steps"]]


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path, monkeypatch, scratch):
    monkeypatch.setenv("TMPDIR", str(folder := tmp_path / "tmp"))
    folder.mkdir()
    return folder


def test_the_file_is_there_after_relays_flush_and_nothing_else_is_left(relay, temporary_folder):
    done = relay.run(
        TURN
        + """
    with relay_compat.activate(given["document"]):
        turn()
        nemo_relay.subscribers.flush()
        answer(os.listdir("trajectories"))
        still_open = nemo_relay.scope.push("open at the close", nemo_relay.ScopeType.Agent)
        """,
        document=document(4, atif=atif(), atof=atof()),
        fresh=True,
    )

    ended, _open_at_the_close = trajectories()
    assert (done.answer, steps(ended)) == ([f"nemo-relay-atif-{ended['session_id']}.json"], MENDED)
    assert [*temporary_folder.iterdir()] == []
    assert ("propagation_root_uuid" in events()[0]) == relay.since("0.9"), "ATOF stays raw"


def test_http_storage_gets_it_mended(relay, receiver):
    storage = receiver()
    relay.run(TURN + ONE_TURN, document=document(4, atif=atif(storage=[{"type": "http", "endpoint": storage.url}])))
    assert [steps(json.loads(request.body)) for request in storage.requests] == [MENDED]


def test_a_manual_exporter_writes_it_mended(relay):
    program = """
    with relay_compat.open_exporter({"output_directory": "trajectories", "filename_template": "{session_id}.json"}):
        turn()
    """
    relay.run(TURN + program)
    assert [*map(steps, trajectories())] == [MENDED]


def test_the_file_is_as_private_as_relays_own_which_spans_as_installed_gives(relay):
    for folder, keywords in (("ours", {}), ("own", {"spans_as": "installed"})):
        relay.run(TURN + ONE_TURN, document=document(4, atif=atif(output_directory=folder)), keywords=keywords)

    def modes(folder):
        return [stat.S_IMODE(path.stat().st_mode) for path in (Path(folder), *Path(folder).iterdir())]

    assert modes("ours") == modes("own")
    assert (steps(trajectories("own")[0]) == MENDED) == relay.since("0.7.3")


def test_a_template_may_name_folders(relay):
    inner = "{metadata.team}" if relay.since("0.7") else "north"
    relay.run(TURN + ONE_TURN, document=document(4, atif=atif(filename_template=f"runs/{inner}/{{session_id}}/t.json")))

    [path] = Path("trajectories").rglob("*.json")
    assert path == Path("trajectories/runs/north", json.loads(path.read_text())["session_id"], "t.json")


def test_a_folder_that_cannot_be_written_for_a_while_costs_only_that_whiles_trajectories(relay):
    program = """
    with relay_compat.activate(given["document"]) as activation:
        open("trajectories", "x").close()
        turn()
        activation.flush()
        os.remove("trajectories")
        turn()
    answer(activation.report.delivery)
    """
    done = relay.run(TURN + program, document=document(4, atif=atif()))
    assert (done.answer, [*map(steps, trajectories())]) == ("failed", [MENDED])


def test_a_trajectory_that_cannot_be_mended_is_written_as_relay_made_it(relay):
    program = """
    from relay_compat._spans.atif import Mender
    Mender.mend = lambda *arguments, **options: 1 / 0
    with relay_compat.activate(given["document"]) as activation:
        turn()
        nemo_relay.subscribers.flush()
        turn()
    answer([activation.report.delivery, "not-mended" in codes(activation.report)])
    """
    done = relay.run(TURN + program, document=document(4, atif=atif()))
    assert (done.answer[0] != "failed", done.answer[1], len(trajectories())) == (True, not relay.since("0.11.2"), 2)


def test_a_reader_never_sees_a_file_that_is_half_written_or_not_yet_mended(relay):
    with relay.start(
        relay.script(
            TURN
            + """
    with relay_compat.activate(given["document"], close_timeout=60):
        for _ in range(5):
            turn("x" * 2_000_000)
            """,
            document=document(4, atif=atif()),
        )
    ) as program:
        first_seen = {}
        while program.poll() is None or len(first_seen) < len([*Path("trajectories").glob("*.json")]):
            for path in set(Path("trajectories").glob("*.json")).difference(first_seen):
                first_seen[path] = path.read_bytes()

    assert [steps(json.loads(content)) for content in first_seen.values()] == [MENDED] * 5
