"""Tells whether a release would start the components beside observability.

We keep no copy of its rules, but ask it: the installed release, or one in `verify`'s cache. Nothing is installed.
"""

import atexit
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any

from relay_compat import _registry
from relay_compat._document import envelope
from relay_compat._document.envelope import (
    GATEWAY_KINDS,
    KINDS,
    PRICING,
    Document,
    gateway_may_have,
    has_dynamic_plugins,
    is_on,
    is_registered,
    other_components,
)
from relay_compat._document.reading import to_plain_data
from relay_compat._findings import Finding, Severity, error, info, warning
from relay_compat._release_cache import cached
from relay_compat._releases import Release
from relay_compat._secrets import MASK, mask_value
from relay_compat._text import nearest


def catalog_files(part: Document) -> Iterator[tuple[str, Document]]:
    """Each source that is a file, with its field."""
    sources = part.get("config", {}).get("sources") if part["kind"] == PRICING else None
    for index, source in enumerate(sources) if isinstance(sources, list) else ():
        if isinstance(source, dict) and source.get("type") == "file" and isinstance(source.get("path"), str):
            yield f"{PRICING}.sources[{index}].path", source


def with_absolute_catalogs(part: Document) -> Document:
    """A copy that means the same from any working directory."""
    copy: Document = to_plain_data(part, dates_as_text=True)
    for _, source in catalog_files(copy):
        source["path"] = str(Path(source["path"]).absolute())
    return copy


def take_out_missing(part: Document) -> list[str]:
    """Gives the fields of those that are no regular file here."""
    missing = {field: source for field, source in catalog_files(part) if not os.path.isfile(source["path"])}
    for source in missing.values():
        part["config"]["sources"].remove(source)
    return [*missing]


Diagnostic = dict[str, Any]

_ANSWER_SECONDS = 60
_asking = threading.Lock()
# By our process and the release's folder. A child is kept, since `scan` may ask about thousands of documents.
_children: dict[tuple[int, Path | None], "subprocess.Popen[bytes]"] = {}


def ask(release: Release, document: Document, *, is_host: bool) -> list[Diagnostic] | None:
    """None if the release isn't at hand. Only the host's own Relay knows the kinds that the application registers."""
    if _registry.is_installed(release):
        return _validate(document) if is_host else _ask_child(None, document)
    folder = cached(release.version)
    return _ask_child(folder, document) if folder else None


def _validate(document: Document) -> list[Diagnostic]:
    try:
        return [*map(dict, _registry.installed_adapter().session().validate(document))]
    except (RuntimeError, TypeError, ValueError) as problem:
        return [{"level": "error", "code": "plugin.invalid_config", "message": str(problem)}]


def _ask_child(folder: Path | None, document: Document) -> list[Diagnostic] | None:
    key = (os.getpid(), folder)
    with _asking:
        try:
            if key not in _children:
                _children[key] = _start(folder)
            child = _children[key]
            assert child.stdin and child.stdout
            child.stdin.write(json.dumps(document, default=str).encode() + b"\n")
            child.stdin.flush()
            answer: list[Diagnostic] = json.loads(child.stdout.readline())
        except (OSError, ValueError):  # it can't run here, or has died
            _children.pop(key, None)
            return None
    return answer


def _start(folder: Path | None) -> "subprocess.Popen[bytes]":
    path = [str(Path(entry).absolute()) for entry in (folder, *sys.path) if entry]
    # Without the options of `run`, which would give the child another release, or a document to start.
    environ = {name: value for name, value in os.environ.items() if not name.startswith("RELAY_COMPAT_")}
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environ | {"PYTHONPATH": os.pathsep.join(path)},
    )
    atexit.register(_stop, child, os.getpid())
    return child


def _stop(child: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError), child:
            child.kill()


def _answer() -> None:
    import faulthandler

    for line in sys.stdin.buffer:
        faulthandler.dump_traceback_later(_ANSWER_SECONDS, exit=True)
        print(json.dumps(_validate(json.loads(line))), flush=True)
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _answer()


UNCHECKED = "component-unchecked"
_UNKNOWN = "plugin.unknown_component"
_QUOTED_VALUE = r'(?<=invalid type: string ")(?:[^"\\]|\\.)*'  # a secret, perhaps, typed in the wrong place
_CLOSE = 0.8  # how like a built-in kind a name must be, to pass for a mistyped one


class Reach(Enum):
    """How much of the place where the document will run is at hand."""

    NOTHING = auto()  # no release is asked
    RELEASE = auto()  # but the document's files may be on another machine
    MACHINE = auto()
    PROCESS = auto()  # with the kinds that the application has registered
    START = auto()  # Relay is about to give its own verdict


