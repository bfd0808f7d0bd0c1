"""Would a release start the components beside observability? We keep no copy of its rules, but ask it."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto

from relay_compat import _registry
from relay_compat._components import pricing
from relay_compat._components.kinds import (
    GATEWAY_KINDS,
    KINDS,
    gateway_may_have,
    has_dynamic_plugins,
    is_on,
    is_registered,
    others,
)
from relay_compat._document import envelope
from relay_compat._document.envelope import Document
from relay_compat._findings import Finding, Severity, error, info, warning
from relay_compat._releases import Release
from relay_compat._secrets import MASK, mask_value
from relay_compat._text import nearest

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
    for part in others(document):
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
    from relay_compat._components.asking import ask

    kind, part = part["kind"], pricing.anchored(part)
    for field in pricing.take_out_missing(part) if reach is not Reach.NOTHING else ():
        if reach is Reach.RELEASE:
            yield warning(UNCHECKED, "names a file that isn't here, so its prices weren't checked", field=field)
        else:
            yield error("invalid-value", "names no file, and Relay won't start without it", field=field)
    count = sum(each["kind"] == kind for each in others(whole))  # only some kinds may be repeated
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
