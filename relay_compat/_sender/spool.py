"""Keeps on disk what a destination couldn't take, for this process or a later one.

    ROOT/v1/ADDRESS-RANDOM/TIME-RANDOM-COUNT.batch

ADDRESS is a digest of a destination and its credentials. A process holds one folder for each destination by `flock`,
and takes over the files of folders that nobody holds. docs/spool.md describes the files, which later releases must
still read.
"""

import json
import logging
import os
import re
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from weakref import WeakSet

from relay_compat import _diversion
from relay_compat._deadline import Deadline
from relay_compat._document import envelope
from relay_compat._document.destinations import Destination
from relay_compat._document.models import Remote
from relay_compat._findings import warning
from relay_compat._plan.preparing import Prepared
from relay_compat._plan.routing import Route
from relay_compat._secrets import mask_value
from relay_compat._sender import wire
from relay_compat._threads import RLock

MOST_BYTES = 256 * 2**20
LONGEST_AGE_SECONDS = 48 * 3600
EXPIRED, DAMAGED = "older than the spool's 48 hours", "a file in the spool was damaged or gone"

_VERSION = "v1"
_FOLDER_NAME = re.compile(r"[0-9a-f]{32}-[0-9a-f]+")
_FILE_NAME = re.compile(r"\d+-[0-9a-f]+-(?P<count>\d+)\.(?:batch|part)")
_LONGEST_LABEL = 2**20
_BLOCK_BYTES = 4096  # the least room that a file takes
log = logging.getLogger("relay_compat")


class Label(NamedTuple):
    """What a batch is for, and under which settings for content and redaction it was made."""

    kind: str
    target: str
    withheld: list[str]  # the settings that kept something out
    allowed: list[str]  # and those that let something in

    def may_go_to(self, destination: "Label") -> bool:
        """Whether the destination's settings are no stricter."""
        return set(destination.withheld) <= set(self.withheld) and set(self.allowed) <= set(destination.allowed)


class Entry(NamedTuple):
    """One file of the spool."""

    path: Path
    count: int  # type: ignore[assignment]
    size: int
    written_at: float

    @property
    def has_expired(self) -> bool:
        return time.time() - self.written_at > LONGEST_AGE_SECONDS


