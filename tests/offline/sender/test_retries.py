"""Retrying, splitting and dropping, as the OTLP specification says."""

import threading
from email.utils import formatdate
from time import time

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from relay_compat._deadline import Deadline
from relay_compat._sender import wire
from relay_compat._sender.queue import Queue
from relay_compat._threads import wait_until
from support.collectors import Reply

HTTP, GRPC = "http_binary", "grpc"
both_transports = pytest.mark.parametrize("transport", [HTTP, GRPC])
RETRIED = {
    HTTP: [429, 502, 503, 504, 0],
    GRPC: ["CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS"],
}
FINAL = {
    HTTP: [400, 401, 403, 404, 408, 500, 501],
    GRPC: ["INVALID_ARGUMENT", "UNAUTHENTICATED", "PERMISSION_DENIED", "UNIMPLEMENTED", "INTERNAL", "UNKNOWN"],
}


def retry_info(milliseconds):
    """google.rpc.Status with RetryInfo, spelled out so that it owes nothing to our own definition."""
    nanos, varint = milliseconds * 10**6, bytearray()
    while nanos > 127:
        nanos, low = divmod(nanos, 128)
        varint.append(low + 128)

    def field(number, data):
        return bytes([number << 3 | 2, len(data)]) + data

    detail = field(1, b"type.googleapis.com/google.rpc.RetryInfo") + field(2, field(1, bytes([16, *varint, nanos])))
    return (("grpc-status-details-bin", field(3, detail)),)


@both_transports
def test_a_passing_fault_is_retried_and_nothing_doubled(fed, receiver, transport):
    collector = receiver(f"scripted {transport}", script=map(Reply, RETRIED[transport]))
    sender = fed(collector.url, transport=transport).send("a", "b")

    assert (collector.span_names, sender.said) == (["a", "b"], [])
    assert (sender.stats.sent, sender.stats.lost, sender.stats.is_working) == (2, 0, True)


@both_transports
def test_any_other_fault_gets_one_attempt(fed, receiver, transport):
    collector = receiver(f"scripted {transport}", script=map(Reply, FINAL[transport]))
    sender = fed(collector.url, transport=transport)
    for _ in FINAL[transport]:
        sender.send("lost")

    assert (len(collector.attempts), collector.spans) == (len(FINAL[transport]), [])
    assert (sender.stats.lost, sender.stats.is_working) == (len(FINAL[transport]), False)


@pytest.mark.parametrize("reply", [Reply(400), Reply(200, b"OK")], ids=["refused", "unconfirmed"])
def test_a_final_answer_begins_no_outage_that_would_cut_a_later_close_short(fed, receiver, monkeypatch, reply):
    monkeypatch.setattr("relay_compat._sender.delivery._FAILING_CLOSE_SECONDS", 1e-9)
    collector, may_answer = receiver("scripted http_binary", script=[reply]), threading.Event()
    sender = fed(collector.url).send("earlier")
    monkeypatch.setattr(sender.delivery, "spill", lambda: True)  # as with a spool
    collector.reply = lambda request: may_answer.wait(30) and Reply()
    sender.put("slow")
    sender.delivery.begin_closing(Deadline(30))
    assert wait_until(lambda: len(collector.attempts) == 2, 30)
    may_close = sender.delivery.may_close()
    may_answer.set()

    assert not may_close


@pytest.mark.parametrize(
    ("transport", "reply", "least"),
    [
        (HTTP, lambda: Reply(429, headers=[("retry-after", "1")]), 1),
        (HTTP, lambda: Reply(503, headers=[("retry-after", formatdate(time() + 1.5, usegmt=True))]), 0.3),
        (HTTP, lambda: Reply(503, headers=[("retry-after", "soon")]), 0),
        (GRPC, lambda: Reply("RESOURCE_EXHAUSTED", headers=retry_info(300)), 0.3),
    ],
)
def test_a_pause_that_is_asked_for_is_kept_even_by_a_flush(fed, receiver, transport, reply, least):
    collector = receiver(f"scripted {transport}")
    sender = fed(collector.url, transport=transport)
    collector.script.append(reply())
    sender.send("a")

    first, second = collector.attempts
    assert second - first >= least
    assert collector.span_names == ["a"]


