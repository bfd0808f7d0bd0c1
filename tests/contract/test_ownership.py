"""Relay has one owner at a time."""

import pytest

from support.documents import atof, document, events, file_sink, save

OURS = document(3, atof=atof(file_sink(mode="overwrite")))
HOSTS = document(None, atof=atof(file_sink("host.jsonl")))
REFUSAL = """
def refusal():
    try:
        relay_compat.activate(given["ours"])
    except relay_compat.RelayCompatError as problem:
        return str(problem)
"""


def test_a_second_activation_raises_and_truncates_nothing(relay):
    script = """
with relay_compat.activate(given["ours"]):
    emit("first")
    nemo_relay.subscribers.flush()
    answer(refusal())
    emit("second")
"""
    assert "already activated" in relay.run(REFUSAL + script, ours=OURS).answer
    assert [event["name"] for event in events()] == ["first", "first", "second", "second"]


def test_a_hosts_own_activation_is_left_alone(relay):
    script = """
held = asyncio.run(nemo_relay.plugin.initialize(given["hosts"]))
answer(refusal())
emit()
nemo_relay.subscribers.flush()
"""
    assert "initialized by other code" in relay.run(REFUSAL + script, ours=OURS, hosts=HOSTS).answer
    assert len(events("out/host.jsonl")) == 2


def test_a_host_that_replaces_ours_is_reported_and_keeps_running(relay):
    script = """
    activation = relay_compat.activate(given["ours"])
    try:
        asyncio.run(nemo_relay.plugin.initialize(given["hosts"]))
    except RuntimeError:
        pass
    answer([codes(activation.report), activation.close().delivery])
    emit()
    nemo_relay.subscribers.flush()
    """
    said = relay.run(script, ours=OURS, hosts=HOSTS).answer
    if relay.since("0.9"):
        assert said == [[], "ok"]
    else:
        assert (said, len(events("out/host.jsonl"))) == ([["activation-replaced"], "failed"], 2)


def test_activate_under_run_joins_the_document_of_run(relay):
    save("fleet.toml", document(3, atof=atof(file_sink("fleet.jsonl", mode="overwrite"))))
    script = """
    emit("before")
    with relay_compat.activate(given["ours"]):
        emit("during")
    emit("after")
    """
    relay.warm_python("-m", "relay_compat", "run", "--config", "fleet.toml", relay.script(script, ours=OURS))
    assert [event["name"] for event in events("out/fleet.jsonl")[::2]] == ["before", "during", "after"]
    assert [event["name"] for event in events()[::2]] == ["during"]


def test_a_closed_activation_changes_no_later_events(relay):
    script = """
    async def metadata():
        with relay_compat.testing.capture() as captured:
            await relay_compat.tools.execute("tool", {}, len, tool_call_id="call-1")
            await relay_compat.subscribers.flush_async()
        return [event.metadata for event in captured.events]
    answer(asyncio.run(metadata()))
    relay_compat.activate(given["ours"], spans_as="0.11").close()
    answer(asyncio.run(metadata()))
    """
    before, after = relay.run(script, ours=OURS).answers
    assert before == after


@pytest.mark.on_every_line_alike
@pytest.mark.parametrize("flags", [("--written-for", "0.7"), ("--config", "fleet.toml")])
def test_the_flags_of_run_count_for_more_than_activates_keywords_and_the_rest_stay(relay, flags):
    save("fleet.toml", document(3, atof=atof(file_sink("fleet.jsonl"))))
    script = """
    from relay_compat._runtime.owner import OWNER
    with relay_compat.activate(given["ours"], close_timeout=7, handle_sigterm=False):
        answer([OWNER.active_options.close_timeout, OWNER.active_options.handle_sigterm])
    """
    done = relay.warm_python("-m", "relay_compat", "run", *flags, "--close-timeout=5", relay.script(script, ours=OURS))
    assert done.answer == [5, False]
