"""What `run` asks of a program's interpreter, and of every interpreter below it."""

import json
import logging
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from relay_compat._errors import DetectionError, RelayCompatError
from relay_compat._runtime.owner import OWNER
from relay_compat._written_for.declaring import written_for, written_for_installed
from relay_compat._written_for.startup import hook

_STARTUP_FOLDER = str(Path(__file__).with_name("startup"))  # holds the sitecustomize that installs the hook


class Launch(NamedTuple):
    """The options of `run`, with absolute paths. They are JSON, to pass to other interpreters."""

    config: str | None
    line: str | None
    packages: dict[str, str]
    keywords: dict[str, Any]  # of `activate`
    folder: str  # where the program was started, and so where the document's relative paths start from

    @property
    def is_adapted(self) -> bool:
        return bool(self.line or self.packages)

    def begin(self, *, is_first: bool) -> None:
        """Applies them to this interpreter. With lines and no document, starting Relay is left to the program."""
        OWNER.impose(**self.keywords)
        if self.is_adapted:
            written_for(self.line, packages=self.packages)
        if self.config or not self.is_adapted:
            OWNER.serve(self.config, Path(self.folder), is_first=is_first)
            written_for_installed()  # or a start of the program's own would replace that one, or be refused

    def environment(self, environ: Mapping[str, str], *, first: int) -> dict[str, str]:
        """An environment in which each interpreter applies them. `first` is the id of the program's first process."""
        return with_hook(environ) | {hook.LAUNCH_VARIABLE: json.dumps({"first": first, **self._asdict()})}

    def begin_on_import(self, first: int) -> None:
        """Applies them while Relay is being imported. A refusal ends the program, which may guard its import."""
        try:
            self.begin(is_first=os.getpid() == first)
        except DetectionError as problem:
            logging.getLogger("relay_compat").warning("%s; this process meets its Relay as it is", problem)
        except RelayCompatError as problem:
            print(f"relay-compat run: {problem}", file=sys.stderr)
            raise SystemExit(1) from None


def begin_from_json(text: str) -> None:
    """Applies the options that `Launch.environment` has passed down. The start-up hook calls this."""
    options = json.loads(text)
    first = options.pop("first")
    Launch(**options).begin_on_import(first)


def with_hook(environ: Mapping[str, str]) -> dict[str, str]:
    """An environment whose interpreters run the start-up hook, whether or not they have relay-compat."""
    return first_on_path(environ, _STARTUP_FOLDER)


def on_release(environ: Mapping[str, str], folder: Path) -> dict[str, str]:
    """An environment whose interpreters import Relay from a folder. PYTHONPATH serves those that miss the hook."""
    return first_on_path(environ, str(folder)) | {hook.RELEASE_VARIABLE: str(folder)}


def first_on_path(environ: Mapping[str, str], folder: str) -> dict[str, str]:
    """An environment whose PYTHONPATH starts with a folder."""
    path = environ["PYTHONPATH"].split(os.pathsep) if environ.get("PYTHONPATH") else []
    return {**environ, "PYTHONPATH": os.pathsep.join([folder, *(other for other in path if other != folder)])}
