"""What an answer means, where a request may go, and who is trusted."""

import logging
import socket
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from relay_compat._sender.receiver import Receiver
from support.collectors import Certificates, Reply

both_transports = pytest.mark.parametrize("transport", ["http_binary", "grpc"])
LANGFUSE_JOB = b'{"name": "otel-ingestion-job", "data": {"payload": {"data": {"fileKey": "a.json"}}}, "id": "7"}'


def typed(kind, body, status=200):
    return Reply(status, body, [("content-type", kind)])


@pytest.mark.parametrize(
    ("reply", "code", "hint"),
    [
        (typed("text/html", b""), None, None),
        (typed("application/json", b"{}"), None, None),
        (Reply(204), None, None),
        (typed("text/html; charset=utf-8", b"Sign in"), "delivery-failed", "login page"),
        (Reply(200, b"\n<!doctype html>"), "delivery-failed", "login page"),
        (typed("application/json", b'{"partialSuccess": {"rejectedSpans": "1"}}'), "delivery-failed", None),
        (typed("application/json", LANGFUSE_JOB), None, None),
        (typed("application/json", b'{"error": "no such project"}'), "delivery-failed", "own log"),
        (typed("application/json", b'"queued"'), "delivery-unconfirmed", "look for the data"),
        (typed("application/x-protobuf", b"<html>"), "delivery-failed", "login page"),
        (typed("text/plain", b"hi"), "delivery-unconfirmed", "look for the data"),
        (Reply(302, headers=[("location", "/login")]), "delivery-failed", "login page"),
        (Reply(401), "delivery-failed", "credentials"),
        (Reply(404), "delivery-failed", "/v1/traces"),
        (Reply(405), "delivery-failed", "/v1/traces"),
    ],
)
def test_only_an_otlp_answer_is_a_success(fed, receiver, reply, code, hint):
    stats = fed(f"{receiver('scripted http_binary', script=[reply]).url}/otlp").send("a").stats

    assert [each.code for each in stats.findings()] == ([code] if code else [])
    assert hint is None or hint in stats.findings()[0].hint
    assert stats.is_working is {None: True, "delivery-failed": False, "delivery-unconfirmed": None}[code]


@both_transports
def test_tls_is_checked_both_ways(fed, receiver, transport):
    ours, others = Certificates("ours"), Certificates("others")
    collector = receiver(f"scripted {transport}", tls=ours, is_mutual=True)
    misnamed = receiver(f"scripted {transport}", tls=(wrong := Certificates("wrong", "other.example")))
    refused = [
        fed(url, reliable=False, transport=transport, tls=tls)
        for url, tls in [(collector.url, {}), (collector.url, others.mutual), (misnamed.url, wrong.trusting)]
    ]
    anonymous = fed(collector.url, reliable=False, transport=transport, tls=ours.trusting)
    for sender in (*refused, anonymous):
        sender.put("refused")
        sender.flush(0)
    fed(collector.url, transport=transport, tls=ours.mutual).send("accepted")

    assert all(sender.flush() and sender.stats.lost == 1 for sender in (*refused, anonymous))
    assert all("tls.certificate" in sender.stats.findings()[0].hint for sender in refused)
    assert (collector.span_names, misnamed.attempts) == (["accepted"], [])


@both_transports
def test_a_file_that_is_no_certificate_is_named(fed, receiver, transport):
    url, good = receiver("down").url.replace("http", "https"), Certificates("good")
    with pytest.raises(ValueError, match=r"tls\.certificate is not"):
        fed(url, transport=transport, tls={"certificate": good.client_key})
    with pytest.raises(ValueError, match="matching"):
        fed(url, transport=transport, tls=good.mutual | {"private_key": good.server_key})


def test_a_redirect_never_leads_from_tls_to_clear_text(fed, receiver):
    clear, certificates = receiver("scripted http_binary"), Certificates("tls")
    secure = receiver("scripted http_binary", tls=certificates, script=[Reply(307, headers=[("location", clear.url)])])
    sender = fed(secure.url, tls=certificates.trusting).send("a")

    assert (sender.stats.lost, clear.attempts) == (1, [])


def test_a_redirect_on_one_host_keeps_the_headers_and_a_loop_ends(fed, receiver):
    moved = Reply(308, headers=[("location", "/new")])
    collector = receiver("scripted http_binary", script=[moved])
    sender = fed(collector.url, headers={"x-key": "a%20b"}).send("a")
    collector.reply = lambda request: moved

    assert [(each.path, each.headers["x-key"]) for each in collector.requests] == [("/new", "a b")]
    assert sender.send("b").said == [("delivery-failed", "1 span not delivered (too many redirects)")]


