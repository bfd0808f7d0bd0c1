"""Runs a benchmark's child on a real release of Relay, with a scratch home and none of the caller's settings."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE
from typing import Any

from relay_compat._release_cache import ensure


@contextmanager
def started(release: str, module: str, *words: str) -> Iterator[Any]:
    """Runs `python -m module words`, with pipes for its input and output. Raises if it fails."""
    path = os.pathsep.join(map(str, (ensure(release), Path(__file__).parent.parent)))
    with tempfile.TemporaryDirectory() as home:
        command, environment = [sys.executable, "-m", module, *words], {"PYTHONPATH": path, "HOME": home}
        with subprocess.Popen(command, cwd=home, env=environment, stdin=PIPE, stdout=PIPE, text=True) as child:
            yield child
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)


def measured(release: str, module: str, *words: str) -> Any:
    """What `python -m module words` prints, as JSON."""
    with started(release, module, *words) as child:
        printed, _ = child.communicate()
    return json.loads(printed)
