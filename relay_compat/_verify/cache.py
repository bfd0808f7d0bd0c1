"""Real Relay releases, installed side by side in the user's cache for child processes to import."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from relay_compat._errors import RelayCompatError
from relay_compat._releases import DISTRIBUTION

_INSTALL_SECONDS = 600


def ensure(version: str, progress: Callable[[str], object] = lambda _: None) -> Path:
    """The folder to put on a child's path for that release."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    folder = cache / "relay-compat" / sysconfig.get_platform() / version
    if (folder / "nemo_relay").is_dir():
        return folder
    progress(f"installing Relay {version} into {folder}")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            _install(version, Path(staging, "release"))
            if not (folder / "nemo_relay").is_dir():  # another process may have been quicker
                shutil.rmtree(folder, ignore_errors=True)
                Path(staging, "release").rename(folder)
    except (OSError, subprocess.TimeoutExpired) as problem:
        if not (folder / "nemo_relay").is_dir():
            raise RelayCompatError(f"Relay {version} could not be installed: {problem}") from None
    return folder


def _install(version: str, target: Path) -> None:
    if find_spec("pip"):
        installer = [sys.executable, "-P", "-m", "pip", "install"]
    elif uv := shutil.which("uv"):
        installer = [uv, "pip", "install", "--python", sys.executable]
    else:
        raise RelayCompatError(f"installing Relay {version} needs pip or uv; run: {sys.executable} -m ensurepip")
    options = ["--quiet", "--no-deps", "--only-binary", ":all:", "--target", str(target)]
    command = [*installer, *options, f"{DISTRIBUTION}=={version}"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_INSTALL_SECONDS)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise RelayCompatError(f"Relay {version} could not be installed: {cause}")
