"""Reliable delivery: the same data as Relay's own, through an outage, and a truthful account of it."""

import signal
import time
from collections import Counter

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from support.children import Finished
from support.collectors import Reply
from support.documents import atof, document, endpoint, file_sink, traces

STATUS = """
def status(activation):
    return [[each.state, each.sent, each.lost, each.queued, each.last_error] for each in activation.status()]
"""
WORKLOAD = """
from nemo_relay import ScopeType, scope
for whole, reliable in given["runs"]:
    with relay_compat.activate(whole, reliable=reliable, spans_as="installed", allow_loss=True) as activation:
        with scope.scope("agent", ScopeType.Agent, metadata={"app.team": "red", "a.b": 1, "a_b": 2}):
            scope.event("note", data={"text": "é"})
            if given["has_signals"]:
                scope.event("chatter", severity=nemo_relay.LogSeverity.Debug)
                kind = nemo_relay.MetricKind.Counter, nemo_relay.MetricValueType.U64
                scope.metric("usage", [nemo_relay.MetricMeasurement("calls", *kind, 3)])
    answer(activation.report.delivery)
"""


def to(*collectors, **settings):
    return document(4, opentelemetry=traces(*(endpoint(each.url, **settings) for each in collectors)))


def facts(collector, stream):
    """Less ids and times."""
    spans = [
        (each.name, each.resource, each.scope, sorted(each.attributes), len(each.proto.events))
        for each in collector.spans
    ]
    logs = [
        (sorted(map(str, resource.resource.attributes)), record.severity_number, record.body)
        for body in collector.bodies("logs")
        for resource in ExportLogsServiceRequest.FromString(body).resource_logs
        for record in resource.scope_logs[0].log_records
    ]
    metrics = {
        (metric.name, metric.sum.aggregation_temporality, metric.sum.data_points[0].as_int)
        for body in collector.bodies("metrics")
        for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics
        for metric in resource.scope_metrics[0].metrics
    }
    events = [(each["name"], each["data"], each["metadata"]) for each in stream.events]
    return spans, logs, metrics, events, {each.path for each in collector.requests}, set(collector.header("x-key"))


@pytest.mark.parametrize(
    ("transport", "streaming"),
    [("http_binary", "websocket"), pytest.param("grpc", "ndjson", marks=pytest.mark.long)],
)
def test_every_signal_arrives_as_relay_itself_sends_it(relay, receiver, transport, streaming):
    pairs = [(receiver(f"scripted {transport}"), receiver(streaming.replace("ndjson", "http"))) for _ in range(2)]
    settings = {"transport": transport, "headers": {"x-key": "k"}, "promote_metadata_prefixes": ["app."]}
    signals = {"logs": {"enabled": True}, "metrics": {"enabled": True, "temporality": "DELTA"}}
    runs = [
        document(
            4,
            opentelemetry=traces(endpoint(collector.url, service_version="7", **settings), **signals),
            atof=atof(
                {"type": "stream", "url": stream.url, "transport": streaming, "field_name_policy": "replace_dots"}
            ),
        )
        for collector, stream in pairs
    ]
    done = relay.run(WORKLOAD, runs=[*zip(runs, (False, True), strict=True)], has_signals=relay.since("0.8"))

    native, ours = (facts(*pair) for pair in pairs)
    assert done.answers == ["unknown", "ok"]
    assert ours == native
    assert [bool(part) for part in ours[:4]] == [True, relay.since("0.8"), relay.since("0.8"), True]


@pytest.mark.on_every_line_alike
def test_an_outage_loses_nothing_holds_up_no_other_and_shows_meanwhile(relay, receiver):
    away, healthy = receiver("scripted http_binary", reply=lambda request: Reply(503)), receiver()
    script = """
with relay_compat.activate(given["whole"], spool=False) as activation:
    answer(status(activation))
    emit(children=2499)
    while (seen := status(activation))[1][1] < 2500 or not seen[0][4]:
        activation.flush(0.2)
    answer([seen, codes(activation.flush(0.1))])
    input()
    flushed = asyncio.run(activation.flush_async(60))
    answer([status(activation), flushed.delivery, time.time() - activation.status()[0].last_success < 60])
answer([activation.report.delivery, codes(activation.report)])
"""
    path = relay.script(STATUS + script, whole=to(away, healthy, max_queue_size=100))
    with relay.start(path, stdin=-1) as child:
        lines = child.stdout.readline() + child.stdout.readline()
        away.reply = lambda request: Reply()
        out, err = child.communicate("\n", timeout=90)
    before, during, after, closed = Finished(0, lines + out, err).answers
    assert before == [["unknown", 0, 0, 0, None]] * 2
    assert during == [[["failing", 0, 0, 2500, "HTTP 503"], ["ok", 2500, 0, 0, None]], ["flush-timeout"]]
    assert after == [[["ok", 2500, 0, 0, "HTTP 503"], ["ok", 2500, 0, 0, None]], "ok", True]
    assert closed == ["ok", []]
    assert (err.count("HTTP 503"), err.count("has recovered")) == (1, 1)
    assert len({span.proto.span_id for span in away.spans}) == len(away.spans) == 2500


