"""The attributes of a span, a span event or a resource, by name."""

from collections.abc import Iterator, Mapping
from typing import Any

from relay_compat._sender.projection.values import encode_value


class Editable:
    """Relay repeats some keys, and the last one counts."""

    __slots__ = ("_pairs", "proto")

    def __init__(self, proto: Any) -> None:
        self.proto = proto
        self._pairs = {pair.key: pair for pair in proto.attributes}

    def __contains__(self, key: str) -> bool:
        return key in self._pairs

    def __iter__(self) -> Iterator[str]:
        return iter(self._pairs)

    def text(self, key: str) -> str:
        """Empty where it is missing, or isn't text."""
        return self._pairs[key].value.string_value if key in self._pairs else ""

    def number(self, key: str) -> int:
        return self._pairs[key].value.int_value if key in self._pairs else 0

    def encoded(self, key: str) -> Any:
        return self._pairs[key].value

    def set(self, key: str, value: Any) -> None:
        if key not in self._pairs:
            self._pairs[key] = self.proto.attributes.add(key=key)
        encode_value(self._pairs[key].value, value)

    def update(self, attributes: Mapping[str, Any]) -> None:
        """None is left out."""
        for key, value in attributes.items():
            if value is not None:
                self.set(key, value)

    def remove(self, *keys: str) -> None:
        if gone := {key for key in keys if self._pairs.pop(key, None) is not None}:
            pairs = self.proto.attributes
            for index in reversed([index for index, pair in enumerate(pairs) if pair.key in gone]):
                del pairs[index]


def spans_in(request: Any) -> Iterator[Any]:
    for sender in request.resource_spans:
        for scope in sender.scope_spans:
            yield from scope.spans
