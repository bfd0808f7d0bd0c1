"""Keeps a program's child interpreters within verify's reach, which PYTHONPATH and a few variables give it."""

import os
import re
import shutil
import sys
from collections.abc import MutableMapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from relay_compat._diversion import ask
from relay_compat._verify.inside.pinning import RELEASE_VARIABLE, pin

PATH_VARIABLE = "RELAY_COMPAT_VERIFY_PATH"  # the part of PYTHONPATH that is verify's
_KEPT = {
    name: value for name, value in os.environ.items() if name.startswith(("RELAY_COMPAT_VERIFY", "RELAY_COMPAT_ON"))
}
# By audit event: where the command and the environment are among its arguments.
_SPAWNS = {"subprocess.Popen": (1, 3), "os.exec": (1, 2), "os.posix_spawn": (1, 2), "os.system": (0, None)}
_ESCAPES = {
    "runs Python with -I, -E or -S": r"python[\d.]*['\"]?(?: +-[XW] +\S+| +-\w+)*? +-[bBdOPqsuvx]*[IES]",
    "empties the environment": r"\benv +(?:-i|-|--ignore-environment) ",
    "unsets PYTHONPATH": r"(?:\bunset(?: +\w+)*?| -u) +PYTHONPATH\b",
    "replaces PYTHONPATH": r"\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)",
}
_SHELL = r"(?:ba|da|k|z)?sh"
_LAUNCHER = rf"{_SHELL}|env|timeout|nice|nohup"
_MOST_WORDS = 20
_SCRIPT_BYTES = 65536


def watch() -> None:
    """Called as each interpreter starts."""
    pin(_KEPT[RELEASE_VARIABLE])
    sys.addaudithook(_on_event)


def escape(command: Sequence[str]) -> str | None:
    """How a command line, or the script that it names, would start a Python that verify can't reach."""
    text = "\n".join([" ".join(command), *(_launching_part(word) for word in _scripts(command))])
    return next((cause for cause, pattern in _ESCAPES.items() if re.search(pattern, text)), None)


def _scripts(command: Sequence[str]) -> list[str]:
    """The command's own file, and any that a shell or its like may be given to run."""
    words = " ".join(command).split()[:_MOST_WORDS] if re.fullmatch(_LAUNCHER, Path(command[0]).name) else command[:1]
    return [shutil.which(word) or word for word in words]


def _launching_part(path: str) -> str:
    """A shell script without its comments, or another script's first line."""
    text = ""
    if os.path.isfile(path):
        with suppress(OSError), Path(path).open(errors="replace") as file:
            text = file.read(_SCRIPT_BYTES)
    if re.match(rf"#!.*\b{_SHELL}\b", text) or path.endswith(".sh"):
        return re.sub(r"(?m)^\s*#.*", "", text)
    return text.partition("\n")[0] if text.startswith("#!") else ""


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _SPAWNS:
        return
    command_at, environ_at = _SPAWNS[event]
    given = arguments[command_at]
    command = [os.fsdecode(word) for word in (given if isinstance(given, list | tuple) else ["sh", "-c", given])]
    environ = None if environ_at is None else arguments[environ_at]
    cause = escape(command) if command else None
    try:
        _keep_in_reach(os.environ if environ is None else environ)
    except TypeError:
        cause = "is given an environment that can't be added to"
    if cause:
        ask("escape", command=Path(command[0]).name, cause=cause)


def _keep_in_reach(environ: MutableMapping[str, str]) -> None:
    ours = _KEPT[PATH_VARIABLE].split(os.pathsep)
    theirs = environ["PYTHONPATH"].split(os.pathsep) if environ.get("PYTHONPATH") else []
    known = {os.path.realpath(folder) for folder in ours}  # `run` below us names our sitecustomize by another path
    path = os.pathsep.join([*ours, *(folder for folder in theirs if os.path.realpath(folder) not in known)])
    if environ.get("PYTHONPATH") != path:
        environ["PYTHONPATH"] = path
    for name in _KEPT.keys() - environ.keys():
        environ[name] = _KEPT[name]
