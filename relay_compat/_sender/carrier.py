"""Makes a worker's requests: in this process, or in a child process once the host gets in their way.

A thread has to win the GIL back after each system call, which takes 5 ms for each busy thread. A request makes a
dozen calls, and one more for each 16 kB under TLS. Relay's own exporters never need the GIL, so beside busy threads no
Python thread can keep up with them. A child process can, and handing it any number of requests takes two calls.
Nor do Relay's exporters meet the host's patches, such as vcrpy's and pytest-socket's. The child has none of those.
"""

import os
import pickle
import socket
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from relay_compat._document.destinations import Destination
from relay_compat._document.models import Remote
from relay_compat._plan.routing import Route
from relay_compat._sender import trajectories, wire
from relay_compat._sender.transports import Transport, Undelivered, open_transport
from relay_compat._sender.wire import Item
from relay_compat._threads import Bell

Outcome = int | Undelivered  # the number of items that were rejected, or the failure
Message = tuple[bytes, Mapping[str, str]]  # a request's body, and its own headers

# An answer that comes after we gave up means a batch sent twice, so a reliable route waits as long as OTLP's default.
_RELIABLE_TIMEOUT_SECONDS = 10
_STARVED_SECONDS = 2  # of waiting for the GIL, to send what is queued
_GLANCE_SECONDS = 0.0001
_MOST_DESCRIPTORS = 65_536
_CALLS_TO_IMPORT, _CALLS_A_REQUEST = 300, 12
_BYTES_A_CALL, _BYTES_A_CALL_UNDER_TLS = 256 * 1024, 16 * 1024
_CHILD_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve_parent; serve_parent()"


class Carrier:
    """`destination` is the route's, as it is to be opened. Raises OSError or ValueError if that can't be done."""

    def __init__(self, route: Route, destination: Destination) -> None:
        self._route, self._destination = route, destination
        self._environment = dict(os.environ)  # headers and proxies are as they were at the start
        self._transport = open_transport(destination, compress=route.is_compressed)
        self.timeout = self._transport.timeout
        if route.is_reliable and "timeout_millis" not in destination.table.model_fields_set:
            self.timeout = _RELIABLE_TIMEOUT_SECONDS
        self._is_one_by_one = route.signal == "trajectories" or (
            route.signal == "events" and destination.table.transport == "http_post"
        )
        self.carries_spans = route.signal == "traces"
        self._has_sent = False
        self._child: _Child | None = None
        self._may_start_child = isinstance(destination.table, Remote) and _can_start_python()

    def prepare_for(self, count: int, size: int) -> None:
        """Starts the child process if this thread would take too long to send so many items and bytes."""
        if self._may_start_child and _is_starved(self._calls_for(count, size)):
            self._start_child()

    def most_items(self, in_a_request: int) -> int:
        """Returns how many items `send` should be given at once."""
        return 1 if self._is_one_by_one and not self._child else in_a_request

    def send(self, items: list[Item]) -> Iterator[tuple[list[Item], Outcome]]:
        """Yields the items of each request that it makes, with the outcome. It stops at the first failure."""
        if not items:
            return
        requests = [[item] for item in items] if self._is_one_by_one else [items]
        messages = [self._encode(request) for request in requests]
        yield from zip(requests, self._outcomes(messages), strict=False)

    def close(self) -> None:
        """Also ends a `send` that another thread is waiting in."""
        self._may_start_child = False
        if child := self._child:
            child.close()
        self._transport.close()

    def _start_child(self) -> None:
        self._may_start_child = False
        with suppress(Exception):  # a host may forbid or replace subprocesses, and this thread can still try
            self._child = _Child(self._destination, self._route.is_compressed, self._environment)

    def _outcomes(self, messages: list[Message]) -> Iterator[Outcome]:
        if self._child and self._child.is_alive:
            yield from self._child.send_each(messages, self.timeout)
            return
        self._child, self._has_sent = None, True
        is_remote = isinstance(self._destination.table, Remote)
        for position, outcome in enumerate(_send_each(self._transport, messages, self.timeout)):
            if not (is_remote and isinstance(outcome, Undelivered) and outcome.is_unexpected):
                yield outcome
            elif self._may_start_child:
                self._start_child()
                yield from self._outcomes(messages[position:])
            else:
                yield replace(outcome, may_retry=True, may_be_the_request=True)  # the patch may not last

    def _encode(self, items: list[Item]) -> Message:
        if self._route.signal == "events":
            return b"".join(item.data + b"\n" for item in items), {}
        if self._route.signal == "trajectories":
            return items[0].data, trajectories.headers_of(items[0])
        return wire.pack(items), {}

    def _calls_for(self, count: int, size: int) -> float:
        """Estimates the system calls that sending takes."""
        has_tls = str(self._destination.url).startswith(("https:", "wss:"))
        calls = size / (_BYTES_A_CALL_UNDER_TLS if has_tls else _BYTES_A_CALL)
        calls += _CALLS_A_REQUEST * (count if self._is_one_by_one else 1)
        if getattr(self._destination.table, "transport", None) == "websocket":
            calls += count
        return calls if self._has_sent else calls + _CALLS_TO_IMPORT


