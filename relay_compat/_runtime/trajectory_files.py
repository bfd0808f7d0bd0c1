"""Mends ATIF's local files on their way into the output directory.

Relay writes each trajectory to a private staging folder, as fast as ever and without the GIL. A thread of ours mends it
and gives it its real name in one step. Whoever flushes Relay's subscribers finds it there afterwards, as without us.
"""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import TYPE_CHECKING
from uuid import uuid4

from relay_compat import _diversion
from relay_compat._deadline import Deadline
from relay_compat._document import envelope
from relay_compat._findings import Finding, warning
from relay_compat._plan.routing import Route
from relay_compat._runtime import gil, hooks
from relay_compat._sender.stats import DeliveryStats
from relay_compat._sender.transports import Undelivered
from relay_compat._text import counted
from relay_compat._threads import Bell, RLock, Thread, importing

if TYPE_CHECKING:
    from relay_compat._spans.atif import Mender

_POLL_SECONDS = 0.05
_LEAST_MENDING_SECONDS = 1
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
        fixed = os.path.dirname(table.filename_template.partition("{")[0])  # noqa: PTH120 - keeps the spelling
        self._directory = Path(table.output_directory or ".", fixed).absolute()
        self._template = table.filename_template.removeprefix(fixed).lstrip("/")
        if ".." in PurePath(self._template).parts:
            raise OSError("filename_template has '..' after a placeholder")
        self._staging = Path(tempfile.mkdtemp(prefix="relay-compat-atif-")).resolve()  # later releases refuse a link
        _diversion.exempt(str(self._staging))
        self._mend_until, self._unmended = Deadline(math.inf), 0
        self._is_closed = self._is_shared = False
        self._mender: Mender | None = None
        self._start()
        self._unhook = hooks.wrap(hooks.Layer.ADAPTER, {"flush_subscribers": self._flush})
        _open.add(self)

    def redirect(self, document: envelope.Document) -> envelope.Document:
        """Gives the document that has Relay write to the staging folder.

        Each trajectory gets a folder of its own there, which can be removed without getting in Relay's way.
        """
        settings = envelope.settings(document)
        place = {
            "output_directory": str(self._staging),
            "filename_template": f"{{session_id}}/{self._template}{_STAGED}",
        }
        return envelope.with_component(document, config=settings | {"atif": settings["atif"] | place})

    def begin_closing(self, timeout: float) -> None:
        """What can't be mended in time is moved as it is."""
        self._mend_until = Deadline(max(timeout / 2, _LEAST_MENDING_SECONDS))

    def close(self) -> None:
        """Moves what is left. Call it once Relay has stopped, which writes the trajectories of open agents."""
        self._is_closed = True
        self._bell.ring()
        self._unhook()
        self._move_all()
        _open.discard(self)
        if not self._is_shared:  # a forked child may write on
            self.stats.fail(Undelivered("Relay could not write them whole"), len([*self._staged()]))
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
            for own_folder, name in self._staged():
                self._move(own_folder, name)

    def _staged(self) -> Iterator[tuple[Path, Path]]:
        """Yields each trajectory's own folder and its path within that, oldest first."""
        with suppress(OSError):
            for own_folder in sorted(self._staging.iterdir()):
                for folder, _, names in os.walk(own_folder):
                    paths = (Path(folder, name) for name in names if name.endswith(_STAGED))
                    yield from ((own_folder, path.relative_to(own_folder)) for path in paths)

    def _move(self, own_folder: Path, name: Path) -> None:
        try:
            with (own_folder / name).open("rb", buffering=0) as file:
                trajectory, facts = file.read(), os.fstat(file.fileno())
        except OSError:  # a process that shares the folder has moved it, or we are out of descriptors for now
            return
        if not trajectory.endswith(_END):
            return
        gil.hurry_if_behind(facts.st_mtime)
        if self._mend_until.has_passed():
            self._unmended += 1
        else:
            trajectory = self._mend(trajectory)
        try:
            write_whole(self._directory / str(name).removesuffix(_STAGED), trajectory, facts.st_mode & 0o666)
            self.stats.deliver(1, 0, has_caught_up=True)
        except OSError as problem:
            self.stats.fail(Undelivered(problem.strerror or "the file can't be written"), 1)
        with suppress(OSError):
            (own_folder / name).unlink()
            for folder in name.parents:
                (own_folder / folder).rmdir()

    def _mend(self, trajectory: bytes) -> bytes:
        if self._mender is None:  # not a `cached_property`, whose lock a forked child could inherit held
            with importing:
                from relay_compat._spans.atif import Mender

                assert self.route.shaping
                self._mender = Mender(self.route.shaping)
        return self._mender.mend(trajectory, indent=2)

    def _share(self) -> None:
        self._is_shared = True

    def _resume_in_child(self) -> None:
        """Has a forked child move its own trajectories, since it may outlive its parent."""

        def start(operation: str) -> None:
            unhook()
            self._start()

        self._lock = RLock()
        unhook = hooks.before(start, ["pop_scope"])


def write_whole(path: Path, content: bytes, mode: int) -> None:
    """Writes a file under a temporary name first, so that a reader never sees half of it."""
    path.parent.mkdir(0o777 if mode & 0o077 else 0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def _for_each_open(action: Callable[[TrajectoryFiles], None]) -> None:
    for files in [*_open]:
        action(files)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _for_each_open(TrajectoryFiles._share),
        after_in_child=lambda: _for_each_open(TrajectoryFiles._resume_in_child),
    )
