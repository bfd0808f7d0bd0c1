"""Relay has one owner at a time."""

from support.documents import atof, document, events, file_sink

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
