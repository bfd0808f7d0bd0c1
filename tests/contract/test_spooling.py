"""What a destination doesn't take waits on disk, and a later process sends it: once, and only where it was to go."""

import signal
import stat
import time
from pathlib import Path

import pytest

from relay_compat._threads import wait_until
from support.collectors import Reply
from support.documents import atof, document, endpoint, save, traces

pytestmark = pytest.mark.on_every_line_alike

REDACTION = {
    "kind": "pii_redaction",
    "config": {"mode": "builtin", "builtin": {"action": "redact", "pattern": "private"}},
}
EXPORTING = """
from relay_compat import config
from relay_compat._sender import delivery
delivery._FAILING_CLOSE_SECONDS = 0.01
if given["whole"]:
    relay_compat.activate(given["whole"])
with relay_compat.open_exporter(config.Endpoint(type="full", endpoint=given["url"])) as exporter:
    emit(given["name"])
    exporter.flush(given["wait"])
"""
JOB = """
from relay_compat._sender import delivery
delivery._FAILING_CLOSE_SECONDS = 0.01
with relay_compat.activate(given["whole"], close_timeout=60, **given["keywords"]) as activation:
    for name in given["names"]:
        emit(name)
    if given["flushes"]:
        activation.flush(60)
[status] = activation.status()
counts = {"sent": status.sent, "lost": status.lost, "spooled": status.spooled}
answer({"delivery": activation.report.delivery, "codes": codes(activation.report), **counts})
"""


@pytest.fixture
def collector(receiver):
    """It is away until `come_back` is called."""
    away = receiver("scripted http_binary", reply=lambda request: Reply(503))
    away.come_back = lambda: setattr(away, "reply", lambda request: Reply())
    return away


def to(collector, **settings):
    return document(4, opentelemetry=traces(endpoint(collector.url, **settings)))


def job(relay, whole, *names, flushes=False, **keywords):
    return relay.run(JOB, whole=whole, names=names, flushes=flushes, keywords=keywords).answer


def spool():
    return Path.home() / ".local/state/relay-compat"


def batches(folder=None):
    return [*(folder or spool()).rglob("*.batch")]


def test_the_next_run_sends_once_what_an_outage_left(relay, collector):
    whole = to(collector, headers={"x-key": "made-up-key"})
    during = job(relay, whole, "first", "second")
    [batch] = batches()
    modes, content = [stat.S_IMODE(path.stat().st_mode) for path in (spool(), batch)], batch.read_bytes()
    collector.come_back()
    after, later = job(relay, whole, "third", flushes=True), job(relay, whole, flushes=True)

    assert during == {"delivery": "unknown", "codes": ["spooled"], "sent": 0, "lost": 0, "spooled": 2}
    assert (modes, b"made-up-key" in content) == ([0o700, 0o600], False)
    assert after == {"delivery": "ok", "codes": [], "sent": 3, "lost": 0, "spooled": 0}
    assert (later["sent"], collector.span_names, batches()) == (0, ["first", "second", "third"], [])


@pytest.mark.long
@pytest.mark.parametrize(("transport", "refusal"), [("http_binary", 401), ("grpc", "UNAUTHENTICATED")])
def test_what_an_expired_token_was_refused_waits_for_the_next_token(relay, receiver, transport, refusal):
    def reply(request):
        return Reply() if request.headers["authorization"] == "fresh" else Reply(refusal)

    collector, token = receiver(f"scripted {transport}", reply=reply), Path("token")
    whole = to(collector, transport=transport, header_file={"authorization": str(token)})
    token.write_text("expired")
    refused = [job(relay, whole, name) for name in ("first", "second")]
    token.write_text("fresh")

    assert [each["lost"] for each in refused] == [0, 0]
    assert job(relay, whole, flushes=True)["delivery"] == "ok"
    assert (sorted(collector.span_names), batches()) == (["first", "second"], [])


def test_a_healthy_run_writes_nothing(relay, receiver):
    assert job(relay, to(receiver()), "agent")["delivery"] == "ok"
    assert not spool().exists()


