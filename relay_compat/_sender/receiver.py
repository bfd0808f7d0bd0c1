"""A loopback server that takes the requests of one of Relay's own exporters.

The data is then exactly what Relay would have sent, while we learn what becomes of it. The server is one thread that
starts at once, since Python 3.12 starts none during exit. Only a connection that has shown the secret path can make it
wait. It reads in large pieces, because after each call it has to win the GIL back from the application.
Its sockets are `_socket`'s own, since a host such as gevent or pytest-socket may have replaced `socket.socket`.
"""

import _socket
import gzip
import io
import re
import secrets
import selectors
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import Any

from relay_compat import _diversion
from relay_compat._plan.environment import LOOPBACK
from relay_compat._threads import Thread, block_sigpipe, stay_unlisted, wait_until

Take = Callable[[Mapping[str, str], io.BufferedIOBase], None]  # is given the headers, in lower case, and the body

PIECE_BYTES = 4 * 2**20
_ACCEPTED = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n"
_END_OF_HEAD = b"\r\n\r\n"
_HEADER = re.compile(r"\r\n([^:\r]+): *([^\r]*)")
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]+)\r\n")
_LONGEST_HEAD = 64 * 1024
_MOST_UNKNOWN = 64  # connections that haven't shown the secret
_ACCEPT_PAUSE_SECONDS = 0.02


class Receiver:
    """Calls `take` for each request. Of one that is chunked, as a stream's is, it is given each run of whole chunks."""

    def __init__(self, take: Take) -> None:
        self._take = take
        self._listener = _listener()
        path = f"/{secrets.token_hex()}"  # other local users can reach the port
        self.origin = f"http://{LOOPBACK}:{self._listener.getsockname()[1]}"
        self.url = self.origin + path
        _diversion.exempt(self.origin)
        self._request_line = f"POST {path}".encode()
        self._unread: dict[_socket.socket, bytearray] = {}  # what each connection has sent of a head or a chunk
        self._unknown: list[_socket.socket] = []
        self._streaming: set[_socket.socket] = set()
        self._bell, self._bell_push = socket.socketpair()  # `_socket` has none on Windows
        self._rings = self._rings_heard = 0
        self._is_closed = False
        self._thread = Thread(self._serve, "relay-compat-receiver")

    def has_stream(self) -> bool:
        return bool(self._streaming)

    def catch_up(self, timeout: float) -> None:
        """Waits until what has arrived so far has been taken."""
        rings = self._ring()
        wait_until(lambda: self._rings_heard >= rings or self._is_closed, timeout)

    def close(self, timeout: float) -> None:
        self._is_closed = True
        with self._bell_push:
            self._ring()
        self._thread.join(timeout)

    def _ring(self) -> int:
        self._rings += 1
        with suppress(OSError):
            self._bell_push.send(b"!", getattr(_socket, "MSG_NOSIGNAL", 0))  # the thread may have ended
        return self._rings

    def _serve(self) -> None:
        block_sigpipe()
        self._selector = selectors.DefaultSelector()  # here, since one of gevent's belongs to its thread
        with self._selector as selector, closing(self._listener), self._bell:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(self._bell, selectors.EVENT_READ)
            while not self._is_closed:
                stay_unlisted()
                ready = {key.fileobj for key, _ in selector.select()}
                for connection in [each for each in self._unread if each in ready]:
                    self._attend(connection)
                if self._listener in ready:
                    self._accept()
                if self._bell in ready:
                    self._rings_heard += len(self._bell.recv(1))
            for connection in [*self._unread]:
                self._hang_up(connection)

    def _accept(self) -> None:
        try:
            connection = _socket.socket(fileno=self._listener._accept()[0])
        except OSError:
            time.sleep(_ACCEPT_PAUSE_SECONDS)  # the process may be out of descriptors, and the connection will wait
            return
        connection.settimeout(None)  # whatever the application has made the default
        self._selector.register(connection, selectors.EVENT_READ)
        self._unread[connection] = bytearray()
        self._unknown.append(connection)
        if len(self._unknown) > _MOST_UNKNOWN:
            self._hang_up(self._unknown[0])

    def _attend(self, connection: _socket.socket) -> None:
        try:
            if not (data := connection.recv(_LONGEST_HEAD if connection in self._unknown else PIECE_BYTES)):
                raise ConnectionError
            self._unread[connection] += data
            if connection not in self._streaming:
                self._read_request(connection)
            if connection in self._streaming:
                self._read_chunks(connection)
        except (OSError, EOFError, ValueError):
            self._hang_up(connection)

    def _read_request(self, connection: _socket.socket) -> None:
        head, end, rest = self._unread[connection].partition(_END_OF_HEAD)
        if len(head) > _LONGEST_HEAD:
            raise ConnectionError
        if not end:
            return
        if not secrets.compare_digest(head[: len(self._request_line)], self._request_line):
            raise ConnectionError
        if connection in self._unknown:
            self._unknown.remove(connection)
        headers = {name.lower(): value for name, value in _HEADER.findall(head.decode())}
        if "content-length" not in headers:
            self._unread[connection] = rest
            self._streaming.add(connection)
            return
        self._unread[connection] = bytearray()
        length = int(headers["content-length"])
        body = io.BufferedReader(_Body(connection, rest, length), min(length + 1, PIECE_BYTES))
        self._take(headers, gzip.GzipFile(fileobj=body) if headers.get("content-encoding") == "gzip" else body)
        body.read()  # what `take` has left
        connection.sendall(_ACCEPTED)

    def _read_chunks(self, connection: _socket.socket) -> None:
        unread, chunks, start = self._unread[connection], [], 0
        while (size := _CHUNK_SIZE.match(unread, start)) and (end := size.end() + int(size[1], 16)) + 2 <= len(unread):
            chunks.append(unread[size.end() : end])
            start = end + 2
        del unread[:start]
        if any(chunks):
            self._take({}, io.BytesIO(b"".join(chunks)))
        if chunks and not chunks[-1]:  # an empty chunk ends the body
            self._streaming.remove(connection)
            connection.sendall(_ACCEPTED)

    def _hang_up(self, connection: _socket.socket) -> None:
        self._selector.unregister(connection)
        del self._unread[connection]
        self._streaming.discard(connection)
        if connection in self._unknown:
            self._unknown.remove(connection)
        connection.close()


def _listener() -> Any:
    listener = _socket.socket()
    try:
        listener.bind((LOOPBACK, 0))
        listener.listen()
    except OSError:
        listener.close()
        raise
    listener.setblocking(False)
    return listener


class _Body(io.RawIOBase):
    """A request's body: what came with the head, and then the rest from the connection."""

    def __init__(self, connection: _socket.socket, first: bytearray, length: int) -> None:
        self._connection, self._first, self._missing = connection, io.BytesIO(first), length - len(first)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (number := self._first.readinto(buffer)) or self._missing <= 0:
            return number
        if not (number := self._connection.recv_into(buffer, min(len(buffer), self._missing), _socket.MSG_WAITALL)):
            raise ConnectionError
        self._missing -= number
        return number
