"""OTLP's messages, read only as deep as sending needs.

Requests for traces, logs and metrics have one layout: resources hold scopes, which hold items. Leaving each item as
bytes lets one queue count, split and join all three, at a fraction of the cost of parsing them. That layout is read and
written here by hand, since protobuf can't parse a message in parts, and one batch of Relay's may be of any size.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from io import BufferedIOBase, BytesIO
from itertools import groupby
from typing import Any, NamedTuple

from relay_compat._threads import importing

# The tags of the three fields that a resource and a scope each have. A request has only the first: its resources.
_FIRST, _ENTRIES, _SCHEMA_URL = b"\x0a", b"\x12", b"\x1a"

# The messages that protobuf parses for us, with the fields in the order of their numbers. A list means `repeated`.
_LAYOUTS: dict[str, dict[str, Any]] = {
    "Span": {"trace_id": "bytes", "span_id": "bytes", "state": "bytes", "parent_span_id": "bytes", "flags": "fixed32"},
    "Response": {"partial_success": "PartialSuccess"},
    "PartialSuccess": {"rejected": "int64"},
    "Status": {"code": "int64", "message": "bytes", "details": ["Detail"]},
    "Detail": {"type_url": "bytes", "value": "bytes"},
    "RetryInfo": {"retry_delay": "Duration"},
    "Duration": {"seconds": "int64", "nanos": "int64"},
}
_LATER_NUMBERS = {"flags": 16}


@dataclass
class Origin:
    """Who made an item. The items of one scope share it."""

    resource: bytes = b""
    resource_schema: bytes = b""
    scope: bytes = b""
    scope_schema: bytes = b""


_NO_ORIGIN = Origin()


class Item(NamedTuple):
    """An encoded span, log record, metric, ATOF event or ATIF trajectory."""

    data: bytes
    origin: Origin = _NO_ORIGIN


def unpack(request: bytes) -> list[Item]:
    """Returns the items of a request. Raises ValueError for what is none."""
    return [*read_items(BytesIO(request))]


def read_items(request: BufferedIOBase) -> Iterator[Item]:
    """Yields the items of a request as they are read. A schema URL follows its items, and is filled in afterwards."""
    for tag, length in _fields(request, math.inf):
        if tag == _FIRST:
            yield from _read_resource(request, length)
        else:
            _read(request, length)


def pack(items: Iterable[Item]) -> bytes:
    """Returns the request that holds these items."""
    parts = []
    for origin, group in groupby(items, key=lambda item: item.origin):
        entries = [part for item in group for part in _field(_ENTRIES, [item.data])]
        scope = _holder(origin.scope, entries, origin.scope_schema)
        parts += _field(_FIRST, _holder(origin.resource, _field(_ENTRIES, scope), origin.resource_schema))
    return b"".join(parts)


def _read_resource(request: BufferedIOBase, size: int) -> Iterator[Item]:
    resource, origins = b"", []
    for tag, length in _fields(request, size):
        if tag == _ENTRIES:
            origins.append(Origin(resource))
            yield from _read_scope(request, length, origins[-1])
            continue
        value = _read(request, length)
        if tag == _FIRST:
            resource = value
        elif tag == _SCHEMA_URL:
            for origin in origins:
                origin.resource_schema = value


def _read_scope(request: BufferedIOBase, size: int, origin: Origin) -> Iterator[Item]:
    for tag, length in _fields(request, size):
        value = _read(request, length)
        if tag == _ENTRIES:
            yield Item(value, origin)
        elif tag == _FIRST:
            origin.scope = value
        elif tag == _SCHEMA_URL:
            origin.scope_schema = value


def _fields(stream: BufferedIOBase, size: float) -> Iterator[tuple[bytes, int]]:
    """Yields the tag and the length of each field in the next `size` bytes. The caller reads the field's value."""
    while size > 0 and (tag := stream.read(1)):
        length = shift = 0
        while (byte := _read(stream, 1)[0]) & 0x80:
            length, shift = length | (byte & 0x7F) << shift, shift + 7
        length |= byte << shift
        size -= 2 + shift // 7 + length
        if tag[0] & 0x87 != 2 or length >= 2**31:  # all the fields are short-tagged and length-delimited
            raise ValueError("not an OTLP request")
        yield tag, length
    if size not in (0, math.inf):
        raise ValueError("an OTLP request that is cut short")


def _read(stream: BufferedIOBase, length: int) -> bytes:
    if len(data := stream.read(length)) < length:
        raise ValueError("an OTLP request that is cut short")
    return data


def _holder(own: bytes, entries: list[bytes], schema_url: bytes) -> list[bytes]:
    """Returns the parts of a resource's or a scope's message."""
    before = _field(_FIRST, [own]) if own else []
    after = _field(_SCHEMA_URL, [schema_url]) if schema_url else []
    return [*before, *entries, *after]


def _field(tag: bytes, parts: list[bytes]) -> list[bytes]:
    head, length = bytearray(tag), sum(map(len, parts))
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    head.append(length)
    return [bytes(head), *parts]


def span_head(span: Item) -> Any:
    """Parses a span's ids and flags."""
    return _messages()["Span"].FromString(span.data)


def rejected(response: bytes) -> int:
    """Returns the number of items that a response rejects. Raises ValueError for what is no protobuf."""
    return max(int(_parse("Response", response).partial_success.rejected), 0) if response else 0


def retry_delay(status: bytes) -> float | None:
    """Returns the seconds that a gRPC status asks for, if it has RetryInfo."""
    for detail in _parse("Status", status).details:
        if detail.type_url.endswith(b"/google.rpc.RetryInfo"):
            delay = _parse("RetryInfo", detail.value).retry_delay
            return float(delay.seconds + delay.nanos / 1e9)
    return None


def _parse(name: str, data: bytes) -> Any:
    message = _messages()[name]
    from google.protobuf.message import DecodeError

    try:
        return message.FromString(data)
    except DecodeError:
        raise ValueError(f"not a {name}") from None


@cache
def _messages() -> dict[str, Any]:
    with importing:
        from google.protobuf import descriptor_pb2, message_factory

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
