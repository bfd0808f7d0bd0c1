"""Sends ATOF events over a WebSocket, one message each.

The answer to a ping shows that the server has read all that came before it. What the server says is read while we
write, or one that acknowledges each event would stall. This drives websockets' protocol on a socket of ours, since its
clients start threads, which an exiting interpreter refuses, and go through proxies, which Relay doesn't.
"""

import logging
import selectors
import socket
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.protocol import State
from websockets.uri import parse_uri

from relay_compat._deadline import Deadline
from relay_compat._document.models import Tls
from relay_compat._sender.transports import network
from relay_compat._sender.transports.base import CREDENTIALS_HINT, Undelivered
from relay_compat._threads import RLock

_EVENTS_A_PING = 16
_FIRST_PONG_SECONDS = 1  # a server that takes longer for the ping that precedes all events may never answer one
_REPLY_SECONDS = 0.1
_DEAD_SECONDS = 60  # without a sign of life, after which a connection is replaced
_NORMAL_CLOSURE, _TOO_BIG = 1000, 1009
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_SILENT_LOG = logging.Logger("websockets", logging.CRITICAL)  # the usual one gets the headers and each event at DEBUG


class WebSocket:
    """An event that a failed `send` has got to the server, or on its way there, is not sent again."""

    def __init__(self, url: str, environ: Mapping[str, str]) -> None:
        self._uri = parse_uri(url)
        self._context = network.tls_context(Tls(), environ) if self._uri.secure else None
        self._connection: _Connection | None = None
        self._written: dict[int, int] = {}  # by an event's hash, its number on the connection; 0 if it has been read
        self._sending = RLock()

    def send(self, body: bytes, headers: Mapping[str, str], timeout: float) -> int:
        events = body.splitlines()
        with self._sending:
            try:
                connection = self._connected(headers, timeout)
                unwritten = [event for event in events if hash(event) not in self._written]
                self._written.update(zip(map(hash, unwritten), connection.write(unwritten), strict=True))
                is_confirmed = connection.confirm(timeout)
            except OSError as problem:
                if self._connection and self._connection.close_code == _TOO_BIG:
                    raise Undelivered(f"WebSocket close code {_TOO_BIG}", is_too_large=True) from None
                raise network.unreachable(problem) from None
        for event in events:
            self._written.pop(hash(event), None)
        if not is_confirmed:
            raise Undelivered("the server answers no ping", "look for the events there", is_certain=False)
        return 0

    def close(self) -> None:
        if not (connection := self._connection):
            return
        if self._sending.acquire(blocking=False):
            self._disconnect(connection)
            self._sending.release()
        else:
            connection.interrupt()

    def _connected(self, headers: Mapping[str, str], timeout: float) -> "_Connection":
        if self._connection and not self._connection.is_usable():
            self._disconnect(self._connection)
        if not self._connection:
            stream = socket.create_connection((self._uri.host, self._uri.port), timeout)
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            if self._context:
                stream = self._context.wrap_socket(stream, server_hostname=self._uri.host)
            self._connection = _Connection(stream, self._uri, headers)
            self._connection.shake_hands(timeout)
        return self._connection

    def _disconnect(self, connection: "_Connection") -> None:
        self._connection = None
        self._written = {key: 0 for key, number in self._written.items() if number <= connection.confirmed}
        connection.close()


