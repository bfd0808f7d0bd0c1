"""Relay's native threads, as Linux shows them. Elsewhere there seem to be none."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

RUNTIME = b"tokio-r"  # runs every awaitable of Relay's, but other Rust extensions' threads have this name too
DISPATCHER = b"nemo-relay-subs"  # calls subscribers


def exist(name: bytes) -> bool:
    return any(own.startswith(name) for own, _ in _names_and_states())


def is_dispatcher() -> bool:
    """Whether this thread is the one that calls subscribers."""
    try:
        return Path("/proc/thread-self/comm").read_bytes().startswith(DISPATCHER)
    except OSError:
        return False


def are_running() -> bool:
    return any(state == b"R" and name.startswith((RUNTIME, DISPATCHER)) for name, state in _names_and_states())


def _names_and_states() -> Iterator[tuple[bytes, bytes]]:
    for status in Path("/proc/self/task").glob("*/stat"):
        with suppress(OSError):  # the thread has ended
            name, _, rest = status.read_bytes().partition(b"(")[2].rpartition(b") ")
            yield name, rest[:1]
