"""Lets several processes write one ATOF file or span file.

A batch of spans is appended in one write, which the kernel keeps whole. Relay writes a large event in several, so it
may write an ATOF file directly only while its process is alone there. Otherwise its descriptor is pointed at a pipe,
and a thread of ours appends whole lines. The processes agree through locks on three bytes of the file itself:

    IN_USE    shared by all who write; a file is emptied only by one who has it alone
    WRITING   exclusive while Relay writes directly, and shared by those who append whole lines
    WANTED    shared by the latter; it tells a direct writer to become one of them

These are Linux's locks of an open file description, which no other descriptor's closing releases. Elsewhere, and on a
file system without locks, each process takes itself to be alone.
"""

import os
import stat
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

from relay_compat import _diversion
from relay_compat._document.destinations import Destination
from relay_compat._document.models import AtofFile, SpanFile
from relay_compat._findings import Finding, error
from relay_compat._runtime import hooks
from relay_compat._threads import Bell, RLock, start_unlisted, wait_until

if sys.platform == "linux":
    import fcntl

_IN_USE, _WRITING, _WANTED = range(3)
_DESCRIPTORS = Path("/proc/self/fd")
_UNNAMED = "nemo-relay-"  # and the time, which processes that start together have in common
_LOOK_SECONDS = 0.1
_PATIENCE_SECONDS = 3  # with a direct writer that doesn't make way, as when it is stopped
_PIPE_BYTES = 1 << 20
_MARK = b"\0"  # no JSON holds it

Opened = dict[int, str]  # the path of each descriptor
_open: "set[SharedFile]" = set()


def paths_of(destinations: Iterable[Destination]) -> set[str]:
    """Returns the real path of each ATOF file and span file, or of its folder if it has no name."""
    return {os.path.realpath(str(each.file)) for each in destinations if isinstance(each.table, AtofFile | SpanFile)}


def empty(destinations: Iterable[Destination], kept: Iterable[str] = ()) -> None:
    """Empties each file whose mode is `overwrite`, unless it is to be kept or some process is writing it."""
    if _diversion.shared_folder:  # under `verify`, the data goes elsewhere
        return
    wanted = paths_of(each for each in destinations if getattr(each.table, "mode", None) == "overwrite")
    for path in filter(os.path.isfile, wanted.difference(kept)):
        with suppress(OSError), Path(path).open("ab") as file:  # whoever opens it to write reports the fault
            if _lock(file.fileno(), _IN_USE, "exclusive"):
                file.truncate(0)


def opened_for(destinations: Iterable[Destination]) -> Opened:
    """Returns the descriptors with which this process writes the destinations' files."""
    paths = paths_of(destinations)
    if sys.platform != "linux" or not paths:
        return {}
    unnamed = tuple(f"{path}/{_UNNAMED}" for path in paths)
    return {number: path for number, path in _writable() if path in paths or path.startswith(unnamed)}


def _writable() -> Iterator[tuple[int, str]]:
    for link in _DESCRIPTORS.glob("*"):
        with suppress(OSError):  # it has been closed meanwhile
            number = int(link.name)
            if stat.S_ISREG(os.fstat(number).st_mode) and fcntl.fcntl(number, fcntl.F_GETFL) & os.O_WRONLY:
                yield number, str(link.readlink())


def share(destinations: list[Destination], others: Opened) -> "list[SharedFile]":
    """Takes up the descriptors that the destinations' exporters have opened, which are all but `others`."""
    named, files = paths_of(each for each in destinations if each.kind == "atof"), []
    for number, path in opened_for(destinations).items() - others.items():
        holds_events = path in named or Path(path).name.startswith(f"{_UNNAMED}events-")
        with suppress(OSError):  # a file that this process may not read stays as it is
            files.append((EventFile if holds_events else SharedFile)(number, path))
    return files


def _lock(file: int, byte: int, how: Literal["shared", "exclusive", "free"]) -> bool:
    """Takes, changes or lets go of a lock, and says whether no other holder was in the way."""
    if sys.platform != "linux":
        return True
    kind = {"shared": fcntl.F_RDLCK, "exclusive": fcntl.F_WRLCK, "free": fcntl.F_UNLCK}[how]
    request = struct.pack("hhqqi4x", kind, os.SEEK_SET, byte, 1, 0)
    try:
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, request)
    except OSError as problem:
        return not isinstance(problem, BlockingIOError | PermissionError)
    return True


class SharedFile:
    """Keeps others from emptying the file that an exporter writes through the descriptor `number`."""

    def __init__(self, number: int, path: str) -> None:
        self.number, self.path = number, path
        self.failure: Finding | None = None
        self._file = os.open(_DESCRIPTORS / str(number), os.O_RDWR | os.O_APPEND)
        fcntl.fcntl(number, fcntl.F_SETFL, fcntl.fcntl(number, fcntl.F_GETFL) | os.O_APPEND)
        wait_until(lambda: _lock(self._file, _IN_USE, "shared"), _PATIENCE_SECONDS)
        _open.add(self)

    def let_relay_close(self) -> None:
        """Leaves the exporter's descriptor alone from now on, since its number may come to mean another file."""

    def close(self) -> None:
        _open.discard(self)
        os.close(self._file)

    def leave_to_parent(self) -> None:
        """Closes a forked child's copies, which would keep its parent's locks."""
        os.close(self._file)