def judge(
    document: Document, release: Release, reach: Reach, known: Iterable[Finding], *, may_be_gateway: bool = False
) -> Iterator[Finding]:
    """Each finding's field starts with its component's kind. Relay isn't asked to repeat an error that is `known`."""
    faulty = {str(finding.field).partition(".")[0] for finding in known if finding.severity == "error"}
    is_host = reach in (Reach.PROCESS, Reach.START) and _registry.is_installed(release)
    knows_all_kinds = is_host and not has_dynamic_plugins(document)
    minds_unused_kinds = document.get("policy", {}).get("unknown_component") == "error"
    for part in other_components(document):
        if is_registered(part["kind"], release):
            if reach is not Reach.START and part["kind"] not in faulty:
                yield from _judge_settings(part, document, release, reach, is_host)
        elif knows_all_kinds:
            yield from _judge_settings(part, document, release, reach, is_host)
        elif (is_on(part) or minds_unused_kinds) and reach is not Reach.START:
            yield _judge_name(part["kind"], release, has_dynamic_plugins(document), may_be_gateway)


def _judge_settings(
    part: Document, whole: Document, release: Release, reach: Reach, is_host: bool
) -> Iterator[Finding]:

    kind, part = part["kind"], with_absolute_catalogs(part)
    for field in take_out_missing(part) if reach is not Reach.NOTHING else ():
        if reach is Reach.RELEASE:
            yield warning(UNCHECKED, "names a file that isn't here, so its prices weren't checked", field=field)
        else:
            yield error("invalid-value", "names no file, and Relay won't start without it", field=field)
    count = sum(each["kind"] == kind for each in other_components(whole))  # only some kinds may be repeated
    question = {"version": 1, "policy": whole.get("policy", {}), "components": [part] * count}
    said = None if reach is Reach.NOTHING else ask(release, question, is_host=is_host)
    if said is None:
        yield _unasked(kind, release, reach)
        return
    for diagnostic in said:
        if diagnostic["code"] == _UNKNOWN and is_on(part):  # Relay only warns, and then refuses to start
            yield _unregistered(kind, release)
            continue
        severity: Severity = "error" if diagnostic["level"] == "error" else "warning"
        words = mask_value(re.sub(_QUOTED_VALUE, MASK, diagnostic["message"])[:1000])
        message = f"Relay {release}: {words} ({diagnostic['code']})"
        yield Finding("relay-diagnostic", message, severity, ".".join(filter(None, (kind, diagnostic.get("field")))))
    if kind in KINDS and (needs := KINDS[kind].needs) and is_on(part):
        yield info(UNCHECKED, f"only its settings were checked; a start shows whether it finds {needs}", field=kind)


def _unasked(kind: str, release: Release, reach: Reach) -> Finding:
    if reach is Reach.NOTHING:
        return info(UNCHECKED, "is passed on unchecked", field=kind, hint="relay_compat.validate asks Relay about it")
    message = f"wasn't checked: only Relay {release} knows its rules, and that release isn't at hand"
    hint = f"install it, or run `relay-compat verify FILE --relay {release}` once, which keeps a copy"
    return warning(UNCHECKED, message, field=kind, hint=hint)


def _judge_name(kind: str, release: Release, may_be_dynamic: bool, may_be_gateway: bool) -> Finding:
    """Away from the application, any name may be one that it registers; but not a near miss of Relay's own."""
    if may_be_gateway and gateway_may_have(kind, release):
        message = "wasn't checked: it starts only in a gateway that was built with it, and never in the Python package"
        return warning(UNCHECKED, message, field=kind, hint="start your gateway with the file")
    if kind in KINDS or (not may_be_dynamic and (kind in GATEWAY_KINDS or _meant(kind))):
        return _unregistered(kind, release)
    message = "isn't one of Relay's kinds, so it starts only if the application or a dynamic plugin registers it"
    return warning(UNCHECKED, message, field=kind, hint="call relay_compat.validate once it is registered")


def _unregistered(kind: str, release: Release) -> Finding:
    if kind in KINDS:
        hint = f"it needs Relay {KINDS[kind].since}; give it `enabled = false` for earlier releases"
    elif kind in GATEWAY_KINDS:
        hint = f"only Relay's gateway had it, before {GATEWAY_KINDS[kind]}; since then a dynamic plugin takes its place"
    elif meant := _meant(kind):
        hint = f"did you mean '{meant}'?"
    else:
        hint = "register it with nemo_relay.plugin.register first"
    return error("unknown-component", f"Relay {release} has no component of this kind", field=kind, hint=hint)


def _meant(kind: str) -> str | None:
    from difflib import SequenceMatcher

    meant = nearest(kind, (envelope.KIND, *KINDS))
    # A longer name around a built-in one, such as "acme_pricing", is the application's own.
    if meant is None or len(kind) > len(meant) + 2:
        return None
    return meant if SequenceMatcher(None, kind.lower(), meant).ratio() >= _CLOSE else None
