"""The only way from the core to an adapter. A process binds the lifecycle of one: the installed release's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

from relay_compat import _installed
from relay_compat._errors import DetectionError, RelayCompatError
from relay_compat._releases import DISTRIBUTION, SUPPORTED, Line, Release, resolve

if TYPE_CHECKING:
    from relay_compat._changes import Change
    from relay_compat._plan.dialect import Dialect
    from relay_compat._plan.differences import Difference
    from relay_compat._redaction.sanitizers import Sanitizers
    from relay_compat._runtime.calls import Calls
    from relay_compat._runtime.manual_exporters import Manual
    from relay_compat._runtime.session import Session
    from relay_compat._spans.edits import Edit
    from relay_compat._spans.processing import MarkProjection
    from relay_compat._spans.scopes import Sink
    from relay_compat._written_for.steps import Steps


class Adapter(ABC):
    """All that the core knows of the lines that one adapter package serves. Each package has one, as `ADAPTER`.

    A method imports its part when it is called, so that a process loads only what it uses.
    """

    # These need no Relay, and any process may read them.

    @abstractmethod
    def dialect(self) -> "Dialect":
        """How its releases spell, merge and restrict a document."""

    @abstractmethod
    def api_changes(self, line: Line) -> "Sequence[Change]":
        """What one of its lines changed in the Python API, from the line before."""

    @abstractmethod
    def api_steps(self, line: Line) -> "Steps":
        """The code that takes a program across those changes."""

    @abstractmethod
    def span_changes(self) -> "Sequence[Difference]":
        """What its lines changed inside spans and trajectories."""

    def span_edits(self) -> "Mapping[str, Edit]":
        """The code that gives an older release's output those changes, by their keys."""
        return {}

    # These drive Relay, and so work only for the installed release.

    @abstractmethod
    def calls(self) -> "Calls":
        """How it takes calls and callbacks."""

    @abstractmethod
    def session(self) -> "type[Session]":
        """Starts and stops its plugin host."""

    @abstractmethod
    def manual_exporters(self) -> "Manual":
        """What its manual exporters can do."""

    def relay_imported(self) -> None:  # noqa: B027 - most lines need nothing
        """Mends what a program may use before it activates. It is called once both are imported."""

    @abstractmethod
    def mend_events(self) -> Callable[[], None]:
        """Mends what is wrong or missing in its events themselves, until the returned function is called."""

    def sanitizers(self) -> "type[Sanitizers]":
        """Ours, for a redaction policy under which it would remove less than the newest line."""
        raise NotImplementedError("its own redaction is the newest line's")

    def mark_projection(self, endpoint: Any, sink: "Sink") -> "MarkProjection | None":
        """Makes spans of marks, if its manual subscribers can't."""
        return None

    def remote_roots(self) -> Mapping[str, str]:
        """From now on, the root of each context that the program takes over from another process, by its parent."""
        return {}


def adapter_of(line: Line) -> Adapter:
    """The adapter that serves a line."""
    return _adapter_in(line.adapter)


def installed_adapter() -> Adapter:
    """The one adapter that may drive Relay in this process."""
    return adapter_of(installed().line)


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


def installed_relay() -> Any:
    """`nemo_relay`, provided that it is a supported release."""
    return bind(installed().line.adapter)


@cache
def _adapter_in(name: str) -> Adapter:
    package = import_module(name)
    adapter = getattr(package, "ADAPTER", None)
    if not isinstance(adapter, Adapter):
        place = next(iter(getattr(package, "__path__", ())), None) or package.__file__
        raise RelayCompatError(f"{place} hides relay-compat's own package {name}; rename it")
    return adapter
