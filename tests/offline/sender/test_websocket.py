"""Each event arrives once, whatever a WebSocket server says or does meanwhile."""

import logging
import socket
import threading
from contextlib import closing, suppress
from functools import partial

import pytest
from websockets.frames import Opcode
from websockets.server import ServerProtocol

from relay_compat._document.destinations import enabled_destinations
from relay_compat._document.reading import from_data
from relay_compat._sender.transports import Undelivered, open_transport
from relay_compat._threads import wait_until
from support.collectors import Certificates

EVENTS = [f'{{"number": {number}, "data": "{"CANARY" * 50}"}}' for number in range(100)]


def body(events):
    return "".join(f"{event}\n" for event in events).encode()


@pytest.fixture
def transport(request):
    def open_to(url, **settings):
        sink = {"type": "stream", "transport": "websocket", "url": url, "timeout_millis": 30_000, **settings}
        [destination] = enabled_destinations(from_data({"atof": {"enabled": True, "sinks": [sink]}}))
        opened = open_transport(destination)
        request.addfinalizer(opened.close)
        return opened

    return open_to


@pytest.fixture
def server(receiver):
    return partial(receiver, "scripted websocket")


def acknowledge_slowly(connection, event):
    threading.Event().wait(0.001)
    connection.send("ok")


@pytest.mark.parametrize(
    "behaviour",
    [
        pytest.param({"greeting": "hello"}, id="greets"),
        pytest.param({"react": acknowledge_slowly, "greeting": "hello"}, id="acknowledges"),
        pytest.param({"react": lambda connection, event: connection.send(event * 200)}, id="says much"),
    ],
)
def test_a_server_that_talks_gets_each_event_once_and_a_goodbye(server, transport, monkeypatch, behaviour):
    monkeypatch.setattr("relay_compat._sender.transports.websocket._REPLY_SECONDS", 30 if "react" in behaviour else 0)
    sink = server(**behaviour)
    with closing(transport(sink.url)) as sender:
        sender.send(body(EVENTS[:60]))
        sender.send(body(EVENTS[60:]))

    assert sink.has_ended()
    assert (sink.events, sink.ended) == (EVENTS, [1000])


def test_tls_and_headers_are_used_and_neither_a_proxy_nor_the_log(server, transport, receiver, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    certificates, proxy = Certificates("tls"), receiver("proxy")
    monkeypatch.setenv("SSL_CERT_FILE", certificates.authority)
    for name in ("HTTPS_PROXY", "ALL_PROXY", "WSS_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    sink = server(tls=certificates, subprotocols=["atof"])
    headers = {"x-key": "CANARY", "Sec-WebSocket-Protocol": "atof"}
    transport(f"{sink.url}/in?key=CANARY", headers=headers).send(body(EVENTS))

    assert wait_until(lambda: sink.events == EVENTS, 30)
    assert [(each.path, each.headers["x-key"]) for each in sink.requests] == [("/in?key=CANARY", "CANARY")]
    assert (proxy.logins, "CANARY" in caplog.text) == ([], False)


def test_a_connection_that_was_closed_while_idle_is_replaced(server, transport):
    sink = server(react=lambda connection, event: event == EVENTS[0] and resume.wait() and connection.close())
    sender, resume = transport(sink.url), threading.Event()
    sender.send(body(EVENTS[:1]))
    resume.set()
    assert wait_until(lambda: not sender._client._connection.is_usable(), 30)
    sender.send(body(EVENTS[1:]))

    assert wait_until(lambda: sink.events == EVENTS, 30)


@pytest.mark.parametrize("status", [401, 429])
def test_a_refused_handshake_is_named_and_tried_again(receiver, transport, status):
    listener = socket.create_server(("127.0.0.1", 0))

    def refuse():
        with listener, listener.accept()[0] as connection:
            connection.recv(2**16)
            connection.sendall(f"HTTP/1.1 {status} No\r\nRetry-After: 7\r\nContent-Length: 0\r\n\r\n".encode())

    sender = transport(f"ws://127.0.0.1:{listener.getsockname()[1]}")
    threading.Thread(target=refuse, daemon=True).start()
    with pytest.raises(Undelivered) as refusal:
        sender.send(body(EVENTS))

    assert (refusal.value.cause, refusal.value.may_retry, refusal.value.retry_after) == (f"HTTP {status}", True, 7)


def test_an_event_that_is_too_large_is_called_so(server, transport):
    with pytest.raises(Undelivered) as refusal:
        transport(server(max_size=100).url).send(body(EVENTS[:1]))

    assert refusal.value.is_too_large


class BareServer:
    """Takes one connection, and answers pings only while `may_answer(events so far)`."""

    def __init__(self, may_answer):
        self.events, self._may_answer, self._listener = [], may_answer, socket.create_server(("127.0.0.1", 0))
        self.url = f"ws://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        protocol = ServerProtocol()
        with self._listener, self._listener.accept()[0] as connection, suppress(OSError):
            while data := connection.recv(200):
                protocol.receive_data(data)
                for event in protocol.events_received():
                    if hasattr(event, "path"):
                        protocol.send_response(protocol.accept(event))
                        connection.sendall(b"".join(protocol.data_to_send()))
                    elif event.opcode is Opcode.TEXT:
                        self.events.append(event.data.decode())
                if (pongs := b"".join(protocol.data_to_send())) and self._may_answer(len(self.events)):
                    connection.sendall(pongs)


def test_a_server_that_stalls_gets_no_event_twice(transport):
    resume = threading.Event()
    sink = BareServer(lambda events: events < 30 or resume.wait())
    sender = transport(sink.url)
    sender.send(body(EVENTS[:10]))
    sender.timeout = 0.05
    with pytest.raises(Undelivered, match="no answer"):
        sender.send(body(EVENTS[10:80]))
    resume.set()
    sender.timeout = 30
    sender.send(body(EVENTS[10:]))

    assert sink.events == EVENTS


def test_a_server_that_answers_no_ping_gets_the_events_unconfirmed(transport):
    sink = BareServer(lambda events: False)
    sender = transport(sink.url)
    for events in (EVENTS[:50], EVENTS[50:]):
        with pytest.raises(Undelivered) as doubt:
            sender.send(body(events))
        assert (doubt.value.is_certain, doubt.value.may_retry) == (False, False)

    assert wait_until(lambda: sink.events == EVENTS, 30)