class Spool:
    """One destination's part of the spool. Any thread may use it, and nothing is created before the first `put`."""

    def __init__(self, root: Path, address: str, label: Label, lose: Callable[[str, int], None]) -> None:
        self._root, self._address, self._label, self._lose = root, address, label, lose
        self.problem: str | None = None  # why the spool last couldn't be used
        self._lock = RLock()
        self._held: _HeldFolder | None = None
        self._is_closed = False
        self._used_bytes, self._next_count = 0, Deadline(0)
        _open_spools.add(self)

    def put(self, items: Sequence[wire.Item]) -> Entry | None:
        """Writes one batch. Returns None if there is no room, or the folder can't be used."""
        content = _encode(self._label, items)
        with self._lock:
            try:
                folder = self._own_folder()
                self._reserve(len(content))
                return _write(folder, content, len(items))
            except OSError as problem:
                self._warn(problem)
                return None

    def read(self, entry: Entry) -> list[wire.Item] | None:
        """Returns a batch's items, or None if they are lost. Raises OSError for what may pass, such as EMFILE."""
        try:
            return None if entry.has_expired else _decode(entry.path.read_bytes())
        except (FileNotFoundError, PermissionError, ValueError):
            return None

    def remove(self, entry: Entry) -> None:
        with self._lock, suppress(OSError):
            entry.path.unlink()
            self._used_bytes -= entry.size

    def adopt(self) -> list[Entry]:
        """Takes over what ended processes left for this destination, oldest first, and deletes what has expired."""
        adopted: list[Entry] = []
        if not os.path.isdir(self._root / _VERSION):  # noqa: PTH112 - Path raises for a home that is closed to us
            return adopted
        with self._lock:
            if self._is_closed:  # nobody would send them, or let go of them
                return adopted
            try:
                for folder in folders_of(self._root):
                    if _address_in(folder) == self._address:
                        adopted.extend(self._adopt_from(folder))
                    elif not any(_address_in(folder) == spool._address for spool in [*_open_spools]):
                        _sweep(folder)
            except OSError as problem:
                self._warn(problem)
        return sorted(adopted, key=lambda entry: entry.path.name)

    def close(self) -> None:
        """Leaves what is still there to other processes."""
        with self._lock:
            if self._held:
                self._held.release()
            self._held, self._is_closed = None, True
        _open_spools.discard(self)

    def _own_folder(self) -> Path:
        if self._held and not self._held.path.is_dir():  # as after `relay-compat spool --clear`
            self._held.release()
            self._held = None
        if not self._held:
            self._held = _HeldFolder.create(self._root, self._address)
        return self._held.path

    def _reserve(self, size: int) -> None:
        """Counts a new file against the cap. Other processes write too, so the files are counted again now and then."""
        if self._next_count.has_passed():
            began = time.monotonic()
            self._used_bytes = sum(_room(entry.size) for entry in entries_of(self._root))
            self._next_count = Deadline(10 * (time.monotonic() - began))  # however many there are, a tenth of the time
        if self._used_bytes + _room(size) > MOST_BYTES:
            raise OSError(f"it is full at {MOST_BYTES // 2**20} MiB")
        self._used_bytes += _room(size)

    def _adopt_from(self, folder: Path) -> Iterator[Entry]:
        if not (theirs := _HeldFolder.take(folder)):
            return
        try:
            if not os.access(folder, os.W_OK):  # what can't be deleted would be sent by every process
                raise PermissionError("its folder is read-only")
            for entry in filter(self._is_to_be_sent, _entries_in(folder)):
                self._held = self._held or theirs  # a full disk has no room for a new folder
                yield entry._replace(path=entry.path.rename(self._own_folder() / entry.path.name))
        finally:
            if theirs is not self._held:
                theirs.release()

    def _is_to_be_sent(self, entry: Entry) -> bool:
        """Deletes and counts what nobody can send. A batch for looser settings stays, for a process that has them."""
        label = label_of(entry)
        if label and not entry.has_expired:
            return label.may_go_to(self._label)
        self.remove(entry)
        self._lose(EXPIRED if entry.has_expired else DAMAGED, entry.count)
        return False

    def _warn(self, problem: OSError) -> None:
        """Warns once for all the destinations that share the folder."""
        is_first = not any(spool.problem for spool in [self, *_open_spools] if spool._root == self._root)
        self.problem = f"the spool can't be used: {problem.strerror or problem}"
        if is_first:
            message = f"{self.problem}; what a destination doesn't take waits only in memory"
            hint = "`spool=` names another folder, and false turns the spool off"
            log.warning("%s", warning("spool-unusable", message, path=str(self._root), hint=hint))


_open_spools: WeakSet[Spool] = WeakSet()


def _let_go_in_child() -> None:
    """A forked child shares its parent's locks, and would keep them after the parent's end."""
    for spool in _open_spools:
        if spool._held:
            os.close(spool._held.descriptor)
        spool._held, spool._lock = None, RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go_in_child)


def open_spool(
    setting: bool | str | os.PathLike[str],
    route: Route,
    prepared: Prepared,
    *,
    strips_credentials: bool,
    lose: Callable[[str, int], None],
) -> Spool | None:
    """Returns the spool for a route, if it is to have one. `lose` is told why items are dropped, and how many."""
    is_remote = isinstance(route.destination.table, Remote)
    if setting is False or not is_remote or _diversion.shared_folder or os.name != "posix":
        return None
    root = default_root() if setting is True else Path(setting).expanduser().absolute()
    if root is None:
        return None
    return Spool(root, _address_of(route.destination), _label_of_route(route, prepared, strips_credentials), lose)


def default_root() -> Path | None:
    """Returns the user's own spool, or None for a user with no home."""
    places = (os.environ.get("XDG_STATE_HOME", ""), os.path.expanduser("~/.local/state"))  # noqa: PTH111 - can't raise
    return next((Path(place, "relay-compat") for place in places if Path(place).is_absolute()), None)


