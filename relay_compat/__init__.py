"""One observability document and one program, on every NeMo Relay release.

`written_for` keeps a program that was written for one line working on another. `activate` starts Relay with a document
of any config version. `load`, `validate`, `convert` and `detect` need no Relay.
"""

from importlib import import_module as _import_module

from relay_compat._runtime import relay_import as _relay_import
from relay_compat._version import __version__ as __version__

TYPE_CHECKING = False  # importing `typing` would be most of this module's cost
if TYPE_CHECKING:
    from relay_compat._api import convert, load, validate
    from relay_compat._detect import detect
    from relay_compat._detect.evidence import Detection
    from relay_compat._errors import ConfigError, DetectionError, RelayCompatError
    from relay_compat._findings import Finding, Report
    from relay_compat._plan.conversion import Conversion
    from relay_compat._runtime.activate import activate
    from relay_compat._runtime.activation import Activation
    from relay_compat._runtime.exporters import Exporter, open_exporter
    from relay_compat._runtime.status import DestinationStatus
    from relay_compat._written_for.declaring import written_for
del TYPE_CHECKING

__all__ = [
    "Activation",
    "ConfigError",
    "Conversion",
    "DestinationStatus",
    "Detection",
    "DetectionError",
    "Exporter",
    "Finding",
    "RelayCompatError",
    "Report",
    "activate",
    "convert",
    "detect",
    "load",
    "open_exporter",
    "validate",
    "written_for",
]

_HOMES = {
    "Activation": "_runtime.activation",
    "ConfigError": "_errors",
    "Conversion": "_plan.conversion",
    "DestinationStatus": "_runtime.status",
    "Detection": "_detect.evidence",
    "DetectionError": "_errors",
    "Exporter": "_runtime.exporters",
    "Finding": "_findings",
    "RelayCompatError": "_errors",
    "Report": "_findings",
    "activate": "_runtime.activate",
    "convert": "_api",
    "detect": "_detect",
    "load": "_api",
    "open_exporter": "_runtime.exporters",
    "validate": "_api",
    "written_for": "_written_for.declaring",
}
_SUBMODULES = ("config", "guardrails", "scope_local", "subscribers", "testing", "tools")


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return _import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(_import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES])


_relay_import.watch()
