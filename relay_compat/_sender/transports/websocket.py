"""Sends ATOF events over a WebSocket, one message each."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect

from relay_compat._document.destinations import Destination
from relay_compat._sender.transports.base import RemoteTransport, Undelivered, unreachable


class WebSocket(RemoteTransport):
    _connection: Any = None

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination.table)

    def send(self, body: bytes, headers: Mapping[str, str] = {}) -> int:
        try:
            connection = self._connection = self._connection or self._connect(headers)
            for line in body.splitlines():
                connection.send(line.decode())
            if not connection.ping().wait(self.timeout):  # nothing else shows that the messages were read
                raise TimeoutError
        except InvalidStatus as problem:
            status = problem.response.status_code
            raise Undelivered(f"HTTP {status}", may_retry=status >= 500) from None
        except (OSError, WebSocketException) as problem:
            self.close()
            raise unreachable(problem) from None
        return 0

    def _connect(self, headers: Mapping[str, str]) -> Any:
        """websockets 17.1 warns unless a connection is entered; ours outlasts any block, and `close` ends it."""
        opening = connect(self.table.url, additional_headers={**self.headers(), **headers}, open_timeout=self.timeout)
        return opening.__enter__()

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)  # a closing handshake could wait on a hung server
            connection.close()