def _address_of(destination: Destination) -> str:
    """Returns a digest of where data goes, and as whom. A file counts by its path, since its token may rotate."""
    table = destination.table
    values = table.headers | {name: os.environ.get(variable, "") for name, variable in table.header_env.items()}
    files = dict(table.header_file)
    if (tls := getattr(table, "tls", None)) and tls.client_certificate:
        files["tls client"] = tls.client_certificate
    headers = {name.lower(): value for name, value in values.items()}
    paths = {name.lower(): str(Path(path).absolute()) for name, path in files.items()}
    return _digest([destination.identity, headers, paths])


def _label_of_route(route: Route, prepared: Prepared, strips_credentials: bool) -> Label:
    table = route.destination.table
    section = getattr(table, "_section", None) or route.destination.sections[-1]  # ATIF storage may have its own
    withheld = [f"mark {name}" for name in getattr(table, "mark_exclude_names", ())]
    withheld += [f"redaction {_digest(rule)}" for rule in _redaction_rules(prepared)]
    withheld += [key for key in ("include_observed_events", "include_llm_requests") if not getattr(section, key, True)]
    if route.shaping:
        withheld += [f"content {kind.name}" for kind in route.shaping.hidden]
    if strips_credentials:
        withheld.append("credential headers")
    allowed = [f"metadata {prefix}" for prefix in getattr(table, "promote_metadata_prefixes", ())]
    allowed += [f"resource {prefix}" for prefix in getattr(table, "promote_resource_metadata_prefixes", ())]
    if route.shaping:
        allowed += [f"metadata {prefix}" for prefix in route.shaping.promotions.to_span]
        allowed += [f"resource {prefix}" for prefix in route.shaping.promotions.to_resource]
    if prepared.config.enable_full_payloads:
        allowed.append("full payloads")
    return Label(route.destination.kind, mask_value(route.destination.target), withheld, allowed)


def _redaction_rules(prepared: Prepared) -> Iterator[object]:
    """Yields each profile with its policy's other settings. A profile that has changed may be stricter."""
    for part in prepared.components:
        if part["kind"] == envelope.REDACTION and envelope.is_on(part):
            settings = dict(part.get("config", {}))
            profiles = settings.pop("profiles", None) or [{}]
            yield from ([settings, profile] for profile in profiles if profile.get("enabled", True))


def _digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


class _HeldFolder(NamedTuple):
    """A folder that is ours until it is released, or this process ends."""

    path: Path
    descriptor: int

    @classmethod
    def take(cls, path: Path) -> "_HeldFolder | None":
        """Returns None for a folder that is held already, or has just gone."""
        import fcntl

        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except FileNotFoundError:
            return None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.stat()
        except (BlockingIOError, FileNotFoundError):
            os.close(descriptor)
            return None
        except OSError:
            os.close(descriptor)
            raise
        return cls(path, descriptor)

    @classmethod
    def create(cls, root: Path, address: str) -> "_HeldFolder":
        for folder in (*reversed(root.parents), root):
            if not folder.is_dir():
                folder.mkdir(0o700, exist_ok=True)
        _check_owner(root)
        (root / _VERSION).mkdir(0o700, exist_ok=True)
        _check_privacy(root)
        while True:  # another process may sweep a new folder away before it is held
            path = root / _VERSION / f"{address}-{os.urandom(6).hex()}"
            path.mkdir(0o700)
            try:
                if held := cls.take(path):
                    return held
            except OSError:  # as on a file system without locks
                path.rmdir()
                raise

    def release(self) -> None:
        import fcntl

        with suppress(OSError):
            self.path.rmdir()  # if it is empty
        fcntl.flock(self.descriptor, fcntl.LOCK_UN)  # a child that was forked just now may have the descriptor too
        os.close(self.descriptor)


def _check_owner(root: Path) -> None:
    about = root.stat()
    if about.st_uid != os.geteuid():
        raise PermissionError("its folder belongs to another user")
    if about.st_mode & 0o002:
        raise PermissionError("every user can write to its folder")