def _is_starved(calls: float) -> bool:
    """Whether winning the GIL back so many times would take too long, by three samples in a row."""
    least = max(_STARVED_SECONDS / calls, sys.getswitchinterval() * 0.8)
    for _ in range(3):
        started = time.monotonic()
        Bell().wait(_GLANCE_SECONDS)  # gevent's sleep might keep the GIL
        if time.monotonic() - started < least:
            return False
    return True


def _can_start_python() -> bool:
    """Whether `sys.executable` is an interpreter, and not a frozen program or a server that embeds one."""
    is_frozen = getattr(sys, "frozen", False)
    return hasattr(os, "fork") and not is_frozen and Path(sys.executable or "").name.startswith("python")


def _send_each(transport: Transport, messages: Iterable[Message], timeout: float) -> Iterator[Outcome]:
    transport.timeout = timeout
    try:
        for body, headers in messages:
            yield transport.send(body, headers)
    except Undelivered as problem:
        yield problem
    except Exception as problem:  # its text may quote a header
        yield Undelivered(type(problem).__name__, is_unexpected=True)


class _Child:
    """A process that holds a transport, and ends when its socket is closed. Raises if it doesn't start."""

    def __init__(self, destination: Destination, compress: bool, environment: Mapping[str, str]) -> None:
        self.is_alive = True
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)  # whatever the application has made the default
        self._replies = self._socket.makefile("rb")
        with theirs:
            _spawn(theirs.fileno(), environment)
        self._socket.sendall(pickle.dumps((destination, compress)))
        pickle.load(self._replies)

    def send_each(self, messages: list[Message], timeout: float) -> Iterator[Outcome]:
        try:
            self._socket.sendall(pickle.dumps((messages, timeout)))
            for _ in messages:
                yield pickle.load(self._replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):  # ValueError once it has been closed
            self.is_alive = False
            self.close()
            yield Undelivered("the sender's child process has ended", may_retry=True)

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # first, to end a read that holds the file's lock
        self._replies.close()
        self._socket.close()


def _spawn(connection: int, environment: Mapping[str, str]) -> None:
    import posix  # what gevent makes of `subprocess` and `os` works only on the main thread

    # Without `site`, nothing that instruments the application's interpreters is loaded.
    command = [sys.executable, "-S", "-c", _CHILD_PROGRAM, *map(str, sys.path), str(Path(__file__).parents[2])]
    streams: list[tuple[Any, ...]] = [(os.POSIX_SPAWN_DUP2, connection, 0)]
    streams += [(os.POSIX_SPAWN_OPEN, output, os.devnull, os.O_WRONLY, 0) for output in (1, 2)]
    child = posix.posix_spawn(sys.executable, command, environment, file_actions=streams)
    with suppress(ChildProcessError):  # the application may reap its children itself
        posix.waitpid(child, 0)


def serve_parent() -> None:
    """The child's program: makes the requests that come on its standard input, and replies with each outcome."""
    if os.fork():  # so that an application that waits for all its children doesn't wait for this one
        os._exit(0)
    os.setsid()  # Ctrl-C is for the parent, which still has to close
    os.closerange(3, _MOST_DESCRIPTORS)  # such as a server's socket, which must not outlive the server
    parent = socket.socket(fileno=sys.stdin.fileno())
    parent.setblocking(True)
    orders = parent.makefile("rb")
    destination, compress = pickle.load(orders)
    transport = open_transport(destination, compress=compress)
    parent.sendall(pickle.dumps("ready"))
    with closing(transport):
        while orders.peek():
            for outcome in _send_each(transport, *pickle.load(orders)):
                parent.sendall(pickle.dumps(outcome))
