"""Found through PYTHONPATH by every interpreter below `relay-compat run`: see `_written_for/launch.py`.

Any Python 3 may run this, with or without relay-compat. So it stands alone, and imports nothing until Relay is.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_RELAY = "nemo_relay"
_CALLS = os.environ.get("RELAY_COMPAT_ON_IMPORT")  # now, since the program may change its environment


class _RelayWatcher:
    """A finder and a loader. It acts on loading, because a program may look Relay up without importing it."""

    def find_spec(self, name: str, *place: "Any") -> "ModuleSpec | None":
        if name != _RELAY:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, *place) if hasattr(finder, "find_spec") else None
            if spec:
                spec.loader = self  # type: ignore[assignment]
                return spec
        return None

    def create_module(self, spec: "ModuleSpec") -> None:
        return None

    def exec_module(self, placeholder: "ModuleType") -> None:
        """Imports Relay to the end first: the calls may wait for threads that import it too."""
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        sys.modules.pop(_RELAY, None)
        __import__(_RELAY)
        _make_calls()


def _make_calls() -> None:
    from importlib.util import find_spec

    if find_spec("relay_compat") is None:
        sys.stderr.write(
            f"relay-compat: warning: {sys.executable} imports nemo_relay but has no relay-compat, so it meets its "
            "own Relay as it is; install relay-compat in that environment\n"
        )
        return
    import json
    from pkgutil import resolve_name

    for function, keywords in json.loads(_CALLS or "{}").items():
        resolve_name(function)(**keywords)


def _run_the_users_own() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120 - pathlib takes milliseconds to import
    sys.path[:] = [folder for folder in sys.path if folder != here]
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as problem:
        if problem.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    if _CALLS:
        sys.meta_path.insert(0, _RelayWatcher())
    if "RELAY_COMPAT_VERIFY" in os.environ and sys.version_info >= (3, 11):
        # A parent that never imports Relay can still start a child with a cleaned environment.
        __import__("relay_compat._verify.inside.spawning", fromlist=["watch"]).watch()
    _run_the_users_own()
