"""Relay's native threads, as Linux shows them. Elsewhere there seem to be none."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

RUNTIME = b"tokio-r"  # runs every awaitable of Relay's
DISPATCHER = b"nemo-relay-subs"  # calls subscribers


def exist(name: bytes) -> bool:
    return any(own.startswith(name) for own, _ in _names_and_states())


def are_running() -> bool:
    return any(state == b"R" and name.startswith((RUNTIME, DISPATCHER)) for name, state in _names_and_states())


def _names_and_states() -> Iterator[tuple[bytes, bytes]]:
    for status in Path("/proc/self/task").glob("*/stat"):
        with suppress(OSError):  # the thread has ended
            name, _, rest = status.read_bytes().partition(b"(")[2].rpartition(b") ")
            yield name, rest[:1]