class EventFile(SharedFile):
    """Also keeps the lines of an ATOF file whole."""

    def __init__(self, number: int, path: str) -> None:
        super().__init__(number, path)
        self._guard, self._bell = RLock(), Bell()
        self._pipe: tuple[int, int] | None = None
        self._may_divert, self._is_closed = True, False
        self._marks_sent = self._marks_seen = 0
        self._undo = ExitStack()
        is_alone = _lock(self._file, _WRITING, "exclusive")
        if not is_alone:
            self._divert()
        start_unlisted(self._serve_alone if is_alone else self._serve_beside_others)

    def let_relay_close(self) -> None:
        with self._guard:
            self._may_divert = False

    def close(self) -> None:
        self._catch_up()
        with self._guard:
            self._may_divert, self._is_closed = False, True
            self._undo.close()
            for byte in (_IN_USE, _WRITING, _WANTED):
                _lock(self._file, byte, "free")
            if self._pipe:
                os.close(self._pipe[1])  # the thread ends when Relay has closed its end too
            else:
                super().close()
        self._bell.ring()

    def leave_to_parent(self) -> None:
        if self._pipe:
            if not self._is_closed:
                self._is_closed = True
                os.close(self._pipe[1])
            if _is_same(self.number, self._pipe[0]):
                direct = os.open(_DESCRIPTORS / str(self._file), os.O_WRONLY | os.O_APPEND)
                os.dup2(direct, self.number, inheritable=False)
                os.close(direct)
            os.close(self._pipe[0])
        self._guard = RLock()
        super().leave_to_parent()

    def _divert(self) -> None:
        self._pipe = os.pipe()
        with suppress(OSError):  # a user may have only so many large pipes
            fcntl.fcntl(self._pipe[1], fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._undo.callback(hooks.wrap(hooks.Layer.ADAPTER, {"flush_subscribers": self._flush}))
        os.dup2(self._pipe[1], self.number, inheritable=False)

    def _serve_alone(self) -> None:
        while not self._pipe:
            self._bell.wait(_LOOK_SECONDS)
            with self._guard:
                if not (self._may_divert and _is_same(self.number, self._file)):
                    return
                if _lock(self._file, _WANTED, "exclusive"):
                    _lock(self._file, _WANTED, "free")
                else:
                    self._divert()
        # Relay may be in the middle of an event. If so, the others wait until the rest has come through the pipe.
        self._bell.wait(_LOOK_SECONDS / 4)
        size = os.fstat(self._file).st_size
        self._pump(may_write=(not size or os.pread(self._file, 1, size - 1) == b"\n") and self._share_writing())

    def _serve_beside_others(self) -> None:
        self._pump(may_write=wait_until(self._share_writing, _PATIENCE_SECONDS))

    def _share_writing(self) -> bool:
        with self._guard:
            return self._is_closed or (_lock(self._file, _WANTED, "shared") and _lock(self._file, _WRITING, "shared"))

    def _pump(self, *, may_write: bool) -> None:
        assert self._pipe
        unfinished = bytearray()
        with os.fdopen(self._pipe[0], "rb", buffering=0, closefd=False) as pipe:
            while chunk := pipe.read(_PIPE_BYTES):
                lines, end, rest = chunk.replace(_MARK, b"").rpartition(b"\n")
                if end:
                    self._append(unfinished + lines + end)
                    unfinished.clear()
                    may_write = may_write or self._share_writing()
                unfinished += rest
                self._marks_seen += chunk.count(_MARK)
        super().close()
        os.close(self._pipe[0])

    def _append(self, lines: bytearray) -> None:
        try:
            while lines:
                del lines[: os.write(self._file, lines)]
        except OSError as problem:
            self.failure = error("delivery-failed", f"events could not be written to {self.path}: {problem.strerror}")

    def _flush(self, proceed: Callable[[], None]) -> None:
        proceed()
        self._catch_up()

    def _catch_up(self) -> None:
        """Waits until all that Relay has written so far is in the file."""
        with self._guard:
            if self._is_closed or not self._pipe:
                return
            self._marks_sent = mark = self._marks_sent + 1
            writer = os.dup(self._pipe[1])  # a full pipe must not keep the lock from the thread that empties it
        with os.fdopen(writer, "wb", buffering=0) as pipe:
            pipe.write(_MARK)
        wait_until(lambda: self._marks_seen >= mark, 2 * _PATIENCE_SECONDS)


def _is_same(number: int, other: int) -> bool:
    try:
        return os.path.sameopenfile(number, other)
    except OSError:
        return False


def _leave_all_to_parent() -> None:
    while _open:
        with suppress(OSError):
            _open.pop().leave_to_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_all_to_parent)
