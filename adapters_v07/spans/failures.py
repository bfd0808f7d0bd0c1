"""Gives a failed span the types that 0.7 records, as far as 0.6's status text tells them."""

from relay_compat._sender.processors import metadata
from relay_compat._sender.processors.rewriting import Finished
from relay_compat._sender.projection import failures


def add_types(span: Finished) -> None:
    proto, rewriter = span.proto, span.rewriter
    metadata.set_description(span, failures.plain_description(proto.status.message))
    own = failures.described_types(span.category, proto.status.message)
    own |= {key: given for key in failures.TYPES if (given := metadata.at_end(span, key))}
    metadata.update_at_end(span, own)
    types = failures.settled_types(own, rewriter.child_failures.pop(proto.span_id, {}))
    if span.projection == "full":
        span.set(failures.ERROR_TYPE, types[failures.ERROR_TYPE])
    failures.add_exception_event(proto, types, proto.end_time_unix_nano)
    rewriter.note_failure(proto.parent_span_id, types)
