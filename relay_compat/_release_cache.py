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


def cached(version: str) -> Path | None:
    """The folder to put on a child's path for that release, if it is there already."""
    folder = _folder(version)
    return folder if os.path.isdir(folder / "nemo_relay") else None  # noqa: PTH112 - never raises


def ensure(version: str, progress: Callable[[str], object] = lambda _: None) -> Path:
    """The same, installing the release if need be."""
    folder = _folder(version)
    if cached(version):
        return folder
    progress(f"installing Relay {version} into {folder}")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            _install(version, Path(staging, "release"))
            if not cached(version):  # another process may have been quicker
                shutil.rmtree(folder, ignore_errors=True)
                Path(staging, "release").rename(folder)
    except (OSError, subprocess.TimeoutExpired) as problem:
        if not cached(version):
            raise RelayCompatError(f"Relay {version} could not be installed: {problem}") from None
    return folder


def _folder(version: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    return cache / "relay-compat" / sysconfig.get_platform() / version


def _install(version: str, target: Path) -> None:
    if find_spec("pip"):
        installer = [sys.executable, "-P", "-m", "pip", "install"]
    elif uv := shutil.which("uv"):
        installer = [uv, "pip", "install", "--python", sys.executable]
    else:
        raise RelayCompatError(f"installing Relay {version} needs pip or uv; run: {sys.executable} -m ensurepip")
    options = ["--quiet", "--no-deps", "--only-binary", ":all:", "--target", str(target)]
    command = [*installer, *options, f"{DISTRIBUTION}=={version}"]
    # The installer is no part of the program that RELAY_COMPAT_RUN is for.
    environ = {name: value for name, value in os.environ.items() if not name.startswith("RELAY_COMPAT_")}
    done = subprocess.run(
        command, env=environ, capture_output=True, text=True, errors="replace", timeout=_INSTALL_SECONDS
    )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise RelayCompatError(f"Relay {version} could not be installed: {cause}")
