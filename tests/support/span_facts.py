"""Spans as sets of facts that two runs can be compared by. A fact is a span's place, a key and a value."""

import re
from collections import Counter

from relay_compat._verify import otlp

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
DURATIONS = ("gen_ai.response.time_to_first_chunk",)


def facts(spans):
    spans = sorted(spans, key=lambda span: span.proto.start_time_unix_nano)
    places = _places(spans)

    def masked(key, value):
        """An id becomes the place of the span that it names."""
        if key in DURATIONS:
            return type(value).__name__
        return UUID.sub(lambda found: str(places.get(bytes.fromhex(found[0].replace("-", ""))[8:], "id")), repr(value))

    found = set()
    for name, attributes, resource, scope, proto in spans:
        own = {
            "name": name,
            "kind": proto.kind,
            "status": (proto.status.code, proto.status.message),
            "parent": places.get(proto.parent_span_id),
            "sender": (sorted((resource | {"nemo_relay.version": "any"}).items()), scope),
            **attributes,
        }
        for index, event in enumerate(proto.events):
            own[f"event {index}"] = event.name
            own |= {f"event {index}: {key}": value for key, value in otlp.attributes(event.attributes).items()}
        found |= {(places[proto.span_id], key, masked(key, value)) for key, value in own.items()}
    return found


def share_equal(ours, theirs):
    return len(ours & theirs) / len(ours | theirs)


def _places(spans):
    """By span id: the name of its trace's root, and its number within that trace."""
    roots, counts, places = {}, Counter(), {}
    for span in spans:
        trace = span.proto.trace_id
        counts[trace] += 1
        places[span.proto.span_id] = roots.setdefault(trace, span.name), counts[trace]
    return places
