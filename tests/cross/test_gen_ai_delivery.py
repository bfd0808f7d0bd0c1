"""How the endpoints that the sender serves on 0.6 deliver without `reliable`: `gen_ai`, and a second `full` one."""

import re

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from relay_compat._verify import receivers
from support.documents import document, endpoint, traces

SCRIPT = """
    activation = relay_compat.activate(given["document"], reliable=False, spans_as="installed")
    emit(children=given["spans"] - 1)
    report = activation.close(given["seconds"])
    answer([[each.code, each.field, each.message] for each in report.findings if each.severity == "error"])
    answer(python_threads())
"""
both_kinds = pytest.mark.parametrize("kind", ["gen_ai", "full"])


@pytest.fixture
def old(release):
    return release("0.6.0")


@pytest.fixture
def beside_a_native(receiver):
    """A document whose second endpoint goes through the sender."""
    return lambda *more, **settings: document(
        3, opentelemetry=traces(endpoint(receiver().url), endpoint(*more, **settings))
    )


def losses(relay, whole, spans=3, timeout=60, env=None):
    """Counts by code and cause. No thread may be left."""
    findings, threads = relay.run(SCRIPT, document=whole, spans=spans, seconds=timeout, env=env).answers
    assert [name for name in threads if name != "relay-compat-hurry"] == ["MainThread"]  # that one ends by itself
    assert all(field.endswith("endpoints[1]") and "secret" not in message for _, field, message in findings), findings
    parsed = [(code, re.match(r"(\d+) spans? [^(]*\((.*)\)", message)) for code, _, message in findings]
    return {(code, match[2]): int(match[1]) for code, match in parsed}


def answering(monkeypatch, answer):
    """Has HTTP receivers give `answer(path)`, a head and a body, in place of theirs."""
    usual = receivers._Handler.do_POST

    def post(handler):
        if not (special := answer(handler.path)):
            return usual(handler)
        handler.rfile.read(int(handler.headers["content-length"]))
        head, body = special
        return handler.wfile.write(f"HTTP/1.1 {head}\r\ncontent-length: {len(body)}\r\n\r\n".encode() + body)

    monkeypatch.setattr(receivers._Handler, "do_POST", post)


def test_a_burst_reaches_slow_receivers_given_the_room(old, receiver):
    slow = {kind: receiver(delay=0.05) for kind in ("full", "gen_ai")}
    endpoints = [endpoint(each.url, kind, max_queue_size=32768) for kind, each in slow.items()]

    assert losses(old, document(3, opentelemetry=traces(endpoint(receiver().url), *endpoints)), spans=20_001) == {}
    assert [len(each.spans) for each in slow.values()] == [20_001] * 2


@both_kinds
def test_a_small_queue_size_costs_no_span(old, receiver, beside_a_native, kind):
    slow = receiver(delay=0.01)
    env = {"OTEL_BSP_MAX_QUEUE_SIZE": "20"}
    lost = losses(old, beside_a_native(slow.url, kind, max_export_batch_size=10), spans=500, env=env)

    assert (lost, len(slow.spans)) == ({}, 500)
    assert len(slow.requests) >= len(slow.spans) / 10


@pytest.mark.parametrize(
    ("kind", "behaviour", "settings", "cause"),
    [
        ("full", {"status": 401}, {}, "HTTP 401"),
        ("gen_ai", {"kind": "down"}, {}, "Connection refused"),
        ("gen_ai", {"delay": None}, {"timeout_millis": 50}, "no answer in time"),
        ("gen_ai", {"kind": "grpc", "status": 503}, {"transport": "grpc"}, "gRPC UNAVAILABLE"),
    ],
)
def test_a_failure_is_reported_with_its_cause(old, receiver, beside_a_native, kind, behaviour, settings, cause):
    url = f"{receiver(**behaviour).url}/?key=secret"
    whole = beside_a_native(url, kind, headers={"x-key": "secret"}, **settings)

    assert losses(old, whole) == {("delivery-failed", cause): 3}


@pytest.mark.parametrize(("kind", "server", "transport"), [("full", "http", "http_binary"), ("gen_ai", "grpc", "grpc")])
def test_closing_cuts_off_a_hung_request(old, receiver, beside_a_native, kind, server, transport):
    whole = beside_a_native(receiver(server, delay=None).url, kind, transport=transport, timeout_millis=600_000)

    assert losses(old, whole, timeout=1) == {("delivery-failed", "closing ran out of time"): 3}


