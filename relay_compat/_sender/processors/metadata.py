"""A scope's metadata inside its span: an attribute for each key, and in OpenInference also one JSON text."""

from relay_compat._sender.processors.rewriting import Finished
from relay_compat._sender.projection.values import Json, in_order, json_text, parsed, table

_AT_END = {"full": "nemo_relay.end.metadata.", "openinference": "openinference.metadata."}
_AT_START = "nemo_relay.start.metadata."
_WHOLE = "metadata"


def at_end(span: Finished, key: str) -> str:
    return span.text(_AT_END[span.projection] + key)


def update_at_end(span: Finished, values: Json) -> None:
    span.update({_AT_END[span.projection] + key: value for key, value in values.items()})
    if _WHOLE in span:
        span.set(_WHOLE, json_text(in_order(_whole(span) | values)))


def remove(span: Finished, *keys: str) -> None:
    span.remove(*(prefix + key for prefix in (_AT_START, _AT_END[span.projection]) for key in keys))
    if _WHOLE in span:
        span.set(_WHOLE, json_text({key: value for key, value in _whole(span).items() if key not in keys}))


def set_description(span: Finished, description: str) -> None:
    """The status text, wherever the span has it."""
    if description == span.proto.status.message:
        return
    span.proto.status.message = description
    if span.projection in _AT_END:
        update_at_end(span, {"otel.status_description": description})


def _whole(span: Finished) -> Json:
    return table(parsed(span.text(_WHOLE)))