def test_pauses_grow(fed, receiver):
    collector = receiver("scripted http_binary", script=[Reply(503)] * 7)
    fed(collector.url).send("a")

    assert collector.attempts[-1] - collector.attempts[-2] >= 0.004 * 2**6 / 2


@both_transports
def test_a_partial_success_is_counted_and_not_retried(fed, receiver, transport):
    partial = ExportTraceServiceResponse(partial_success={"rejected_spans": 2}).SerializeToString()
    collector = receiver(f"scripted {transport}", script=[Reply(body=partial)])
    sender = fed(collector.url, transport=transport).send("a", "b", "c")

    assert sender.said == [("delivery-failed", "2 spans not delivered (rejected by the collector)")]
    assert (len(collector.attempts), sender.stats.sent, sender.stats.is_working) == (1, 1, False)


@both_transports
def test_a_span_that_is_too_large_costs_only_itself(fed, receiver, transport):
    limits = {
        HTTP: {"reply": lambda request: Reply(413 if len(request.body) > 5000 else 200)},
        GRPC: {"most_bytes": 5000},
    }
    collector, names = receiver(f"scripted {transport}", **limits[transport]), [f"{n:0500}" for n in range(60)]
    sender = fed(collector.url, transport=transport).send(*names[:25], "x" * 6000, *names[25:])

    assert collector.span_names == names
    assert sender.stats.lost == 1
    assert "too large" in sender.stats.findings()[0].hint


def test_a_batch_is_split_by_bytes_before_anyone_refuses_it(fed, receiver):
    collector = receiver("scripted grpc")
    fed(collector.url, transport=GRPC).send(*["x" * 20_000] * 300)

    assert len(collector.spans) == 300
    assert max(len(request.body) for request in collector.requests) < 2**20


def test_requests_grow_while_a_distant_collector_is_behind(fed, receiver):
    collector = receiver("scripted http_binary", reply=lambda request: threading.Event().wait(0.1) or Reply())
    fed(collector.url).send(*["x" * 100_000] * 300)

    sizes = [len(request.body) for request in collector.requests]
    assert len(collector.spans) == 300
    assert sizes[0] < 2**20 < max(sizes) / 3


@pytest.mark.parametrize("refusal", [413, 400, 0])
def test_requests_that_have_grown_too_large_shrink_again(fed, receiver, refusal):
    def reply(request):
        threading.Event().wait(0.1)
        return Reply(refusal if len(request.body) > 2**20 else 200)

    collector, names = receiver("scripted http_binary", reply=reply), [f"{n:0100000}" for n in range(80)]
    sender = fed(collector.url).send(*names)

    assert (collector.span_names, sender.said) == (names, [])
    assert len(collector.attempts) - len(collector.requests) in (1, 2)


@pytest.mark.parametrize("refusal", [0, 502])
def test_a_span_that_always_breaks_its_request_costs_only_itself(fed, receiver, refusal):
    collector = receiver(
        "scripted http_binary", reply=lambda request: Reply(refusal if b"bad" in request.body else 200)
    )
    sender, names = fed(collector.url, scheduled_delay_millis=10), [f"{n:03}" for n in range(110)]
    sender.put("bad one", *names[:50], "bad two", *names[50:90])
    for sent, name in enumerate(names[90:], 91):
        sender.put(name)
        assert wait_until(lambda sent=sent: sender.stats.sent == sent, 30)

    assert sender.flush()
    assert (collector.span_names, sender.stats.lost) == (names, 2)
    assert "took all else" in sender.stats.findings()[0].hint


