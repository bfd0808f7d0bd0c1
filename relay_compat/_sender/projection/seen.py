"""A scope's start or end. Relay converts a part of an event whenever it is asked for, so each is kept here."""

from typing import Any

from relay_compat._sender.projection.decoding import Decoder, Reply, Request
from relay_compat._sender.projection.values import Json, table

_UNREAD = object()


class Seen:
    __slots__ = ("_data", "category", "event", "metadata", "name", "reply", "request")

    def __init__(self, event: Any) -> None:
        self.event = event
        self.name: str = event.name
        self.category: str = event.category
        self.metadata = table(event.metadata)
        self.request: Request | None = None
        self.reply: Reply | None = None
        self._data: Any = _UNREAD

    @property
    def data(self) -> Any:
        if self._data is _UNREAD:
            self._data = self.event.data
        return self._data

    @property
    def sources(self) -> tuple[Any, ...]:
        """Where hints are looked for. A request's payload has only headers and content, and is costly to fetch."""
        return (self.metadata,) if self.request else (self.metadata, self.data)

    @property
    def profile(self) -> Json:
        return table(self.event.category_profile)

    def decode_request(self, decoder: Decoder) -> None:
        annotation = self.event.annotated_request
        match None if annotation else self.data:
            case {"headers": dict(), "content": dict(content)}:
                self.request = decoder.request(self.name, None, content)
            case _:
                self.request = decoder.request(self.name, annotation, {})

    def decode_reply(self, decoder: Decoder) -> None:
        self.reply = decoder.reply(self.event.annotated_response, lambda: table(self.data))