def test_other_credentials_and_stricter_settings_get_nothing_of_it(relay, collector):
    whole = to(collector, headers={"x-key": "one"})
    job(relay, whole, "private")
    collector.come_back()
    others = [
        to(collector, headers={"x-key": "two"}),
        to(collector, headers={"x-key": "one"}, capture_content=False),
        whole | {"components": [*whole["components"], REDACTION]},
    ]

    assert [job(relay, other, flushes=True)["sent"] for other in others] == [0, 0, 0]
    assert job(relay, whole, flushes=True)["sent"] == 1


@pytest.mark.long
@pytest.mark.parametrize("is_run", [False, True], ids=["activate", "run"])
def test_an_exporter_beside_new_redaction_sends_nothing_from_before_it(relay, collector, is_run):
    whole = document(4, atof=atof())
    save("plugins.toml", whole | {"components": [*whole["components"], REDACTION]})
    relay.run(EXPORTING, url=collector.url, whole=None, name="before", wait=0)
    collector.come_back()
    program = relay.script(EXPORTING, url=collector.url, whole=not is_run and "plugins.toml", name="after", wait=60)
    relay.python(*(["-m", "relay_compat", "run", "--config", "plugins.toml"] if is_run else []), program)

    assert (collector.span_names, len(batches())) == (["after"], 1)


@pytest.mark.long
def test_an_exporter_spools_where_run_says(relay, collector):
    save("plugins.toml", document(4, atof=atof()))
    program = relay.script(EXPORTING, url=collector.url, whole=None, name="agent", wait=0)
    relay.python("-m", "relay_compat", "run", "--config", "plugins.toml", "--spool", "kept", program)

    assert (len(batches(Path("kept"))), spool().exists()) == (1, False)


@pytest.mark.long
def test_the_same_process_sends_from_disk_once_the_destination_is_back(relay, collector):
    script = """
    with relay_compat.activate(given["whole"]) as activation:
        emit(children=9)
        while activation.status()[0].spooled < 10:
            time.sleep(0.01)
        answer(activation.status()[0].queued)
        input()
        activation.flush(60)
    answer(activation.report.delivery)
    """
    with relay.start(relay.script(script, whole=to(collector)), stdin=-1) as child:
        queued = child.stdout.readline()
        collector.come_back()
        out, _ = child.communicate("\n", timeout=90)

    assert (queued, out) == ("ANSWER 0\n", 'ANSWER "ok"\n')
    assert (len(collector.spans), batches()) == (10, [])


@pytest.mark.long
def test_past_the_memory_cap_a_hung_destinations_data_goes_to_disk(relay, receiver):
    script = """
    from relay_compat._sender import delivery, queue
    queue.MEMORY_CAP, delivery._PATIENCE_TO_SPOOL = 200_000, 0
    activation = relay_compat.activate(given["whole"])
    for made in range(2, 42, 2):
        for _ in range(2):
            nemo_relay.scope.pop(nemo_relay.scope.push("agent", nemo_relay.ScopeType.Agent, input="x" * 10_000))
        activation.flush(0.01)
        while (status := activation.status()[0]).queued + status.spooled + status.lost < made:
            time.sleep(0.01)  # or one hand-over might exceed this small cap
    answer({"lost": status.lost, "is_mostly_on_disk": status.spooled > 30})
    activation.close(0.5)
    """
    assert relay.run(script, whole=to(receiver(delay=None))).answer == {"lost": 0, "is_mostly_on_disk": True}


@pytest.mark.long
def test_the_spool_can_be_moved_or_turned_off(relay, collector):
    moved = job(relay, to(collector), "agent", spool="kept")
    script = """
    with relay_compat.activate(given["whole"], spool=False, close_timeout=1) as activation:
        emit()
    activation.close(30)
    answer([activation.report.delivery, activation.status()[0].lost])
    """
    save("plugins.toml", to(collector))
    program = relay.script("emit()")
    relay.python(
        "-m", "relay_compat", "run", "--config", "plugins.toml", "--spool", "kept", "--close-timeout", "1", program
    )

    assert relay.run(script, whole=to(collector)).answer == ["failed", 1]
    assert (moved["spooled"], len(batches(Path("kept"))), spool().exists()) == (1, 2, False)