def _check_privacy(root: Path) -> None:
    """Raises unless the spool is this user's alone. Only the folder inside the root is ours to change."""
    _check_owner(root)
    folder = root / _VERSION
    about = folder.lstat()
    if about.st_uid != os.geteuid() or folder.is_symlink():
        raise PermissionError(f"its folder {_VERSION} is a link, or belongs to another user")
    if about.st_mode & 0o077:
        folder.chmod(0o700)


def folders_of(root: Path) -> list[Path]:
    """Lists the folders of all processes. Raises OSError for a spool that isn't private, or can't be read."""
    _check_privacy(root)
    with os.scandir(root / _VERSION) as found:
        folders = [each for each in found if _FOLDER_NAME.fullmatch(each.name) and each.is_dir(follow_symlinks=False)]
    return [Path(each) for each in folders]


def entries_of(root: Path) -> list[Entry]:
    """Lists the files of all processes."""
    try:
        return [entry for folder in folders_of(root) for entry in _entries_in(folder)]
    except FileNotFoundError:
        return []


def clear(root: Path) -> None:
    """Deletes every batch. A running process counts its own as lost."""
    for entry in entries_of(root):
        entry.path.unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        for folder in folders_of(root):
            _sweep(folder)


def _address_in(folder: Path) -> str:
    return folder.name.partition("-")[0]


def _entries_in(folder: Path) -> list[Entry]:
    entries = []
    with suppress(FileNotFoundError), os.scandir(folder) as found:
        for file in found:
            if (name := _FILE_NAME.fullmatch(file.name)) and file.is_file(follow_symlinks=False):
                with suppress(FileNotFoundError):  # its process has sent it meanwhile
                    about = file.stat()
                    if about.st_uid == os.geteuid():
                        entries.append(Entry(Path(file), int(name["count"]), about.st_size, about.st_mtime))
    return entries


def _sweep(folder: Path) -> None:
    """Deletes what has expired in another destination's folder, and the folder once it is empty."""
    entries, dropped = _entries_in(folder), Counter[str]()
    expired = [entry for entry in entries if entry.has_expired]
    for entry in expired:
        label = label_of(entry)
        dropped[f"{label.kind} at {label.target}" if label else "an unknown destination"] += entry.count
        entry.path.unlink(missing_ok=True)
    for name, count in dropped.items():
        log.warning("%s", warning("spool-expired", f"{count} dropped ({EXPIRED}) for {name}"))
    if expired == entries and (held := _HeldFolder.take(folder)):
        held.release()


def _room(size: int) -> int:
    return max(size, _BLOCK_BYTES)


def _write(folder: Path, content: bytes, count: int) -> Entry:
    path = folder / f"{time.time_ns():020}-{os.urandom(4).hex()}-{count}.batch"
    draft = path.with_suffix(".part")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
        draft.rename(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise
    return Entry(path, count, len(content), time.time())


def _encode(label: Label, items: Sequence[wire.Item]) -> bytes:
    """Returns a line of JSON, the items in the frame of an OTLP request, and the CRC-32 of both."""
    content = json.dumps(label._asdict()).encode() + b"\n" + wire.pack(items)
    return content + zlib.crc32(content).to_bytes(4)


def _decode(content: bytes) -> list[wire.Item]:
    if zlib.crc32(content[:-4]).to_bytes(4) != content[-4:]:
        raise ValueError(DAMAGED)
    return wire.unpack(content[:-4].partition(b"\n")[2])


def label_of(entry: Entry) -> Label | None:
    """Reads a file's first line. Returns None if it is damaged."""
    try:
        with entry.path.open("rb") as file:
            fields = json.loads(file.readline(_LONGEST_LABEL))
        kind, target, withheld, allowed = (fields[key] for key in Label._fields)
        return Label(str(kind), str(target), [*map(str, withheld)], [*map(str, allowed)])
    except (FileNotFoundError, PermissionError, ValueError, KeyError, TypeError):
        return None
