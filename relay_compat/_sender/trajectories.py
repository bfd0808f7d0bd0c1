"""ATIF trajectories on their way to remote storage, and the local copy of one that no storage takes."""

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from relay_compat import _diversion
from relay_compat._plan.routing import Route
from relay_compat._secrets import mask_hidden
from relay_compat._sender.wire import Item, Origin
from relay_compat._threads import RLock

FILENAME_HEADER, SESSION_HEADER = "x-nemo-relay-atif-filename", "x-nemo-relay-atif-session-id"
log = logging.getLogger("relay_compat")


def as_item(body: bytes, headers: Mapping[str, str]) -> Item:
    """The name and the session go where a span has its resource and scope, so the queue and the spool keep them."""
    return Item(body, Origin(headers[FILENAME_HEADER].encode(), scope=headers[SESSION_HEADER].encode()))


def headers_of(item: Item) -> dict[str, str]:
    return {FILENAME_HEADER: item.origin.resource.decode(), SESSION_HEADER: item.origin.scope.decode()}


class LocalCopies:
    """Writes to `output_directory` each trajectory that every storage has lost, as Relay does from 0.7."""

    def __init__(self, storages: Sequence[Route]) -> None:
        self._folder = Path(storages[0].destination.sections[-1].output_directory or ".").absolute()
        self._storages = len(storages)
        self._losses: Counter[str] = Counter()
        self._lock = RLock()

    def note_lost(self, items: list[Item]) -> None:
        for item in items:
            name = headers_of(item)[FILENAME_HEADER]
            with self._lock:
                self._losses[name] += 1
                if self._losses[name] < self._storages:
                    continue
                del self._losses[name]
            if not _diversion.shared_folder:
                self._write(self._folder / name, item.data)

    def _write(self, path: Path, body: bytes) -> None:
        shown = mask_hidden(str(path))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(body)
        except OSError as problem:
            log.warning("a trajectory that no storage took can't be kept in %s: %s", shown, problem.strerror)
        else:
            log.warning("a trajectory that no storage took is kept in %s", shown)
