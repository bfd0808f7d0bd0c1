"""Shows each caller its own line's version of Relay, in the libraries that read installed packages' metadata."""

import re
from functools import wraps
from types import ModuleType
from typing import Any

from relay_compat._releases import DISTRIBUTION
from relay_compat._runtime.relay_import import after_import
from relay_compat._written_for.callers import release_of_caller

_METADATA_FOLDER = re.compile(r"nemo_relay(-[^/]*)?\.(dist|egg)-info/?$", re.I)
_VERSION_HEADER = re.compile(r"^Version: .*", re.M)


def adapt() -> None:
    """Adapts the libraries that are loaded, and each of the others when it is imported."""
    after_import("importlib.metadata", _adapt_importlib_metadata)
    after_import("importlib_metadata", _adapt_importlib_metadata)
    after_import("pkg_resources", _adapt_pkg_resources)


def _adapt_importlib_metadata(library: ModuleType) -> None:
    """`version`, `metadata`, `distribution` and `distributions` all rest on this one method."""
    read_text = library.PathDistribution.read_text

    @wraps(read_text)
    def read_text_for_caller(distribution: Any, filename: Any) -> Any:
        text = read_text(distribution, filename)
        is_relays = filename in ("METADATA", "PKG-INFO") and _METADATA_FOLDER.search(str(distribution._path))
        if text and is_relays and (release := release_of_caller()):
            return _VERSION_HEADER.sub(f"Version: {release}", text, count=1)
        return text

    library.PathDistribution.read_text = read_text_for_caller


def _adapt_pkg_resources(library: ModuleType) -> None:
    version, parsed_version = library.Distribution.version, library.Distribution.parsed_version

    def version_for_caller(distribution: Any) -> Any:
        release = release_of_caller() if distribution.key == DISTRIBUTION else None
        return release.version if release else version.fget(distribution)

    def parsed_version_for_caller(distribution: Any) -> Any:
        release = release_of_caller() if distribution.key == DISTRIBUTION else None
        return library.parse_version(release.version) if release else parsed_version.fget(distribution)

    library.Distribution.version = property(version_for_caller)
    library.Distribution.parsed_version = property(parsed_version_for_caller)
