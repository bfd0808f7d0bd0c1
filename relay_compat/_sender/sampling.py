"""A ratio sampler that works on Relay's trace ids.

Those are version 7 UUIDs. The usual sampler compares their last eight bytes with a bound, and since these begin with
fixed bits, it keeps nothing below a ratio of 0.5. A hash has no such bias, and is the same in every process.
"""

from hashlib import blake2b
from uuid import UUID

from relay_compat._plan.environment import Sampling
from relay_compat._sender import wire


def sampled(spans: list[wire.Item], sampling: Sampling) -> list[wire.Item]:
    if sampling.ratio == 1:
        return spans
    return [span for span in spans if is_kept(wire.span_head(span).trace_id, sampling)]


def is_kept(trace_id: bytes, sampling: Sampling) -> bool:
    if sampling.follows_parent and UUID(bytes=trace_id).version != 7:
        return True  # another tracer began the trace, and Relay has obeyed its choice
    return int.from_bytes(blake2b(trace_id, digest_size=8).digest()) < sampling.ratio * 2**64