def test_spans_that_the_collector_rejects_are_counted(old, receiver, beside_a_native, monkeypatch):
    partial = ExportTraceServiceResponse(partial_success={"rejected_spans": 2}).SerializeToString()
    answering(monkeypatch, {"/picky": ("200 OK", partial)}.get)

    lost = losses(old, beside_a_native(f"{receiver().url}/picky", "gen_ai", scheduled_delay_millis=60_000))  # one batch
    assert lost == {("delivery-failed", "rejected by the collector"): 2}


def test_a_redirect_takes_no_header_to_another_host(old, receiver, beside_a_native, monkeypatch):
    other = receiver()
    answering(monkeypatch, {"/moved": (f"307 Moved\r\nlocation: {other.url}/here", b"")}.get)

    assert losses(old, beside_a_native(f"{receiver().url}/moved", "gen_ai", headers={"X-Key": "secret"})) == {}
    assert (len(other.spans), other.header("x-key")) == (3, {None})


def test_a_proxy_gets_each_endpoints_requests_and_no_others(old, receiver):
    proxy, urls = receiver(), [f"{receiver().url}/v1/traces" for _ in range(2)]

    assert losses(old, document(3, opentelemetry=traces(*map(endpoint, urls))), env={"HTTP_PROXY": proxy.url}) == {}
    assert (proxy.paths, len(proxy.spans)) == (set(urls), 6)


def test_the_plugins_endpoint_keeps_its_own_batch_settings(old, receiver):
    native = receiver()
    endpoints = traces(endpoint(native.url, max_export_batch_size=1), endpoint(receiver().url))

    assert losses(old, document(3, opentelemetry=endpoints)) == {}
    assert len(native.requests) == 3


def test_a_failure_is_logged_once_while_running(old, receiver, beside_a_native):
    script = """
        import logging, queue, logging.handlers
        records = queue.Queue()
        logging.getLogger("relay_compat").addHandler(logging.handlers.QueueHandler(records))
        with relay_compat.activate(given["document"]) as activation:
            emit(children=2)
            answer(records.get(timeout=30).getMessage())
            while "3 spans" not in str(activation.report):
                time.sleep(0.01)
            answer(records.qsize())
    """
    whole = beside_a_native(receiver(status=503).url, "gen_ai", max_export_batch_size=1)
    first, more = old.run(script, document=whole).answers

    assert "1 span not delivered (HTTP 503)" in first
    assert more == 0


def test_scopes_that_never_end_are_given_up_and_counted(old, receiver):
    script = """
        with relay_compat.activate(given["document"]) as activation:
            with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent):
                for _ in range(17_000):
                    nemo_relay.tools.call("never ends", {})
        answer([each.message for each in activation.report.findings if each.code == "telemetry-dropped"])
    """
    collector = receiver()
    [message] = old.run(script, document=document(3, opentelemetry=traces(endpoint(collector.url, "gen_ai")))).answer

    assert message.startswith(f"{17_001 - 16_384} spans dropped (more than 16384 scopes were open at once)")
    assert collector.span_names == ["invoke_agent agent"]


@both_kinds
def test_exit_delivers_once_and_a_forked_child_nothing(old, receiver, beside_a_native, kind):
    script = """
        relay_compat.activate(given["document"])
        emit(children=2)
        nemo_relay.subscribers.flush()
        if os.fork():
            os.wait()
            emit()
    """
    collector = receiver()
    old.run(script, document=beside_a_native(collector.url, kind))

    assert len(collector.spans) == 4


def test_an_endpoint_that_cannot_start_leaves_nothing_running(old, receiver):
    script = """
        try:
            relay_compat.activate(given["document"])
        except relay_compat.ConfigError as problem:
            emit()
            nemo_relay.subscribers.flush()
            answer([str(problem), python_threads()])
    """
    first, second = receiver(), receiver()
    faulty = endpoint(receiver("down").url, "gen_ai", headers={"x-key": "a%0Ab"})
    endpoints = endpoint(first.url), endpoint(second.url), faulty
    message, threads = old.run(script, document=document(3, opentelemetry=traces(*endpoints))).answer

    assert "line end" in message
    assert (threads, first.requests, second.requests) == (["MainThread"], [], [])


@pytest.mark.exits
def test_exit_survives_a_close_that_left_events_queued(old, receiver):
    script = """
        with relay_compat.activate(given["document"], close_timeout=0.2):
            emit(children=40_000)
    """
    whole = document(3, opentelemetry=traces(endpoint(receiver().url, "gen_ai")))

    assert old.run(script, document=whole, check=False).code == 0


def test_relays_own_queue_has_room_for_a_burst(old, receiver):
    slow = receiver(delay=0.05)

    assert losses(old, document(3, opentelemetry=traces(endpoint(slow.url))), spans=10_000) == {}
    assert len(slow.spans) == 10_000
