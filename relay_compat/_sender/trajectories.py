"""ATIF trajectories on their way to remote storage, and the local copy of one that no storage takes."""

# ruff: noqa: PTH103, PTH105, PTH108, PTH112, PTH118, PTH120 - pathlib took a third of the time of writing one
import json
import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relay_compat import _diversion
from relay_compat._document.destinations import Destination
from relay_compat._document.models import Atif
from relay_compat._plan.routing import Route
from relay_compat._secrets import mask_hidden
from relay_compat._sender.wire import Item, Origin
from relay_compat._spans.values import with_subagents
from relay_compat._threads import RLock, importing

if TYPE_CHECKING:
    from relay_compat._spans.atif import Mender

FILENAME_HEADER, SESSION_HEADER = "x-nemo-relay-atif-filename", "x-nemo-relay-atif-session-id"
_METADATA_PLACEHOLDER = re.compile(r"\{metadata\.([^:}]+)(?::-([^}]*))?\}")
_UNSAFE_IN_A_NAME = re.compile(r"(?:\.{2,}|^\.$|[^\w.~-])+", re.A)
log = logging.getLogger("relay_compat")


class Mending:
    """Mends one route's trajectories, if they need it. `note_failure` counts those that stay as they are."""

    def __init__(self, route: Route, note_failure: Callable[[str, int], None]) -> None:
        self._shaping, self._note_failure = route.shaping, note_failure
        self._mender: Mender | None = None  # not a `cached_property`, whose lock a forked child could inherit held

    def mend(self, trajectory: bytes, indent: int | None = None) -> bytes:
        """Never raises, since that would cost the later trajectories too."""
        if not self._shaping:
            return trajectory
        try:
            if self._mender is None:
                with importing:
                    from relay_compat._spans.atif import Mender

                    self._mender = Mender(self._shaping)
            return self._mender.mend(trajectory, indent)
        except Exception as problem:  # its text may quote the trajectory
            self._note_failure(f"it could not be processed: {type(problem).__name__}", 1)
            return trajectory


def as_item(body: bytes, headers: Mapping[str, str], destination: Destination) -> Item:
    """The name and the session go where a span has its resource and scope, so the queue and the spool keep them."""
    name, session, table = headers[FILENAME_HEADER], headers[SESSION_HEADER], destination.table
    if own := table if isinstance(table, Atif) else table._section:
        trajectory = json.loads(body)
        if own.filename_template != destination.sections[-1].filename_template:
            name = _name_by(own.filename_template, session, trajectory)
        _fit(trajectory, own)
        body = json.dumps(trajectory, indent=2 if own is table else None, ensure_ascii=False).encode()
    return Item(body, Origin(name.encode(), scope=session.encode()))


def _name_by(template: str, session: str, trajectory: dict[str, Any]) -> str:
    """Fills in a `filename_template` as Relay does, with the metadata of the agent's scope."""

    def value_of(placeholder: re.Match[str]) -> str:
        value: Any = trajectory["extra"]["observed_events"][0]
        for key in ("metadata", *placeholder[1].split(".")):
            value = value.get(key) if isinstance(value, dict) else None
        safe = _UNSAFE_IN_A_NAME.sub("-", value) if isinstance(value, str) else ""
        return safe or placeholder[2] or "unknown"

    return _METADATA_PLACEHOLDER.sub(value_of, template.replace("{session_id}", session))


def _fit(trajectory: dict[str, Any], section: Atif) -> None:
    """Makes a trajectory what Relay would have written for another section."""
    agent = {
        "name": section.agent_name,
        "version": section.agent_version or trajectory["agent"]["version"],
        "model_name": section.model_name,
        "tool_definitions": section.tool_definitions,
        "extra": section.extra,
    }
    for part in with_subagents(trajectory):
        part["agent"] = {key: value for key, value in agent.items() if value is not None}
    if not section.include_observed_events:
        trajectory["extra"].pop("observed_events", None)
    if not section.include_llm_requests:
        remove_llm_requests(trajectory)


def remove_llm_requests(trajectory: dict[str, Any]) -> None:
    """Does what `include_llm_requests = false` asks."""
    for part in with_subagents(trajectory):
        for step in part["steps"]:
            (step.get("extra") or {}).pop("llm_request", None)


def write_whole(path: str, content: bytes, mode: int) -> None:
    """Writes a file under a temporary name first, so that a reader never sees half of it."""
    folder = os.path.dirname(path)
    draft = os.path.join(folder, f".{os.urandom(8).hex()}.tmp")
    if not os.path.isdir(folder):
        os.makedirs(folder, 0o777 if mode & 0o077 else 0o700, exist_ok=True)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
        os.replace(draft, path)
    except OSError:
        with suppress(OSError):
            os.unlink(draft)
        raise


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
            write_whole(str(path), body, 0o600)
        except OSError as problem:
            log.warning("a trajectory that no storage took can't be kept in %s: %s", shown, problem.strerror)
        else:
            log.warning("a trajectory that no storage took is kept in %s", shown)
