from pathlib import Path

from support.documents import events, trajectories

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_config_built_in_code(relay, receiver):
    full, inferred = receiver(), receiver()
    done = relay.python(EXAMPLES / "in_code.py", full.url, inferred.url)
    assert f"Relay {relay.version}" in done.out
    assert full.span_names == inferred.span_names == ["add", "agent"]
    assert (len(events("relay-output/events.jsonl")), len(trajectories("relay-output"))) == (4, 1)
