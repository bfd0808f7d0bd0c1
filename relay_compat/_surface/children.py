"""Has a function of ours called in every interpreter that a program starts, just after that one imports Relay."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_CALLS_VARIABLE = "RELAY_COMPAT_ON_IMPORT"
_STARTUP_FOLDER = str(Path(__file__).with_name("startup"))  # holds only the sitecustomize that reads the variable


def variables(environ: Mapping[str, str], function: str, **keywords: Any) -> dict[str, str]:
    """What to add to `environ`. `function` is "module:name", and the keywords are JSON. Calls keep their order."""
    calls = json.loads(environ.get(_CALLS_VARIABLE) or "{}") | {function: keywords}
    path = environ["PYTHONPATH"].split(os.pathsep) if environ.get("PYTHONPATH") else []
    others = [folder for folder in path if folder != _STARTUP_FOLDER]
    return {_CALLS_VARIABLE: json.dumps(calls), "PYTHONPATH": os.pathsep.join([_STARTUP_FOLDER, *others])}
