"""Runs a benchmark's child on a real release of Relay, with a scratch home and none of the caller's settings."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from relay_compat._release_cache import ensure


def measured(release: str, module: str, *words: str) -> Any:
    """What `python -m module words` prints, as JSON."""
    path = os.pathsep.join(map(str, (ensure(release), Path(__file__).parent.parent)))
    with tempfile.TemporaryDirectory() as home:
        command, environment = [sys.executable, "-m", module, *words], {"PYTHONPATH": path, "HOME": home}
        done = subprocess.run(command, cwd=home, env=environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)
