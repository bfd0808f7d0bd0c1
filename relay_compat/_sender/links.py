"""Moves Relay's spans and logs to the trace, and under the parent, that the hooks noted when they began.

Relay makes its own ids, and can't be told of a parent from the OpenTelemetry SDK, nor of a W3C one before 0.10. The
program's threads write the tables here and the sender's read them, with no lock, which a fork might inherit held.
"""

from bisect import bisect_right, insort
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar

from relay_compat._sender.wire import Item
from relay_compat._threads import importing

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_MOST_SPANS = 65_536  # twice what one of Relay's exporters may have queued
_MOST_WINDOWS = 16_384
_MOST_OVERLAPPING_WINDOWS = 256
_SAMPLED, _KNOWS_IF_REMOTE, _IS_REMOTE = 0x1, 0x100, 0x200  # a span's flags


class Link(NamedTuple):
    """Where a span of Relay's belongs."""

    trace_id: bytes
    is_sampled: bool
    is_moved: bool = False  # false if Relay puts it there by itself
    trace_state: str = ""
    sdk_span_id: int = 0  # of the nearest span of the SDK above it, if there is one
    parent_id: bytes = b""  # empty if Relay's own parent is the right one
    is_parent_remote: bool = False

    def inherited(self) -> "Link":
        """Returns the link of the spans that Relay makes this one's children."""
        return self._replace(parent_id=b"", is_parent_remote=False) if self.parent_id else self


class Recent(Generic[_Key, _Value]):
    """A table that keeps at least the last `size` entries that were put, and at most twice as many."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._newer: dict[_Key, _Value] = {}
        self._older: dict[_Key, _Value] = {}

    def __bool__(self) -> bool:
        return bool(self._newer or self._older)

    def get(self, key: _Key) -> _Value | None:
        return self._newer.get(key) or self._older.get(key)

    def put(self, key: _Key, value: _Value) -> None:
        if len(self._newer) >= self._size:
            self._older, self._newer = self._newer, {}
        self._newer[key] = value


@dataclass(slots=True, eq=False)
class Window:
    """The time in which Relay began spans whose ids it never tells.

    Those are a mark's, a guardrail's, and that of a managed call which an intercept answered.
    """

    link: Link | None
    parent_ids: tuple[bytes, ...]  # those that Relay may have given them
    is_mark: bool
    began: int
    ended: int | None = None


exporters: set[object] = set()  # those that are sending spans through here
_open: dict[bytes, Link] = {}  # by span id
_recent: Recent[bytes, Link] = Recent(_MOST_SPANS)
_windows: list[Window] = []  # by their beginning
_beginning = attrgetter("began")


def span_id_of(uuid: str) -> bytes:
    return bytes.fromhex(uuid[19:23] + uuid[24:])


def find(span_id: bytes) -> Link | None:
    return _open.get(span_id) or _recent.get(span_id)


def note_start(span_id: bytes, link: Link) -> None:
    _open[span_id] = link
    if len(_open) > _MOST_SPANS:  # a program may leave any number open
        for oldest in [*_open][: _MOST_SPANS // 2]:
            note_end(oldest)


def note_end(span_id: bytes) -> None:
    if link := _open.get(span_id):
        _recent.put(span_id, link)
        _open.pop(span_id, None)


def note_window(window: Window) -> None:
    global _windows
    if len(_windows) >= 2 * _MOST_WINDOWS:
        _windows = _windows[_MOST_WINDOWS:]  # a new list, since a reader may be inside the old one
    insort(_windows, window, key=_beginning)


def move_spans(items: list[Item]) -> tuple[list[Item], list[Item]]:
    """Returns the spans that the application's sampler has kept, and those that ours has yet to decide on."""
    if not (_open or _recent or _windows):
        return [], items
    kept: list[Item] = []
    undecided: list[Item] = []
    for item in items:
        span = _messages()["span"].FromString(item.data)
        link = find(span.span_id) or _link_of_untold(span)
        if link is None or not link.is_moved:
            undecided.append(item)
        elif link.is_sampled:
            span.trace_id, span.trace_state = link.trace_id, link.trace_state
            if link.parent_id:
                span.parent_span_id = link.parent_id
                span.flags = _SAMPLED | _KNOWS_IF_REMOTE | (_IS_REMOTE if link.is_parent_remote else 0)
            (kept if link.sdk_span_id else undecided).append(Item(span.SerializeToString(), item.origin))
    return kept, undecided


def move_logs(items: list[Item]) -> list[Item]:
    """Logs aren't sampled: those of an unsampled trace say so in their flags."""
    return [*map(_moved_log, items)] if _open or _recent or _windows else items


def _moved_log(item: Item) -> Item:
    record = _messages()["log"].FromString(item.data)
    windows = _windows_around(record.span_id, record.time_unix_nano, record.time_unix_nano)
    link = _agreed_link([each for each in windows if each.is_mark]) or _link_below(record.span_id)
    if link is None or not link.is_moved:
        return item
    record.trace_id, record.span_id = link.trace_id, link.parent_id or record.span_id
    record.flags = _SAMPLED if link.is_sampled else 0
    return Item(record.SerializeToString(), item.origin)


def _link_of_untold(span: Any) -> Link | None:
    start, end = span.start_time_unix_nano, span.end_time_unix_nano
    windows = _windows_around(span.parent_span_id, start, end)
    marks = [each for each in windows if each.is_mark and start == end]
    return _agreed_link(marks or [each for each in windows if not each.is_mark]) or _link_below(span.parent_span_id)


def _link_below(parent_id: bytes) -> Link | None:
    link = find(parent_id)
    return link and link.inherited()


def _windows_around(parent_id: bytes, start: int, end: int) -> list[Window]:
    windows = _windows
    after = bisect_right(windows, start, key=_beginning)
    nearby = windows[max(after - _MOST_OVERLAPPING_WINDOWS, 0) : after]
    return [each for each in nearby if (each.ended is None or end <= each.ended) and parent_id in each.parent_ids]


def _agreed_link(windows: list[Window]) -> Link | None:
    """A span that may belong to either of two requests is better left where it is than put in the wrong trace."""
    links = {each.link for each in windows}
    return links.pop() if len(links) == 1 else None


@cache
def _messages() -> dict[str, Any]:
    with importing:
        from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
        from opentelemetry.proto.trace.v1.trace_pb2 import Span

    return {"span": Span, "log": LogRecord}