class _Connection:
    """Its methods raise OSError when the server has gone, or makes no progress in time."""

    def __init__(self, stream: socket.socket, uri: Any, headers: Mapping[str, str]) -> None:
        self._socket, self._unsent = stream, bytearray()
        stream.setblocking(False)
        offered: Any = [name.strip() for name in headers.get("sec-websocket-protocol", "").split(",") if name.strip()]
        self._protocol = ClientProtocol(uri, subprotocols=offered or None, max_size=None, logger=_SILENT_LOG)
        request = self._protocol.connect()
        for name, value in headers.items():
            with suppress(KeyError):
                del request.headers[name]
            request.headers[name] = value
        self._protocol.send_request(request)
        self._response: Any = None
        self._written = 0
        self.confirmed = -1  # the number of events that the server has read, once it has answered a ping
        self._is_mute = self._has_ended = False
        self._replies, self._replies_at_silence = 0, -1
        self._alive_until: Deadline | None = None  # set while the server is keeping us waiting

    @property
    def close_code(self) -> int | None:
        return self._protocol.close_rcvd.code if self._protocol.close_rcvd else None

    def shake_hands(self, timeout: float) -> None:
        """Raises Undelivered for a refusal. As in Relay, each is tried again."""
        with suppress(ConnectionError):
            self._exchange(lambda: self._response or self._protocol.parser_exc, timeout)
        if self._response and self._protocol.state is State.OPEN:
            return
        status = self._response.status_code if self._response else None
        if status in (None, 101):
            raise Undelivered("an answer that isn't a WebSocket's", may_retry=True)
        pause = "".join(self._response.headers.get_all("retry-after")[:1])
        hint = CREDENTIALS_HINT if status in (401, 403) else None
        raise Undelivered(f"HTTP {status}", hint, may_retry=True, retry_after=int(pause) if pause.isdecimal() else 0)

    def is_usable(self) -> bool:
        """Whether it is still open. Servers close connections that are idle, and so answer no ping."""
        with suppress(OSError):
            self._read()
            is_dead = self._alive_until and self._alive_until.has_passed()
            return self._protocol.state is State.OPEN and not (self._has_ended or is_dead)
        return False

    def write(self, events: list[bytes]) -> range:
        """Queues events, and returns their numbers."""
        first = self._written + 1
        for event in events:
            if self._written % _EVENTS_A_PING == 0:
                self._ping()
            self._protocol.send_text(event)
            self._written += 1
        self._ping()
        return range(first, self._written + 1)

    def confirm(self, timeout: float) -> bool:
        """Waits until the server has read all events. Returns False if it has never answered a ping."""
        try:
            self._exchange(lambda: not self._unsent, timeout)
            if self.confirmed < 0 and not self._is_mute:
                with suppress(TimeoutError):
                    self._exchange(lambda: self.confirmed >= 0, min(timeout, _FIRST_PONG_SECONDS))
            self._is_mute = self.confirmed < 0
            self._exchange(lambda: self._is_mute or self.confirmed == self._written, timeout)
        except TimeoutError:
            self._alive_until = self._alive_until or Deadline(_DEAD_SECONDS)
            raise
        self._await_replies()
        return not self._is_mute

    def interrupt(self) -> None:
        with suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # an SSLSocket's own would drop its TLS first

    def close(self) -> None:
        """Says goodbye, and waits for no answer."""
        with suppress(OSError):
            self._read()  # with unread data, closing would reset the connection
            if self._protocol.state is State.OPEN:
                self._protocol.send_close(_NORMAL_CLOSURE)
            self._write()
        self._socket.close()

    def _await_replies(self) -> None:
        """Lets a server that acknowledges events finish. It would fail on a closed connection, and drop the rest."""
        with suppress(OSError):
            while self._replies < self._written and self._replies != self._replies_at_silence:
                self._replies_at_silence = self._replies
                self._exchange(lambda: self._replies != self._replies_at_silence, _REPLY_SECONDS)

    def _ping(self) -> None:
        self._protocol.send_ping(b"%d" % self._written)

    def _exchange(self, is_done: Callable[[], object], timeout: float) -> None:
        """Reads and writes until a condition holds. The timeout starts again at each sign of progress."""
        deadline = Deadline(timeout)
        while True:
            confirmed = self.confirmed
            self._read()
            if self._write() or self.confirmed > confirmed:
                deadline, self._alive_until = Deadline(timeout), None
            if is_done():
                return
            if self._has_ended or self._protocol.close_rcvd:
                raise ConnectionResetError
            if deadline.has_passed():
                raise TimeoutError
            with selectors.DefaultSelector() as selector:
                selector.register(self._socket, selectors.EVENT_READ | (selectors.EVENT_WRITE if self._unsent else 0))
                selector.select(deadline.left())

    def _read(self) -> None:
        while not self._has_ended:
            try:
                data = self._socket.recv(2**16)
            except _WOULD_BLOCK:
                return
            except ConnectionError:
                data = b""
            self._has_ended = not data
            if data:
                self._protocol.receive_data(data)
            else:
                self._protocol.receive_eof()
            for event in self._protocol.events_received():
                self._note(event)

    def _note(self, event: Any) -> None:
        if not isinstance(event, Frame):
            self._response = event
        elif event.opcode is Opcode.PONG and bytes(event.data).isdigit():
            self.confirmed = max(self.confirmed, min(int(event.data), self._written))
        elif event.opcode in (Opcode.TEXT, Opcode.BINARY):
            self._replies += 1

    def _write(self) -> int:
        """Writes as much as the socket takes, and returns the number of bytes."""
        self._unsent += b"".join(self._protocol.data_to_send())
        try:
            sent = self._socket.send(self._unsent) if self._unsent and not self._has_ended else 0
        except _WOULD_BLOCK:
            return 0
        del self._unsent[:sent]
        return sent
