"""A span's status, and the types of its failure, which 0.6's events have only inside the status text."""

import re
from typing import Any

from opentelemetry.trace import StatusCode

from adapters_v06.spans import Attributes, Scope, nanoseconds

_TYPES = ("error.type", "exception.type")
# What a managed call says when its callback raises. A result that isn't JSON reads alike, but nothing was raised.
_CALL_FAILURE = re.compile(r"internal error: (?:(?:[\w<>]+\.)*(\w+): (?!Failed to convert to JSON))?")
_COLLECTOR_FAILURE = re.compile(r"(?<=^internal error: )Python collector error: ")


def record_status(event: Any, scope: Scope, parent: Scope | None) -> None:
    """A failed scope that names no types of its own takes those of its first failed child."""
    metadata, span = event.metadata, scope.span
    texts = {key: text for key, text in metadata.items() if type(text) is str} if type(metadata) is dict else {}
    code = texts.get("otel.status_code", "")
    if code == "OK":
        span.set_status(StatusCode.OK)
    if code.upper() != "ERROR":
        return
    description = _COLLECTOR_FAILURE.sub("", texts.get("otel.status_description", ""))
    if code == "ERROR":
        span.set_status(StatusCode.ERROR, description)
    types = {"error.type": "_OTHER", **scope.notes}
    if event.category in ("tool", "llm"):
        types |= _described_types(description)
    types |= {key: texts[key] for key in _TYPES if key in texts}
    scope.attributes["error.type"] = types["error.type"]
    if "exception.type" in types:
        span.add_event("exception", {"exception.type": types["exception.type"]}, nanoseconds(event.timestamp))
    if parent:
        parent.notes.update(types | parent.notes)


def _described_types(description: str) -> Attributes:
    if not (failure := _CALL_FAILURE.match(description)):
        return {}
    return {"error.type": "internal_error"} | ({"exception.type": failure[1]} if failure[1] else {})