@pytest.mark.long
@pytest.mark.timeout(200)
def test_a_minute_of_outage_at_100_spans_a_second_loses_and_doubles_nothing(relay, receiver):
    back_at = time.monotonic() + 62
    collector = receiver("scripted http_binary", reply=lambda _: Reply(200 if time.monotonic() > back_at else 503))
    script = """
    with relay_compat.activate(given["whole"]) as activation:
        for turn in range(6500):
            emit(str(turn))
            time.sleep(0.01)
    answer(activation.report.delivery)
    """
    assert relay.run(script, whole=to(collector), timeout=180).answer == "ok"
    assert Counter(collector.span_names) == Counter(map(str, range(6500)))


@pytest.mark.long
def test_large_spans_arrive_though_a_c_call_keeps_the_gil(relay, receiver):
    collector = receiver()
    script = """
    import ctypes
    with relay_compat.activate(given["whole"]) as activation:
        for _ in range(100):
            nemo_relay.scope.pop(nemo_relay.scope.push("agent", nemo_relay.ScopeType.Agent, input="x" * 50_000))
        ctypes.PyDLL(None).sleep(8)
    answer([activation.report.delivery, codes(activation.report)])
    """
    assert relay.run(script, whole=to(collector)).answer == ["ok", []]
    assert len(collector.spans) == 100


@pytest.mark.on_every_line_alike
def test_a_dead_destination_costs_a_close_its_deadline_and_no_more(relay, receiver):
    hung_stream, healthy = {"type": "stream", "url": receiver(delay=None).url}, receiver()
    whole = to(receiver("down"), healthy)
    whole["components"][0]["config"]["atof"] = atof(hung_stream, file_sink())
    script = """
from relay_compat._sender import queue
queue.MEMORY_CAP = 50_000
with relay_compat.activate(given["whole"], spool=False, close_timeout=1.5) as activation:
    nemo_relay.scope.event("first")
    with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent):
        for _ in range(50):
            nemo_relay.scope.event("llm.chunk", data="x" * 2000)
activation.close(30)
answer([status(activation), sorted(set(codes(activation.report))), len(python_threads())])
"""
    (stream, _, down, _), said, threads = relay.run(STATUS + script, whole=whole).answer

    assert (stream[:4], said, threads) == (["failing", 0, 53, 0], ["delivery-failed", "telemetry-dropped"], 1)
    assert down[0] == "failing"


@pytest.mark.exits
def test_exit_and_sigterm_deliver_and_a_forked_child_sends_nothing(relay, receiver):
    collector, proxy = receiver(), receiver()
    script = """
    activation = relay_compat.activate(given["whole"])
    emit(given["end"])
    if not os.fork():
        assert [each.state for each in activation.status()] == ["failing"]
        sys.exit()
    assert os.wait()[1] == 0
    if given["end"] == "sigterm":
        os.kill(os.getpid(), 15)
        time.sleep(60)
    """
    env = {"HTTP_PROXY": proxy.url, "NO_PROXY": "localhost"}
    whole = document(4, opentelemetry=traces(endpoint(collector.url.replace("127.0.0.1", "localhost"))))
    ends = [relay.run(script, whole=whole, end=end, env=env, check=False).code for end in ("exit", "sigterm")]

    assert (ends, collector.span_names, proxy.requests) == ([0, -signal.SIGTERM], ["exit", "sigterm"], [])


def test_closed_exporters_are_freed_though_events_keep_coming(relay, receiver):
    if not relay.since("0.9"):
        pytest.skip("freeing one waits for nothing")
    script = """
    import threading
    from concurrent.futures import ThreadPoolExecutor
    def keep_one_event_queued(event):
        time.sleep(0.002)
        if not stop.is_set():
            emitter.submit(nemo_relay.scope.event, "tick")
        ticked.set()
    stop, ticked, emitter = threading.Event(), threading.Event(), ThreadPoolExecutor(1)
    nemo_relay.subscribers.register("slow", keep_one_event_queued)
    nemo_relay.scope.event("tick"), nemo_relay.scope.event("tick")
    for _ in range(6):
        relay_compat.open_exporter(given["endpoint"]).close()
        for _ in range(5):
            ticked.clear(), ticked.wait()
        answer(len(os.listdir("/proc/self/task")))
    stop.set()
    nemo_relay.subscribers.flush()
    """
    threads = relay.run(script, endpoint=endpoint(receiver().url), timeout=30).answers

    assert threads[-1] <= threads[0] + 4
