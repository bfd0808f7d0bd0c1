"""What an answer means, where a request may go, and who is trusted."""

import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from relay_compat._sender.receiver import Receiver
from support.collectors import Certificates, Reply

both_transports = pytest.mark.parametrize("transport", ["http_binary", "grpc"])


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
        (typed("application/json", b'{"job": 7}'), "delivery-unconfirmed", "look for the data"),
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


@pytest.mark.parametrize(("listed", "is_direct"), [("", False), ("127.0.0.1", True), ("a.example, 127.0.0.0/8", True)])
def test_no_proxy_is_read_as_relay_reads_it(fed, receiver, monkeypatch, listed, is_direct):
    proxy, collector = receiver("scripted http_binary"), receiver("scripted http_binary")
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", listed)
    fed(collector.url).send("a")

    assert (collector.span_names, proxy.span_names) == ((["a"], []) if is_direct else ([], ["a"]))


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
