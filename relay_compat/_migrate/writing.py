"""Replaces several files, all of them or none."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from relay_compat._errors import ConfigError
from relay_compat._findings import error
from relay_compat._migrate.documents import Document


def write_all(changes: Sequence[tuple[Document, str]]) -> None:
    """Every new text is on disk, beside its file, before the first file is replaced."""
    with ExitStack() as leftovers, ExitStack() as undo:
        staged = []
        try:
            for document, text in changes:
                target = Path(document.path).resolve()
                staged.append((document, target, _stage(target, document.encode(text), leftovers)))
            for document, target, temporary in staged:
                if target.read_bytes() != document.content:
                    raise OSError("it changed while it was being migrated")
                temporary.replace(target)
                undo.callback(_restore, target, document.content, leftovers)
        except OSError as problem:
            message = f"can't be written, so no file is: {(problem.strerror or str(problem)).lower()}"
            raise ConfigError([error("write-failed", message, path=document.path)]) from None
        undo.pop_all()


def _stage(target: Path, content: bytes, leftovers: ExitStack) -> Path:
    descriptor, name = tempfile.mkstemp(prefix=".relay-compat-", dir=target.parent)
    leftovers.callback(Path(name).unlink, missing_ok=True)
    with os.fdopen(descriptor, "wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(descriptor)
    status = target.stat()
    with suppress(PermissionError, AttributeError):  # only root may give a file away, and Windows has no chown
        os.chown(name, status.st_uid, status.st_gid)
    shutil.copymode(target, name)
    return Path(name)


def _restore(target: Path, content: bytes, leftovers: ExitStack) -> None:
    _stage(target, content, leftovers).replace(target)
