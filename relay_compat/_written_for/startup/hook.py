"""The start-up hook: gives an interpreter the options of `run` or RELAY_COMPAT_RUN once it imports Relay.

Any Python 3 may run this, with or without relay-compat. So it stands alone, and imports nothing before Relay.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

OPTIONS_VARIABLE = "RELAY_COMPAT_RUN"
# The rest pass from one of our processes to the next.
ORIGIN_VARIABLE = "RELAY_COMPAT_RUN_ORIGIN"  # the first interpreter under these options: its id, its folder, and them
LAUNCH_VARIABLE = "RELAY_COMPAT_ON_IMPORT"  # the options of the `run` above, as JSON
RELEASE_VARIABLE = "RELAY_COMPAT_RELEASE_FOLDER"  # holds the Relay of `--relay`
_VERIFY_VARIABLE = "RELAY_COMPAT_VERIFY"
_RELAY = "nemo_relay"
_watcher: "_RelayWatcher | None" = None


def install() -> None:
    """Acts on the variables as they are now, since the program may change its environment. Only the first call does."""
    global _watcher
    if _watcher:
        return
    options, launch = os.environ.get(OPTIONS_VARIABLE, "").strip(), os.environ.get(LAUNCH_VARIABLE)
    folder = os.environ.get(RELEASE_VARIABLE)
    _watcher = _RelayWatcher(is_verified=_VERIFY_VARIABLE in os.environ and sys.version_info >= (3, 11))
    sys.meta_path.insert(0, _watcher)
    if options:  # a program that gives its child the variable overrules the `run` above it
        _watcher.begin = ("relay_compat._cli.run:begin_from_variable", options, *origin(options))
    elif launch:
        _watcher.begin = ("relay_compat._written_for.launch:begin_from_json", launch)
    if "--relay" in options:
        pin(lambda: _call("relay_compat._cli.run:release_in_variable", options))
    elif folder:
        pin(lambda: folder)
    if _watcher.is_verified:  # now, since a parent that never imports Relay can still start a child
        _call_verify("children:watch")


def drop_options() -> None:
    """Makes way for `run`, which has taken the variables into its own options."""
    if _watcher:
        _watcher.begin = None
    sys.meta_path[:] = [finder for finder in sys.meta_path if not isinstance(finder, _Pin)]


def pin(find_folder: "Callable[[], str | None]") -> None:
    """Takes Relay from a folder, even if the program puts its own site-packages first on `sys.path`."""
    from importlib.machinery import PathFinder

    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Pin(find_folder))


def origin(options: str) -> "tuple[int, str]":
    """The id and the folder of the first interpreter under these options, which tells its children."""
    ending = f"\n{options}"
    if not os.environ.get(ORIGIN_VARIABLE, "").endswith(ending):
        try:
            folder = os.getcwd()  # noqa: PTH109 - pathlib takes milliseconds to import
        except OSError:  # it has been deleted
            folder = os.sep
        os.environ[ORIGIN_VARIABLE] = f"{os.getpid()}\n{folder}{ending}"
    process, _, folder = os.environ[ORIGIN_VARIABLE][: -len(ending)].partition("\n")
    return int(process), folder


def _call(function: str, *arguments: "Any") -> "Any":
    """Calls a function by its "module:name"."""
    module, _, name = function.partition(":")
    return getattr(__import__(module, fromlist=[name]), name)(*arguments)


def _call_verify(function: str, *arguments: "Any") -> "Any":
    return _call(
        "relay_compat._runtime.relay_import:for_verify", lambda: _call(f"relay_compat._verify.{function}", *arguments)
    )


def _asks_for_relay(context: "Any") -> bool:
    return str(context.name).lower().replace("-", "_").replace(".", "_") == _RELAY


class _Pin:
    """Finds Relay and its metadata in one folder."""

    def __init__(self, find_folder: "Callable[[], str | None]") -> None:
        self._find_folder = find_folder

    def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
        if name != _RELAY:
            return None
        from importlib.machinery import PathFinder

        folder = self._find_folder()
        return PathFinder.find_spec(name, [folder]) if folder else None

    def find_distributions(self, context: "Any") -> "Iterator[Any]":
        folder = self._find_folder() if _asks_for_relay(context) else None
        if folder:
            from importlib.metadata import DistributionFinder, MetadataPathFinder

            yield from MetadataPathFinder().find_distributions(DistributionFinder.Context(name=_RELAY, path=[folder]))


class _RelayWatcher:
    """A finder and a loader. It acts on loading, because a program may look Relay up without importing it."""

    def __init__(self, is_verified: bool) -> None:
        self.begin: tuple[Any, ...] | None = None  # the function that applies the options, and its arguments
        self.is_verified = is_verified
        self._is_waiting = True

    def find_spec(self, name: str, *place: "Any") -> "ModuleSpec | None":
        if name != _RELAY or not self._is_waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, *place) if hasattr(finder, "find_spec") else None
            if spec:
                spec.loader = self  # type: ignore[assignment]
                return spec
        return None

    def find_distributions(self, context: "Any") -> "Iterator[Any]":
        """A program may check Relay's version before it imports Relay, and is to see that of its own line."""
        if self._is_waiting and self.begin and _asks_for_relay(context):
            from contextlib import suppress

            with suppress(ImportError, SystemExit):  # the program meets it again if it imports Relay
                __import__(_RELAY)
        yield from ()

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, placeholder: "ModuleType") -> None:
        """Imports Relay to the end first: beginning may wait for threads that import it too."""
        self._is_waiting = False
        try:
            sys.modules.pop(_RELAY, None)
            __import__(_RELAY)
            self._begin()
        except BaseException:
            self._is_waiting = True  # or a second try would get Relay without its options
            raise

    def _begin(self) -> None:
        from importlib.util import find_spec

        if self.is_verified and not _call_verify("inside:on_import", bool(self.begin)):
            return
        if self.begin and find_spec("relay_compat"):
            __import__("relay_compat")  # under verify, only this mends Relay
            _call(*self.begin)
        elif self.begin:
            sys.stderr.write(
                f"relay-compat: warning: {sys.executable} imports nemo_relay but has no relay-compat, so it meets its "
                "own Relay as it is; install relay-compat in that environment\n"
            )
