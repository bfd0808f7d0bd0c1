"""Mends ATIF's local files on their way into the output directory.

Relay writes each trajectory to a private staging folder, as fast as ever and without the GIL. A thread of ours mends it
and gives it its real name in one step. Whoever flushes Relay's subscribers finds it there afterwards, as without us.
"""
# ruff: noqa: PTH105, PTH108, PTH116, PTH118, PTH120, PTH123 - pathlib took a third of the time here

import math
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath

from relay_compat import _diversion
from relay_compat._deadline import Deadline
from relay_compat._document import envelope
from relay_compat._document.models import METADATA
from relay_compat._findings import Finding, warning
from relay_compat._plan.routing import Route
from relay_compat._runtime import gil, hooks
from relay_compat._sender.stats import DeliveryStats
from relay_compat._sender.trajectories import Mending, write_whole
from relay_compat._sender.transports import Undelivered
from relay_compat._text import counted
from relay_compat._threads import Bell, RLock, Thread

_POLL_SECONDS = 0.05
_LEAST_MENDING_SECONDS = _LONGEST_WRITE_SECONDS = 1
_STAGED = ".raw"  # tells a trajectory from the temporary file that later releases write it through
_END = b"\n}"  # Relay indents its JSON, so only a whole file ends like this
_open: "set[TrajectoryFiles]" = set()


class TrajectoryFiles:
    """Moves one destination's trajectories until the close. Raises OSError if there is no place for the folder."""

    def __init__(self, route: Route) -> None:
        self.route, self.stats = route, DeliveryStats(route)
        table = route.destination.table.model_copy(deep=True)
        _diversion.divert("atif", table)
        # On 0.6, the folders at the front of a template may lead anywhere.
        fixed = os.path.dirname(table.filename_template.partition("{")[0])
        self._directory = Path(table.output_directory or ".", fixed).absolute()
        self._template = table.filename_template.removeprefix(fixed).lstrip("/")
        if ".." in PurePath(self._template).parts:
            raise OSError("filename_template has '..' after a placeholder")
        self._has_folders = "/" in self._template or METADATA in self._template
        self._staging = Path(tempfile.mkdtemp(prefix="relay-compat-atif-")).resolve()  # later releases refuse a link
        _diversion.exempt(str(self._staging))
        self._mend_until, self._unmended = Deadline(math.inf), 0
        self._is_closed = self._is_shared = False
        self._mending = Mending(route, self.stats.note_unprocessed)
        self._start()
        self._unhook = hooks.wrap(hooks.Layer.ADAPTER, {"flush_subscribers": self._flush})
        _open.add(self)

    def redirect(self, document: envelope.Document) -> envelope.Document:
        """Gives the document that has Relay write to the staging folder.

        A name with folders in it gets one more of its own, which can be removed without getting in Relay's way.
        """
        settings = envelope.settings(document)
        template = f"{{session_id}}/{self._template}" if self._has_folders else self._template
        place = {"output_directory": str(self._staging), "filename_template": template + _STAGED}
        return envelope.with_component(document, config=settings | {"atif": settings["atif"] | place})

    def begin_closing(self, timeout: float) -> None:
        """What can't be mended in time is moved as it is."""
        self._mend_until = Deadline(max(timeout * 0.6, _LEAST_MENDING_SECONDS))

    def close(self) -> None:
        """Moves what is left. Call it once Relay has stopped, which writes the trajectories of open agents."""
        self._is_closed = True
        self._bell.ring()
        self._unhook()
        self._move_all()
        _open.discard(self)
        if not self._is_shared:  # a forked child may write on
            self.stats.fail(Undelivered("Relay could not write them whole"), len(self._staged()))
            shutil.rmtree(self._staging, ignore_errors=True)

    def findings(self) -> list[Finding]:
        findings = self.stats.findings()
        if self._unmended:
            number, target = counted(self._unmended, "trajectory", "trajectories"), self.route.destination.target
            message = f"{number} went to {target} as Relay wrote them, since the close had no time to mend them"
            findings.append(warning("not-mended", message, hint="raise close_timeout"))
        return findings

    def _start(self) -> None:
        self._lock, self._bell = RLock(), Bell()
        Thread(self._serve, "relay-compat-atif")

    def _serve(self) -> None:
        while not self._is_closed:
            self._move_all()
            self._bell.wait(_POLL_SECONDS)

    def _flush(self, flush: Callable[[], None]) -> None:
        flush()
        self._move_all()

    def _move_all(self) -> None:
        with self._lock:
            for path in self._staged():
                self._move(path)

    def _staged(self) -> list[str]:
        """Lists the trajectories' paths, oldest first."""
        paths = (f"{folder}{os.sep}{name}" for folder, _, names in os.walk(self._staging) for name in names)
        return sorted(path for path in paths if path.endswith(_STAGED))

    def _move(self, path: str) -> None:
        name = path.removeprefix(f"{self._staging}{os.sep}").removesuffix(_STAGED)
        own_folder, _, name = name.partition(os.sep) if self._has_folders else ("", "", name)
        target, is_late = os.path.join(self._directory, name), self._mend_until.has_passed()
        if (is_late and self._rename(path, target)) or self._copy(path, target, as_it_is=is_late):
            self._unmended += is_late
            if own_folder:
                shutil.rmtree(self._staging / own_folder, ignore_errors=True)

    def _rename(self, path: str, target: str) -> bool:
        """Takes the quickest way, if the file has long been finished and its folder is ready on the same disk."""
        with suppress(OSError):
            written_at = os.stat(path).st_mtime
            gil.hurry_if_behind(written_at)
            if time.time() - written_at > _LONGEST_WRITE_SECONDS:
                os.replace(path, target)
                self.stats.deliver(1, 0, has_caught_up=True)
                return True
        return False

    def _copy(self, path: str, target: str, *, as_it_is: bool) -> bool:
        """Says whether the staged file has been dealt with."""
        try:
            with open(path, "rb", buffering=0) as file:
                trajectory, facts = file.read(), os.fstat(file.fileno())
        except OSError:  # a process that shares the folder has moved it, or we are out of descriptors for now
            return False
        if not trajectory.endswith(_END):
            return False
        gil.hurry_if_behind(facts.st_mtime)
        content = trajectory if as_it_is else self._mending.mend(trajectory, indent=2)
        try:
            write_whole(target, content, facts.st_mode & 0o666)
            self.stats.deliver(1, 0, has_caught_up=True)
        except OSError as problem:
            self.stats.fail(Undelivered(problem.strerror or "the file can't be written"), 1)
        with suppress(OSError):
            os.unlink(path)
        return True

    def _share(self) -> None:
        self._is_shared = True

    def _resume_in_child(self) -> None:
        """Has a forked child move its own trajectories, since it may outlive its parent."""

        def start(operation: str) -> None:
            unhook()
            self._start()

        self._lock = RLock()
        unhook = hooks.before(start, ["pop_scope"])


def _for_each_open(action: Callable[[TrajectoryFiles], None]) -> None:
    for files in [*_open]:
        action(files)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _for_each_open(TrajectoryFiles._share),
        after_in_child=lambda: _for_each_open(TrajectoryFiles._resume_in_child),
    )