def test_an_outage_behind_a_gateway_is_not_blamed_on_the_spans(fed, receiver):
    collector, names = receiver("scripted http_binary", script=[Reply(502)] * 9), ["a", "b", "c"]
    sender = fed(collector.url).send(*names)

    assert (collector.span_names, sender.said) == (names, [])


def test_a_full_queue_drops_the_newest_and_counts_them(fed, receiver, monkeypatch):
    monkeypatch.setattr("relay_compat._sender.queue.MEMORY_CAP", 2**20)
    collector = receiver("scripted http_binary", reply=lambda request: Reply(503))
    sender, names = fed(collector.url, max_queue_size=1), [f"{n:010000}" for n in range(150)]
    sender.put(*names)
    collector.reply = lambda request: Reply()

    assert sender.flush()
    assert collector.span_names == names[:91]
    assert sender.said == [("telemetry-dropped", "59 spans dropped (the queue was full at 1 MiB)")]


def test_without_reliable_an_outage_is_given_up_on_soon(fed, receiver):
    collector = receiver("scripted http_binary", script=[Reply(503)])
    sender = fed(collector.url, reliable=False).send("kept")
    collector.reply = lambda request: Reply(503)
    sender.send("lost").send("lost")
    attempts = len(collector.attempts)
    sender.send("lost at once")

    assert (collector.span_names, sender.stats.lost, len(collector.attempts)) == (["kept"], 3, attempts + 1)


def test_a_slow_collector_is_given_longer_and_longer(fed, receiver):
    collector = receiver("scripted http_binary", reply=lambda request: threading.Event().wait(0.2) or Reply())
    sender = fed(collector.url, timeout_millis=60).send("a")

    assert sender.stats.sent == 1


def test_a_failure_and_a_recovery_are_each_logged_once(fed, receiver, caplog):
    collector = receiver("scripted http_binary", script=[Reply(503)] * 4)
    fed(f"{collector.url}/v1/traces?key=secret").send("a").send("b")

    failing, recovered = caplog.messages
    assert "1 span not delivered (HTTP 503)" in failing and "trying again" in failing
    assert "recovered" in recovered and "secret" not in failing + recovered


def test_closing_counts_what_is_left_under_its_cause(fed, receiver):
    sender = fed(receiver("down").url)
    sender.put("a", "b")
    while not sender.flush(0.02) and not sender.stats.last_error:
        pass
    sender.close()

    assert sender.said == [("delivery-failed", "2 spans not delivered (Connection refused)")]


def test_a_request_survives_being_taken_apart():
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

    def resource(name):
        scopes = [{"scope": {"name": name}, "schema_url": "s", "log_records": [{"flags": 1}] * 2}]
        return {"resource": {"attributes": [{"key": name}]}, "schema_url": "r", "scope_logs": scopes}

    request = ExportLogsServiceRequest(resource_logs=[resource("first"), resource("second")])
    items = wire.unpack(request.SerializeToString())

    assert (len(items), ExportLogsServiceRequest.FromString(wire.pack(items))) == (4, request)


def test_a_destination_that_cannot_keep_up_has_not_recovered(fed, receiver):
    stats = fed(receiver("down").url).stats
    stats.drop("the queue was full")
    stats.deliver(1, 0, has_caught_up=False)
    while_behind = stats.is_working
    stats.deliver(1, 0, has_caught_up=True)

    assert (while_behind, stats.is_working) == (False, True)


@pytest.mark.parametrize("is_bisected", [False, True])
def test_a_queue_never_looks_empty_while_a_batch_is_taken_apart(is_bisected):
    counts = []

    class Watched(Queue):
        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if name == "count":  # which a close reads without the lock
                counts.append(value)

    queue = Watched(None, lambda cause, number: None, lambda items: None)
    queue.put([wire.Item(b"span")] * 4)
    counts.clear()
    if is_bisected:
        queue.bisect(queue.peek(0, 4, 1000))
    else:
        queue.settle(0, 3)

    assert 0 not in counts and counts[-1] == (4 if is_bisected else 1)