@pytest.mark.long
def test_a_setting_that_names_no_folder_is_refused(relay, receiver):
    script = """
    for spool in ("", None, 1):
        try:
            relay_compat.activate(given["whole"], spool=spool)
        except relay_compat.ConfigError as problem:
            answer([each.field for each in problem.findings])
    """
    assert relay.run(script, whole=to(receiver())).answers == [["spool"]] * 3


def test_in_a_long_outage_a_flush_waits_for_one_attempt(relay, collector):
    script = """
    from relay_compat._sender.worker import ExportWorker
    ExportWorker.failing_for = lambda worker: 7200 if worker.failed_at else 0
    with relay_compat.activate(given["whole"]) as activation:
        emit()
        answer(sorted(codes(activation.flush(3600))))
    """
    assert relay.run(script, whole=to(collector), timeout=30).answer == ["flush-timeout", "spooled"]


@pytest.mark.long
def test_a_spool_that_cannot_be_used_is_one_warning_and_the_loss_is_counted(relay, collector):
    Path("a-file").touch()
    script = """
    with relay_compat.activate(given["whole"], spool="a-file/below", close_timeout=1) as activation:
        emit()
    activation.close(30)
    answer([activation.report.delivery, activation.status()[0].lost])
    """
    done = relay.run(script, whole=to(collector))

    assert (done.answer, done.err.count("[spool-unusable]")) == (["failed", 1], 1)


@pytest.mark.long
def test_a_close_outwaits_a_slow_destination_but_not_a_failing_one_or_a_backlog(relay, collector):
    script = 'with relay_compat.activate(given["whole"], close_timeout=3600): emit(given["name"])'
    relay.run(script, whole=to(collector), name="backlog")

    def reply(request):
        is_backlog = b"backlog" in request.body
        wait_until(lambda: has_ended, 60 if is_backlog else 2.5)
        return Reply(503 if is_backlog else 200)

    has_ended, collector.reply = False, reply
    relay.run(script, whole=to(collector), name="slow", timeout=30)
    has_ended = True

    assert (collector.span_names, len(batches())) == (["slow"], 1)


@pytest.mark.long
def test_short_jobs_work_off_a_backlog_to_a_distant_collector_and_repeat_nothing(relay, collector):
    script = """
    with relay_compat.activate(given["whole"]):
        for index in range(80):
            with nemo_relay.scope.scope(f"old{index}", nemo_relay.ScopeType.Agent, input={"text": "x" * 8000}):
                pass
    """
    relay.run(script, whole=to(collector))
    collector.reply = lambda request: time.sleep(0.05 + len(request.body) / 500_000) or Reply()
    for _ in range(12):
        job(relay, to(collector))

    assert (collector.span_names, batches()) == (sorted(f"old{index}" for index in range(80)), [])


@pytest.mark.exits
@pytest.mark.parametrize("ending", [pytest.param("activation.close()", marks=pytest.mark.long), "pass"])
def test_one_interrupt_ends_the_wait_and_spools_the_rest(relay, receiver, ending):
    has_ended = False
    hung = receiver("scripted http_binary", reply=lambda request: wait_until(lambda: has_ended, 90) and Reply(503))
    script = f"""
    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    activation = relay_compat.activate(given["whole"], close_timeout=3600)
    emit()
    {ending}
    """
    whole = to(hung, timeout_millis=600_000, scheduled_delay_millis=600_000)  # so only the close sends
    with relay.start(relay.script(script, whole=whole)) as child:
        assert wait_until(lambda: hung.attempts, 60)
        child.send_signal(signal.SIGINT)
        child.communicate(timeout=30)
    has_ended = True

    assert len(batches()) == 1
