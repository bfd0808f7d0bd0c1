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
CALLS_VARIABLE = "RELAY_COMPAT_ON_IMPORT"  # JSON: the keywords of each function to call, by its "module:name"
RELEASE_VARIABLE = "RELAY_COMPAT_RELEASE_FOLDER"  # holds the Relay of `--relay`
_RELAY = "nemo_relay"
_finders: "list[Any]" = []


def install() -> None:
    """Acts on the variables as they are now, since the program may change its environment. Only the first call does."""
    if _finders:
        return
    options, calls = os.environ.get(OPTIONS_VARIABLE, "").strip(), os.environ.get(CALLS_VARIABLE, "")
    first = origin(options) if options else None
    if "--relay" in options:
        pin(lambda: _call("relay_compat._cli.run:release_in_variable", options=options))
    elif os.environ.get(RELEASE_VARIABLE):
        folder = os.environ[RELEASE_VARIABLE]
        pin(lambda: folder)
    if options or calls:
        _finders.append(_RelayWatcher(lambda: _begin(calls, options, first)))
        sys.meta_path.insert(0, _finders[-1])
    if "RELAY_COMPAT_VERIFY" in os.environ and sys.version_info >= (3, 11):
        # A parent that never imports Relay can still start a child with a cleaned environment.
        _call("relay_compat._verify.inside.spawning:watch")


def uninstall() -> None:
    """Makes way for `run`, which has taken the variables into its own options."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if finder not in _finders]
    _finders.clear()


def pin(find_folder: "Callable[[], str | None]") -> None:
    """Takes Relay from a folder, even if the program puts its own site-packages first on `sys.path`."""
    from importlib.machinery import PathFinder

    _finders.append(_Pin(find_folder))
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _finders[-1])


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


def _begin(calls: str, options: str, first: "tuple[int, str] | None") -> None:
    from importlib.util import find_spec

    if find_spec("relay_compat") is None:
        sys.stderr.write(
            f"relay-compat: warning: {sys.executable} imports nemo_relay but has no relay-compat, so it meets its "
            "own Relay as it is; install relay-compat in that environment\n"
        )
        return
    import json

    keywords_by_function = json.loads(calls or "{}")
    if first:  # a program that gives its child the variable overrules the `run` above it
        keywords_by_function.pop("relay_compat._written_for.launch:begin_in_child", None)
        keywords_by_function["relay_compat._cli.run:begin_from_variable"] = {"options": options, "origin": first}
    for function, keywords in keywords_by_function.items():
        _call(function, **keywords)


def _call(function: str, **keywords: "Any") -> "Any":
    module, _, name = function.partition(":")
    return getattr(__import__(module, fromlist=[name]), name)(**keywords)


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

    def __init__(self, begin: "Callable[[], None]") -> None:
        self._begin = begin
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
        if self._is_waiting and _asks_for_relay(context):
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
