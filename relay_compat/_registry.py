"""The only way from the core to an adapter. A process binds the lifecycle of one: the installed release's."""

from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from relay_compat import _installed
from relay_compat._errors import DetectionError, RelayCompatError
from relay_compat._releases import DISTRIBUTION, SUPPORTED, Line, Release, resolve


def pure(line: Line, part: str) -> Any:
    """A module of a line's adapter that needs no Relay, such as "dialect"."""
    return _module(line.adapter, part)


def bound(part: str) -> Any:
    """A module of the installed release's adapter that drives Relay, such as "lifecycle"."""
    return _module(installed().line.adapter, part)


@cache
def installed() -> Release:
    """The release that `import nemo_relay` gives."""
    package = _installed.package_folder(DISTRIBUTION)
    if package is None:
        raise DetectionError(f"{DISTRIBUTION} is not installed in this interpreter; install a release of {SUPPORTED}")
    versions = [found.version for found in _installed.in_interpreter(DISTRIBUTION)]
    if len(versions) != 1:
        cause = f"has the metadata of {' and '.join(versions)}" if versions else "has no metadata"
        raise DetectionError(f"the nemo_relay at {package} {cause}; install {DISTRIBUTION} afresh")
    return resolve(versions[0])


def is_installed(release: Release) -> bool:
    try:
        return installed().version == release.version
    except DetectionError:
        return False


def bind(adapter: str | None) -> Any:
    """Gives an adapter's module `nemo_relay`, provided that its adapter is the installed release's."""
    release = installed()
    if adapter != release.line.adapter:
        raise RelayCompatError(f"{adapter} can't drive Relay {release}: this process is for {release.line.adapter}")
    return import_module("nemo_relay")


@cache
def _module(adapter: str, part: str) -> ModuleType:
    package = import_module(adapter)
    if getattr(package, "PART_OF", None) != "relay-compat":
        place = next(iter(getattr(package, "__path__", ())), None) or package.__file__
        raise RelayCompatError(f"{place} hides relay-compat's own package {adapter}; rename it")
    return import_module(f"{adapter}.{part}")
