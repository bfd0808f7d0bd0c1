"""Replaces several files, all of them or none, however the process ends.

Each new text is written beside its file as a part. Once all are on disk they are renamed to say that they are ready,
and only then moved over the files. So what a SIGKILL leaves tells the next run whether to finish the job or drop it.
"""

import os
import shutil
import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from relay_compat._document.stored import File
from relay_compat._errors import ConfigError
from relay_compat._findings import error

_MARK = ".relay-compat-"
_PART = ".part"


def write_all(changes: Sequence[tuple[File, str]]) -> None:
    with _uninterrupted(), ExitStack() as leftovers, ExitStack() as undo:
        staged = []
        try:
            for file, text in changes:
                target = Path(file.path).resolve()
                ready = _ready_path(target, file.content)
                leftovers.callback(ready.unlink, missing_ok=True)
                staged.append((file, target, ready, _write_part(target, file.encode(text), leftovers)))
            for file, _, ready, part in staged:  # noqa: B007 - a failure names the file
                part.rename(ready)
            for file, target, ready, _ in staged:
                if target.read_bytes() != file.content:
                    raise OSError("it changed while it was being migrated")
                ready.replace(target)
                undo.callback(_restore, target, file.content, leftovers)
        except OSError as problem:
            raise _failure(file.path, "can't be written, so no file is", problem) from None
        undo.pop_all()


def finish_interrupted(paths: Iterable[str]) -> None:
    """Completes or clears away a write that was killed. Planning afresh could go wrong: layers depend on each other."""
    targets = [Path(os.path.realpath(path)) for path in paths if os.path.isfile(path)]
    owners = {target.with_name(_prefix(target)): target for target in targets}
    beside = (found for folder in {target.parent for target in targets} for found in folder.glob(f"{_MARK}*"))
    left = [(owners[start], found) for found in beside if (start := _without_ending(found)) in owners]
    had_begun_replacing = all(found.suffix != _PART for _, found in left)
    with _uninterrupted():
        for target, found in left:
            try:
                is_owners = found.lstat().st_uid == target.stat().st_uid
                if had_begun_replacing and is_owners and found == _ready_path(target, target.read_bytes()):
                    found.replace(target)
                else:
                    found.unlink()
            except OSError as problem:
                raise _failure(str(found), "is left from an interrupted run, and can't be moved", problem) from None


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A request to end takes effect after the block."""
    if os.name != "posix":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _prefix(target: Path) -> str:
    return f"{_MARK}{_digest(os.fsencode(target.name))}"


def _without_ending(left: Path) -> Path:
    """A part's or a ready file's path, cut back to its prefix."""
    return left.with_name(left.name[: len(_prefix(left))])


def _ready_path(target: Path, old_content: bytes) -> Path:
    """Named after the text that it replaces, so that it never overwrites a later edit."""
    return target.with_name(f"{_prefix(target)}-{_digest(old_content)}")


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def _write_part(target: Path, content: bytes, leftovers: ExitStack) -> Path:
    part = target.with_name(_prefix(target) + _PART)
    with open(part, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
        leftovers.callback(part.unlink, missing_ok=True)
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    status = target.stat()
    with suppress(PermissionError, AttributeError):  # only root may give a file away, and Windows has no chown
        os.chown(part, status.st_uid, status.st_gid)
    shutil.copymode(target, part)
    return part


def _restore(target: Path, content: bytes, leftovers: ExitStack) -> None:
    _write_part(target, content, leftovers).replace(target)


def _failure(path: str, effect: str, problem: OSError) -> ConfigError:
    return ConfigError([error("write-failed", f"{effect}: {(problem.strerror or str(problem)).lower()}", path=path)])
