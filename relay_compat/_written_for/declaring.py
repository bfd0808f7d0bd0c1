"""`written_for`: says which line a program, or a package in it, was written for."""

import logging
import sys
import threading
from collections.abc import Mapping
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

from relay_compat._changes import is_member
from relay_compat._deadline import checked_timeout
from relay_compat._errors import DetectionError, RelayCompatError
from relay_compat._plan.options import KEYWORDS, Options
from relay_compat._releases import Line, resolve
from relay_compat._runtime import exits
from relay_compat._runtime.owner import OWNER
from relay_compat._text import printable
from relay_compat._written_for import callers, modules
from relay_compat._written_for.api import INSTALLED
from relay_compat._written_for.lines import seen_by

_declaring = threading.RLock()


def written_for(line: str | None = None, *, packages: Mapping[str, str] | None = None, **keywords: Any) -> None:
    """From now on, code sees `nemo_relay` as that line ("0.6") had it, whatever is installed.

    `packages` gives top-level packages lines of their own. The keywords are `activate`'s, for when the program starts
    Relay itself.
    """
    wanted = checked_lines(line, packages)
    _check(keywords)  # now, since a program may swallow the error of its own start
    try:
        relay = INSTALLED[""]  # first: under `run`, importing it calls this function too
    except DetectionError as problem:
        if keywords.get("required", True):
            raise
        logging.getLogger("relay_compat").warning("%s; nothing is adapted", problem)
        return
    with _declaring:
        _refuse_if_late(wanted)
        OWNER.choose(**keywords)
        _take_over(relay)
        for each in filter(None, wanted.values()):
            modules.adapt_classes_for(each)
            modules.hide_submodules_from(each)
        callers.assign(wanted)


def checked_lines(line: str | None, packages: Mapping[str, str] | None) -> callers.Lines:
    if not isinstance(packages, Mapping | None):
        raise RelayCompatError('packages maps names to lines, such as {"old_lib": "0.7"}')
    if line is None and not packages:
        raise RelayCompatError('name a line, as in written_for("0.6"), or give packages={"old_lib": "0.7"}')
    wanted: callers.Lines = {} if line is None else {None: resolve(line).line}
    for package, its_line in (packages or {}).items():
        if not (isinstance(package, str) and package.isidentifier()):
            shown = printable(str(package)[:60])
            raise RelayCompatError(f"'{shown}' is not a top-level package; name it as `import` does, with no dots")
        if package in callers.OWN_PACKAGES:
            raise RelayCompatError(
                f"{package} always sees the installed Relay as it is; name the package that calls it"
            )
        wanted[package] = resolve(its_line).line
    return wanted


def _check(keywords: Mapping[str, Any]) -> None:
    if unknown := sorted(keywords.keys() - KEYWORDS):
        raise RelayCompatError(f"written_for has no keyword {unknown[0]}; it takes packages, {', '.join(KEYWORDS)}")
    options = Options(**keywords)
    checked_timeout(options.close_timeout)
    if options.spans_as is not None:
        resolve(options.spans_as)


@cache
def _take_over(relay: ModuleType) -> None:
    modules.adapt_module(relay)
    exits.guard()


def _refuse_if_late(wanted: callers.Lines) -> None:
    """A module that has run `from nemo_relay.tools import execute` would keep what it got then."""
    before, after = callers.with_assigned({}), callers.with_assigned(wanted)
    given_out = cache(_given_out)
    for module in list(sys.modules.values()):
        # Not `vars`, which would make a lazy module load.
        namespace = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
        package = callers.package_of(namespace)
        old, new = (lines.get(package, lines.get(None)) for lines in (before, after))
        if new is None or new == old:
            continue
        given = given_out(old, new)
        for value in list(namespace.values()):
            if (name := given.get(id(value))) and seen_by(new)[name] is not value:
                raise RelayCompatError(
                    f"{namespace['__name__']} has already taken nemo_relay.{name}, which is different in Relay "
                    f"{new.name}; call written_for before that import, or use `relay-compat run --written-for`"
                )


def _given_out(old: Line | None, new: Line) -> dict[int, str]:
    """The functions and classes that code has got so far, of the names that may be about to change; by their id."""
    api = seen_by(old) if old else INSTALLED
    names = (name for name in seen_by(new).adapted | api.adapted if not is_member(name))
    return {id(api[name]): name for name in names if _is_relays_own(api[name])}


def _is_relays_own(value: object) -> bool:
    """Not so a type alias, or the `dict` that stands in for a TypedDict, which other modules hold by coincidence."""
    return isinstance(value, type | FunctionType) and value is not dict
