"""Asks a real release to validate a document: the installed one, or one in `verify`'s cache. It installs nothing.

Run as a module, it is the child that answers: one JSON document a line in, one answer a line out.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from relay_compat import _registry
from relay_compat._document.envelope import Document
from relay_compat._release_cache import cached
from relay_compat._releases import Release

Diagnostic = dict[str, Any]

_ANSWER_SECONDS = 60
_asking = threading.Lock()
# By our process and the release's folder. A child is kept, since `scan` may ask about thousands of documents.
_children: dict[tuple[int, Path | None], "subprocess.Popen[bytes]"] = {}


def ask(release: Release, document: Document, *, is_host: bool) -> list[Diagnostic] | None:
    """None if the release isn't at hand. Only the host's own Relay knows the kinds that the application registers."""
    if _registry.is_installed(release):
        return _validate(document) if is_host else _ask_child(None, document)
    folder = cached(release.version)
    return _ask_child(folder, document) if folder else None


def _validate(document: Document) -> list[Diagnostic]:
    try:
        return [*_registry.bound("lifecycle").Session.validate(document)]
    except (RuntimeError, TypeError, ValueError) as problem:
        return [{"level": "error", "code": "plugin.invalid_config", "message": str(problem)}]


def _ask_child(folder: Path | None, document: Document) -> list[Diagnostic] | None:
    key = (os.getpid(), folder)
    with _asking:
        try:
            if key not in _children:
                _children[key] = _start(folder)
            child = _children[key]
            assert child.stdin and child.stdout
            child.stdin.write(json.dumps(document, default=str).encode() + b"\n")
            child.stdin.flush()
            answer: list[Diagnostic] = json.loads(child.stdout.readline())
        except (OSError, ValueError):  # it can't run here, or has died
            _children.pop(key, None)
            return None
    return answer


def _start(folder: Path | None) -> "subprocess.Popen[bytes]":
    path = [str(Path(entry).absolute()) for entry in (folder, *sys.path) if entry]
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(path)},
    )
    atexit.register(_stop, child, os.getpid())
    return child


def _stop(child: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError), child:
            child.kill()


def _answer() -> None:
    import faulthandler

    for line in sys.stdin.buffer:
        faulthandler.dump_traceback_later(_ANSWER_SECONDS, exit=True)
        print(json.dumps(_validate(json.loads(line))), flush=True)
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _answer()
