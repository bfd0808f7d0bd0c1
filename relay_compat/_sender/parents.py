"""Notices scopes that never ended, in any thread or task, by the spans that name them as their parent.

Following Relay's events would also show those without a finished child, but costs a tenth of an agent's turn.
"""

import threading
from collections import OrderedDict

from relay_compat._sender import wire

_MOST_REMEMBERED = 16_384
_HAS_REMOTE_PARENT = 0x200  # among a span's flags


class Parents:
    def __init__(self) -> None:
        self._lock = threading.Lock()  # Relay's spans and those made from events come on different threads
        self.awaited: set[bytes] = set()
        self._ended: OrderedDict[bytes, None] = OrderedDict()  # a child may outlive its parent

    def note(self, spans: list[wire.Item]) -> None:
        with self._lock:
            for span in map(wire.span_head, spans):
                self._note_end(span.span_id)
                if span.parent_span_id and not span.flags & _HAS_REMOTE_PARENT:
                    self._note_child(span.parent_span_id)

    def _note_end(self, span_id: bytes) -> None:
        self.awaited.discard(span_id)
        self._ended[span_id] = None
        if len(self._ended) > _MOST_REMEMBERED:
            self._ended.popitem(last=False)

    def _note_child(self, parent_id: bytes) -> None:
        if parent_id in self._ended:
            self._ended.move_to_end(parent_id)
        elif len(self.awaited) < _MOST_REMEMBERED:
            self.awaited.add(parent_id)
