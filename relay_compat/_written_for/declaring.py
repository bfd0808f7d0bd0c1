"""`written_for`: says which line a program, or a package in it, was written for."""

import logging
import sys
import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from relay_compat._changes import is_member
from relay_compat._deadline import checked_timeout
from relay_compat._detect.own_line import OwnLines, release_for
from relay_compat._errors import DetectionError, RelayCompatError
from relay_compat._plan.options import KEYWORDS, Options
from relay_compat._registry import installed
from relay_compat._releases import SUPPORTED, Line, Release, resolve
from relay_compat._runtime import announcing, exits
from relay_compat._runtime.owner import OWNER
from relay_compat._text import printable
from relay_compat._written_for import callers, modules, versions
from relay_compat._written_for.api import INSTALLED
from relay_compat._written_for.callers import AUTO
from relay_compat._written_for.lines import adaptable, seen_by
from relay_compat._written_for.refusals import warn_once

_declaring = threading.RLock()
_FLAG_HINT = "name its line with --written-for LINE or --written-for PACKAGE=LINE, or in written_for()"


def written_for(line: str | None = None, *, packages: Mapping[str, str] | None = None, **keywords: Any) -> None:
    """From now on, code sees `nemo_relay` as that line ("0.6") had it, whatever is installed.

    With "auto", each package gets the line that its metadata asks for, and a script that of its project's pins.
    `packages` gives top-level packages lines of their own. The keywords are `activate`'s, for when the program starts
    Relay itself.
    """
    named = checked_lines(line, packages)
    _check(keywords)  # now, since a program may swallow the error of its own start
    try:
        relay = INSTALLED[""]  # first: under `run`, importing it calls this function too
    except DetectionError as problem:
        if keywords.get("required", True):
            raise
        logging.getLogger("relay_compat").warning("%s; nothing is adapted", problem)
        return
    wanted = {package: _assignment(name) for package, name in named.items()}
    with _declaring:
        _refuse_if_late(wanted)
        OWNER.choose(**keywords)
        _take_over(relay)
        for package, assignment in wanted.items():
            if isinstance(assignment, Release):
                _adapt_for(assignment, package)
        callers.assign(wanted)
        OWNER.find_declared_line = _line_of_program
        _consult_metadata(wanted)


def written_for_installed() -> None:
    """Gives the installed line to all code that has none, so that the program's own start goes through the owner."""
    with _declaring:
        _take_over(INSTALLED[""])
        modules.prepare_for(installed().line)
        callers.fall_back_to(installed())


def checked_lines(line: str | None, packages: Mapping[str, str] | None) -> dict[str | None, str]:
    """Gives the name of each package's line, or "auto"; None is all other code."""
    if not isinstance(packages, Mapping | None):
        raise RelayCompatError('packages maps names to lines, such as {"old_lib": "0.7"}')
    if line is None and not packages:
        raise RelayCompatError('name a line, as in written_for("0.6"), or "auto", or give packages={"old_lib": "0.7"}')
    named: dict[str | None, str] = {} if line is None else {None: line}
    for package, its_line in (packages or {}).items():
        if not (isinstance(package, str) and package.isidentifier()):
            shown = printable(str(package)[:60])
            raise RelayCompatError(f"'{shown}' is not a top-level package; name it as `import` does, with no dots")
        if package in callers.OWN_PACKAGES:
            raise RelayCompatError(
                f"{package} always sees the installed Relay as it is; name the package that calls it"
            )
        named[package] = its_line
    return {package: name if name == AUTO else resolve(name).line.name for package, name in named.items()}


def _check(keywords: Mapping[str, Any]) -> None:
    if unknown := sorted(keywords.keys() - KEYWORDS):
        raise RelayCompatError(f"written_for has no keyword {unknown[0]}; it takes packages, {', '.join(KEYWORDS)}")
    options = Options(**keywords)
    checked_timeout(options.close_timeout)
    if options.spans_as is not None and options.spans_as != "installed":
        resolve(options.spans_as)


