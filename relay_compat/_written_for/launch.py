"""What `run` asks of a program's interpreter, and of every interpreter below it."""

import json
import logging
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from relay_compat._errors import DetectionError, RelayCompatError
from relay_compat._runtime.owner import OWNER
from relay_compat._written_for.declaring import written_for

# Has a function of ours called in every interpreter that a program starts, just after that one imports Relay.


_CALLS_VARIABLE = "RELAY_COMPAT_ON_IMPORT"
_STARTUP_FOLDER = str(Path(__file__).with_name("startup"))  # holds only the sitecustomize that reads the variable


def call_variables(environ: Mapping[str, str], function: str, **keywords: Any) -> dict[str, str]:
    """What to add to `environ`. `function` is "module:name", and the keywords are JSON. Calls keep their order."""
    calls = json.loads(environ.get(_CALLS_VARIABLE) or "{}") | {function: keywords}
    path = environ["PYTHONPATH"].split(os.pathsep) if environ.get("PYTHONPATH") else []
    others = [folder for folder in path if folder != _STARTUP_FOLDER]
    return {_CALLS_VARIABLE: json.dumps(calls), "PYTHONPATH": os.pathsep.join([_STARTUP_FOLDER, *others])}


def variables(environ: Mapping[str, str], *, config: str | None = None, **request: Any) -> dict[str, str]:
    """What to add to `environ`, so that each interpreter calls `begin` when it imports Relay."""
    path = config and str(Path(config).absolute())
    request |= {"config": path, "folder": str(Path.cwd()), "first": os.getpid()}
    return call_variables(environ, f"{__name__}:begin_in_child", **request)


def begin(
    *,
    config: str | None,
    line: str | None = None,
    packages: dict[str, str] | None = None,
    is_first: bool,
    folder: str = ".",
    **keywords: Any,
) -> None:
    """With lines and no document, starting is left to the program. `folder` is where `run` was started."""
    OWNER.choose(**keywords)
    if line or packages:
        written_for(line, packages=packages)
    if config or not (line or packages):
        OWNER.serve(config, Path(folder).absolute(), is_first=is_first)


def begin_in_child(*, first: int, **request: Any) -> None:
    """`first` is the id of `run`'s process, which a command takes over. An `import` might swallow an error."""
    try:
        begin(is_first=os.getpid() == first, **request)
    except DetectionError as problem:
        logging.getLogger("relay_compat").warning("%s; this process meets its Relay as it is", problem)
    except RelayCompatError as problem:
        print(f"relay-compat run: {problem}", file=sys.stderr)
        raise SystemExit(1) from None
