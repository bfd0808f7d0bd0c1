"""The document around the observability settings: its components, their switches and the outer policy."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from relay_compat._findings import Finding, error
from relay_compat._releases import Release

KIND = "observability"
Document = dict[str, Any]
_SECTIONS = {"atof", "atif", "opentelemetry", "openinference"}
_KEY_TYPES = {"kind": (str, "text"), "enabled": (bool, "true or false"), "config": (dict, "a table")}


def whole(data: Document) -> Document:
    """A whole document, from one that may be a lone component or only the observability settings."""
    if "components" in data:
        return data
    if "kind" in data:
        return {"version": 1, "components": [data]}
    return around(data) if _SECTIONS & data.keys() or data.get("version", 1) != 1 else data


def around(settings: Document) -> Document:
    return {"version": 1, "components": [{"kind": KIND, "enabled": True, "config": settings}]}


def component(document: Document) -> Document | None:
    return next((part for part in document.get("components", ()) if part["kind"] == KIND), None)


def settings(document: Document) -> Document:
    found: Document = (component(document) or {}).get("config", {})
    return found


def is_enabled(document: Document) -> bool:
    """Whether the observability component is there and on."""
    return (component(document) or {"enabled": False}).get("enabled", True) is True


def with_component(document: Document, **keys: Any) -> Document:
    """A copy whose observability component, if it has one, has those keys."""
    if "components" not in document:
        return document
    parts = [part | keys if part["kind"] == KIND else part for part in document["components"]]
    return document | {"components": parts}


def faults(document: Document, path: str | None) -> Iterator[Finding]:
    """What must be right before any other function here is used."""
    version = document.get("version", 1)
    if type(version) is not int or version != 1:
        hint = "the config version that changes between releases belongs under [components.config]"
        yield error(
            "unknown-config-version", "the outer one is always the number 1", field="version", path=path, hint=hint
        )
    if not isinstance(document.get("policy", {}), dict):
        yield error("invalid-value", "should be a table", field="policy", path=path)
    parts = document.get("components", [])
    if not isinstance(parts, list) or not all(isinstance(part, dict) for part in parts):
        hint = "in TOML, write [[components]] with double brackets"
        yield error("invalid-value", "should be a list of tables", field="components", path=path, hint=hint)
        return
    for index, part in enumerate(parts):
        for key, (expected, name) in _KEY_TYPES.items():
            if (key in part or key == "kind") and not isinstance(part.get(key), expected):
                yield error("invalid-value", f"should be {name}", field=f"components[{index}].{key}", path=path)
    for kind, count in Counter(str(part["kind"]) for part in parts if "kind" in part).items():
        if count > 1 and (path or kind == KIND):  # code may repeat the kinds that allow it; a file never may
            message = f"has {count} components of kind '{kind[:60]}', and Relay takes one"
            yield error("duplicate-component", message, field="components", path=path, hint="merge them")


REDACTION = "pii_redaction"
PRICING = "pricing"


class Kind(NamedTuple):
    since: str = "0.6"
    needs: str | None = None  # what it may reach for outside the process, which only a start puts to the test

    @property
    def is_safe_to_start(self) -> bool:
        return self.needs is None


KINDS = {
    REDACTION: Kind(),
    PRICING: Kind(),
    "adaptive": Kind(needs="its state backend"),
    "nemo_guardrails": Kind(needs="its service, or the nemoguardrails package"),
    "resource_metrics": Kind(since="0.10"),
}
# What only the gateway registers, if it was built with it; and the release from which that refuses it too.
GATEWAY_KINDS = {"switchyard": "0.8"}


def is_registered(kind: str, release: Release) -> bool:
    return kind in KINDS and release.since(KINDS[kind].since)


def gateway_may_have(kind: str, release: Release) -> bool:
    return kind in GATEWAY_KINDS and not release.since(GATEWAY_KINDS[kind])


def other_components(document: Document) -> list[Document]:
    return [part for part in document.get("components", ()) if part["kind"] != KIND]


def find_component(document: Document, kind: str) -> Document | None:
    return next((part for part in other_components(document) if part["kind"] == kind), None)


def is_on(part: Document) -> bool:
    return part.get("enabled", True) is True


def has_dynamic_plugins(document: Document) -> bool:
    return isinstance(document.get("plugins"), dict) and bool(document["plugins"].get("dynamic"))