def _assignment(name: str) -> callers.Assignment:
    if name == AUTO:
        return _release_of_file
    return installed() if name == installed().line.name else resolve(name)


@cache
def _take_over(relay: ModuleType) -> None:
    modules.adapt(relay)
    versions.adapt()
    exits.guard()


def _adapt_for(release: Release, whose: str | None = None) -> None:
    modules.prepare_for(release.line)
    announcing.note_line(release.line.name, whose)


@cache
def _own_lines() -> OwnLines:
    return OwnLines(installed(), _import_folders(), next(iter(sys.argv), None))


def _line_of_program() -> str | None:
    given = callers.with_assigned({}).get(None)
    release = _own_lines().release_of(None) if callable(given) else given
    return release.line.name if release else None


def _import_folders() -> list[Path]:
    return [Path(each) for each in sys.path if isinstance(each, str)]


@cache
def _release_of_file(file: str | None) -> Release:
    """Serves `auto`. A file is looked up when it first reads one of Relay's names, so most never are."""
    _own_lines().search(_import_folders())  # the program may have added some
    release = _own_lines().release_of(file)
    if release is None:
        cause = printable(_own_lines().why_unknown(file))
        warn_once(f"nothing tells which Relay the program is for ({cause}), so it gets {installed()}; {_FLAG_HINT}")
    _adapt_for(release or installed())
    return release or installed()


def _consult_metadata(wanted: callers.Assignments) -> None:
    """Readies the lines that `auto` gives to packages, and warns of a line by hand that a package's range excludes."""
    assigned, requiring = callers.with_assigned({}), _own_lines().packages
    for package in requiring:
        for key in {name if name in assigned else None for name in package.packages} & wanted.keys():
            if isinstance(given := assigned[key], Release):
                own = release_for(package.needs, given)
                if own is None or own.line != given.line:
                    warn_once(f"{package.requirement}, but is given line {given.line.name}; try --written-for auto")
            elif own := release_for(package.needs, installed()):
                _adapt_for(own, str(package))
            else:
                warn_once(f"{package.requirement}, which is none of {SUPPORTED}; {_FLAG_HINT}")
    if callable(wanted.get(None)) and not requiring:
        _release_of_file(None)  # says so now, if nothing at all tells


def _refuse_if_late(wanted: callers.Assignments) -> None:
    """A module that has run `from nemo_relay.tools import execute` would keep what it got then."""
    before, after = callers.with_assigned({}), callers.with_assigned(wanted)
    given_out = cache(_given_out)
    for module in list(sys.modules.values()):
        # Not `vars`, which would make a lazy module load.
        namespace = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
        package = callers.package_of(namespace)
        old, new = (assigned.get(package, assigned.get(None)) for assigned in (before, after))
        if new == old or package in sys.stdlib_module_names:
            continue
        had = callers.release_in(namespace, old)
        given = given_out(had.line if had else None)
        for value in list(namespace.values()):
            name = given.get(id(value))
            if name and (gets := callers.release_in(namespace, new)) and seen_by(gets.line)[name] is not value:
                raise RelayCompatError(
                    f"{namespace['__name__']} has already taken nemo_relay.{name}, which is different in Relay "
                    f"{gets.line.name}; call written_for before that import, or use `relay-compat run --written-for`"
                )


def _given_out(line: Line | None) -> dict[int, str]:
    """The functions and classes that a line's code has got so far, of the names that can change; by their id."""
    api = seen_by(line) if line else INSTALLED
    names = (f"{place}.{name}".lstrip(".") for place, names in adaptable().items() for name in names)
    return {id(api[name]): name for name in names if not is_member(name) and _is_relays_own(api[name])}


def _is_relays_own(value: object) -> bool:
    """Not so a type alias, or the `dict` that stands in for a TypedDict, which other modules hold by coincidence."""
    return isinstance(value, type | FunctionType) and value is not dict
