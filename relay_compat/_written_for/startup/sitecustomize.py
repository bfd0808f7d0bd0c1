"""Installs the start-up hook where `relay_compat.pth` hasn't: in an interpreter whose environment has no relay-compat.

`run` and `verify` put this folder first on PYTHONPATH. Any Python 3 may run this file.
"""

import os
import sys

_HOOK = "relay_compat._written_for.startup.hook"
_HERE = os.path.dirname(__file__)  # noqa: PTH120 - pathlib takes milliseconds to import


def _install_hook() -> None:
    if _HOOK not in sys.modules:
        from importlib.machinery import SourceFileLoader

        module = sys.modules[_HOOK] = type(sys)(_HOOK)
        SourceFileLoader(_HOOK, f"{_HERE}/hook.py").exec_module(module)
    sys.modules[_HOOK].install()


def _run_the_users_own() -> None:
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as problem:
        if problem.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    _install_hook()
    _run_the_users_own()
