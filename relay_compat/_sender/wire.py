"""OTLP's messages and ATOF's events, read only as deep as sending needs."""

import json
from collections.abc import Iterable
from itertools import count, groupby
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, message_factory

from relay_compat._document.models import AtofStream

# Each message's fields, in the order of their numbers. A list stands for a repeated field.
_LAYOUTS: dict[str, dict[str, Any]] = {
    "Request": {"resources": ["Resource"]},
    "Resource": {"resource": "bytes", "scopes": ["Scope"], "schema_url": "bytes"},
    "Scope": {"scope": "bytes", "items": ["bytes"], "schema_url": "bytes"},
    "Span": {"trace_id": "bytes", "span_id": "bytes", "state": "bytes", "parent_span_id": "bytes", "flags": "fixed32"},
    "Response": {"partial_success": "PartialSuccess"},
    "PartialSuccess": {"rejected": "int64"},
    "Status": {"code": "int64", "message": "bytes", "details": ["Detail"]},
    "Detail": {"type_url": "bytes", "value": "bytes"},
    "RetryInfo": {"retry_delay": "Duration"},
    "Duration": {"seconds": "int64", "nanos": "int64"},
}
_LATER_NUMBERS = {"flags": 16}


def _messages() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="relay_compat.proto", package="relay_compat", syntax="proto3")
    for name, fields in _LAYOUTS.items():
        message = file.message_type.add(name=name)
        for number, (key, kind) in enumerate(fields.items(), 1):
            field = message.field.add(name=key, number=_LATER_NUMBERS.get(key, number), label="LABEL_OPTIONAL")
            if isinstance(kind, list):
                field.label, kind = field.LABEL_REPEATED, kind[0]
            if kind in _LAYOUTS:
                field.type, field.type_name = field.TYPE_MESSAGE, f".relay_compat.{kind}"
            else:
                field.type = field.Type.Value(f"TYPE_{kind.upper()}")
    return {name.partition(".")[2]: made for name, made in message_factory.GetMessages([file]).items()}


_MESSAGES = _messages()


class Origin(NamedTuple):
    """Who made an item."""

    resource: bytes = b""
    resource_schema: bytes = b""
    scope: bytes = b""
    scope_schema: bytes = b""


class Item(NamedTuple):
    """An encoded span, log record, metric or ATOF event."""

    data: bytes
    origin: Origin = Origin()


def unpack(request: bytes) -> list[Item]:
    items = []
    for resource in _MESSAGES["Request"].FromString(request).resources:
        for scope in resource.scopes:
            origin = Origin(resource.resource, resource.schema_url, scope.scope, scope.schema_url)
            items += [Item(data, origin) for data in scope.items]
    return items


def pack(items: Iterable[Item]) -> bytes:
    request = _MESSAGES["Request"]()
    for origin, group in groupby(items, key=lambda item: item.origin):
        resource = request.resources.add(resource=origin.resource, schema_url=origin.resource_schema)
        scope = resource.scopes.add(scope=origin.scope, schema_url=origin.scope_schema)
        scope.items.extend([item.data for item in group])
    return bytes(request.SerializeToString())


def span_head(span: Item) -> Any:
    """Its ids and flags."""
    return _MESSAGES["Span"].FromString(span.data)


def rejected(response: bytes) -> int:
    """Raises DecodeError for what is no protobuf."""
    return max(int(_MESSAGES["Response"].FromString(response).partial_success.rejected), 0)


def retry_delay(status: bytes) -> float | None:
    """The seconds that a gRPC status asks for, if it has RetryInfo."""
    for detail in _MESSAGES["Status"].FromString(status).details:
        if detail.type_url.endswith(b"/google.rpc.RetryInfo"):
            delay = _MESSAGES["RetryInfo"].FromString(detail.value).retry_delay
            return float(delay.seconds + delay.nanos / 1e9)
    return None


def encode(event: Any, stream: AtofStream) -> Item:
    text = event.to_json()
    if stream.field_name_policy == "replace_dots":
        text = json.dumps(json.loads(text, object_hook=_without_dots), ensure_ascii=False, separators=(",", ":"))
    return Item(text.encode())


def pack_events(events: list[Item]) -> bytes:
    return b"".join(event.data + b"\n" for event in events)


def _without_dots(table: dict[str, Any]) -> dict[str, Any]:
    """{"a.b": 1, "a_b": 2} becomes {"a_b": 1, "a_b_2": 2}: keys with dots choose first."""
    renamed: dict[str, Any] = {}
    for key in sorted(table, key=lambda key: "." not in key):
        name = key.replace(".", "_")
        if name in renamed:
            name = next(other for number in count(2) if (other := f"{name}_{number}") not in renamed)
        renamed[name] = table[key]
    return renamed
