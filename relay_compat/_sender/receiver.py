"""A loopback server that takes the requests of one of Relay's own subscribers.

The data is then exactly what Relay would have sent, while we learn what becomes of it. The server is one thread that
starts at once, since Python 3.12 starts none during exit, and no stranger on the port can make that thread wait.
"""

import gzip
import re
import secrets
import selectors
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from relay_compat import _diversion
from relay_compat._plan.environment import LOOPBACK

_ACCEPTED = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n"
_END_OF_HEAD = b"\r\n\r\n"
_LONGEST_HEAD = 64 * 1024
_MOST_STRANGERS = 64  # connections that haven't shown the secret


class Receiver:
    def __init__(self, take: Callable[[bytes], None]) -> None:
        self._take = take
        self._listener = socket.create_server((LOOPBACK, 0))
        self._listener.setblocking(False)
        path = f"/{secrets.token_hex()}"  # other local users can reach the port
        self.origin = f"http://{LOOPBACK}:{self._listener.getsockname()[1]}"
        self.url = self.origin + path
        _diversion.exempt(self.origin)
        self._request_line = f"POST {path}".encode()
        self._heads: dict[socket.socket, bytes] = {}  # what each connection has sent of its next request
        self._strangers: list[socket.socket] = []
        self._bell, self._bell_push = socket.socketpair()
        self._selector = selectors.DefaultSelector()
        self._thread = threading.Thread(target=self._serve, name="relay-compat-receiver", daemon=True)
        self._thread.start()

    def close(self, timeout: float) -> None:
        with self._bell_push, suppress(OSError):
            self._bell_push.send(b"!")
        self._thread.join(timeout)

    def _serve(self) -> None:
        with self._selector as selector, self._listener, self._bell:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(self._bell, selectors.EVENT_READ)
            while self._bell not in (ready := {key.fileobj for key, _ in selector.select()}):
                for connection in [each for each in self._heads if each in ready]:
                    self._attend(connection)
                if self._listener in ready:
                    self._accept()
            for connection in [*self._heads]:
                self._hang_up(connection)

    def _accept(self) -> None:
        with suppress(OSError):
            connection, _ = self._listener.accept()
            connection.settimeout(None)  # whatever the application has made the default
            self._selector.register(connection, selectors.EVENT_READ)
            self._heads[connection] = b""
            self._strangers.append(connection)
        if len(self._strangers) > _MOST_STRANGERS:
            self._hang_up(self._strangers[0])

    def _attend(self, connection: socket.socket) -> None:
        try:
            self._read(connection)
        except (OSError, EOFError):
            self._hang_up(connection)

    def _read(self, connection: socket.socket) -> None:
        if not (head := self._read_head(connection)):
            return
        length = re.search(rb"(?im)^content-length: *(\d+)", head)
        if not (length and secrets.compare_digest(head[: len(self._request_line)], self._request_line)):
            raise ConnectionError
        if connection in self._strangers:
            self._strangers.remove(connection)
        body = b""
        while missing := int(length[1]) - len(body):
            # In one call, since each has to win the GIL back from the application.
            if not (more := connection.recv(missing, socket.MSG_WAITALL)):
                raise ConnectionError
            body += more
        self._take(gzip.decompress(body) if re.search(rb"(?im)^content-encoding: *gzip", head) else body)
        connection.sendall(_ACCEPTED)

    def _read_head(self, connection: socket.socket) -> bytes | None:
        """Takes what has come of it, and none of the body, which may be too large to copy lightly."""
        so_far, waiting = self._heads[connection], connection.recv(_LONGEST_HEAD, socket.MSG_PEEK)
        head, end, _ = (so_far + waiting).partition(_END_OF_HEAD)
        if not waiting or len(head) > _LONGEST_HEAD:
            raise ConnectionError
        connection.recv(len(head + end) - len(so_far))
        self._heads[connection] = b"" if end else head
        return head if end else None

    def _hang_up(self, connection: socket.socket) -> None:
        self._selector.unregister(connection)
        del self._heads[connection]
        if connection in self._strangers:
            self._strangers.remove(connection)
        connection.close()
