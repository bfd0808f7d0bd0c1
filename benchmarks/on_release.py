"""Runs a benchmark's child on a real release of Relay, with a scratch home and none of the caller's settings."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from relay_compat._release_cache import ensure


def measured(release: str, module: str, *words: str) -> float:
    """The number that `python -m module words` prints."""
    path = os.pathsep.join(map(str, (ensure(release), Path(__file__).parent.parent)))
    with tempfile.TemporaryDirectory() as home:
        command, environment = [sys.executable, "-m", module, *words], {"PYTHONPATH": path, "HOME": home}
        return float(subprocess.run(command, cwd=home, env=environment, stdout=subprocess.PIPE, check=True).stdout)