@pytest.mark.parametrize("kind", ["application/x-protobuf", "text/html"])
def test_a_partial_success_that_begins_like_html_is_read(fed, receiver, kind):
    body = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "x" * 56})
    assert body.SerializeToString().startswith(b"\n<")
    collector = receiver("scripted http_binary", script=[typed(kind, body.SerializeToString())])
    stats = fed(collector.url).send("a", "b", "c").stats

    assert (stats.sent, stats.lost) == (2, 1)


def test_a_grpc_rate_limit_is_waited_out_and_nothing_is_split(fed, receiver):
    collector = receiver("scripted grpc", script=[Reply("RESOURCE_EXHAUSTED")] * 3)
    sender = fed(collector.url, transport="grpc").send(*"abcdefgh")

    assert (len(collector.attempts), len(collector.spans), sender.said) == (4, 8, [])


def first_failure(sender):
    sender.put("a")
    while not sender.flush(0.02) and not sender.stats.last_error:
        pass
    return sender.stats.last_error


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxys_refusal_is_named_and_loses_nothing(fed, receiver, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", receiver("proxy", status=407).url)
    sender = fed(receiver("down").url.replace("http", scheme))

    assert (first_failure(sender), sender.stats.lost) == ("HTTP 407 from the proxy", 0)


@pytest.mark.parametrize(
    ("scheme", "cause"),
    [("http", "Connection refused at the proxy"), ("socks5", "a SOCKS proxy, which Relay can't use either")],
)
def test_a_proxy_that_cannot_be_used_is_named_and_not_passed_by(fed, receiver, monkeypatch, scheme, cause):
    collector = receiver("scripted http_binary")
    monkeypatch.setenv("HTTP_PROXY", receiver("down").url.replace("http", scheme))

    assert (first_failure(fed(collector.url)), collector.attempts) == (cause, [])


def test_a_port_that_speaks_another_protocol_is_named(fed, receiver):
    collector = receiver("scripted http_binary", reply=lambda request: Reply("garbled"))

    assert first_failure(fed(collector.url)) == "an answer that isn't HTTP"


def test_a_grpc_port_that_is_closed_is_named(fed, receiver):
    assert "connection refused" in first_failure(fed(receiver("down").url, transport="grpc")).lower()


@pytest.mark.parametrize("has_proxy", [False, True])
def test_no_log_has_a_key_from_the_url(fed, receiver, caplog, monkeypatch, has_proxy):
    caplog.set_level(logging.DEBUG)
    moved = Reply(307, headers=[("location", "/m%C3%B6ved?key=CANARY2")])
    collector = receiver("scripted http_binary", script=[Reply(503), moved])
    origin = receiver("down").url if has_proxy else collector.url
    if has_proxy:
        monkeypatch.setenv("HTTP_PROXY", collector.url)
    fed(f"{origin.replace('//', '//me:CANARY@')}/v1/traces?key=CANARY").send("a").send("b")

    paths = ["/m%C3%B6ved?key=CANARY2", "/v1/traces?key=CANARY"]
    assert [each.path for each in collector.requests] == [origin * has_proxy + path for path in paths]
    assert "HTTP 503" in caplog.text and "CANARY" not in caplog.text


def test_a_client_that_cannot_be_imported_yet_costs_no_span(fed, receiver, monkeypatch):
    collector = receiver("scripted http_binary")
    with monkeypatch.context() as broken:
        broken.setitem(sys.modules, "relay_compat._sender.transports.http", None)
        sender = fed(collector.url)
        cause = first_failure(sender)

    assert sender.flush()
    assert ("transports.http" in cause, collector.span_names) == (True, ["a"])


@both_transports
def test_a_header_file_is_followed_through_a_rewrite(fed, receiver, transport):
    collector, token = receiver(f"scripted {transport}"), Path("token")
    token.write_bytes(b"\xef\xbb\xbfone%20\r\n")
    sender = fed(collector.url, transport=transport, header_file={"x-key": "token"}).send("a")
    token.write_text("")
    sender.put("b")
    while not sender.flush(0.02) and not sender.stats.last_error:
        pass
    token.write_text("two")

    assert sender.flush()
    assert (collector.header("x-key"), sender.said) == (["one%20", "two"], [])


def test_strangers_can_neither_feed_nor_stall_the_receiver():
    taken = []
    receiver = Receiver(lambda headers, body: taken.append(body.read()))
    url = urlsplit(receiver.url)

    def post(path, body):
        with socket.create_connection((url.hostname, url.port), timeout=30) as connection, suppress(ConnectionError):
            connection.sendall(f"POST {path} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
            return connection.recv(100)
        return b""

    silent = [socket.create_connection((url.hostname, url.port)) for _ in range(80)]
    silent[-1].sendall(b"POST /unfinished")
    answers = post("/v1/traces", b"forged"), post(url.path[:-1], b"forged"), post(url.path, b"x" * 10**6)
    receiver.close(5)
    for connection in silent:
        connection.close()

    assert [answer[:12] for answer in answers] == [b"", b"", b"HTTP/1.1 200"]
    assert taken == [b"x" * 10**6]
