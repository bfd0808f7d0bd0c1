"""A ratio sampler that works on Relay's trace ids.

Those are version 7 UUIDs. The SDK's sampler compares their last eight bytes with a bound, and since these begin with
fixed bits, it would keep nothing below a ratio of 0.5. So it is given a hash, which is the same in every process.
"""

from collections import OrderedDict
from functools import cache
from hashlib import blake2b
from typing import Any
from uuid import UUID

from relay_compat._plan.environment import Sampling
from relay_compat._sender import wire
from relay_compat._threads import importing

_MOST_REMEMBERED = 65_536
_remote_traces: OrderedDict[bytes, None] = OrderedDict()


def note_remote(trace_id: bytes) -> None:
    """Remembers that another Relay began the trace. No span shows that but the outermost, which ends last."""
    _remote_traces.pop(trace_id, None)
    _remote_traces[trace_id] = None
    if len(_remote_traces) > _MOST_REMEMBERED:
        _remote_traces.popitem(last=False)


def sampled(spans: list[wire.Item], sampling: Sampling) -> list[wire.Item]:
    if sampling.ratio == 1:
        return spans
    return [span for span in spans if is_kept(wire.span_head(span).trace_id, sampling)]


def is_kept(trace_id: bytes, sampling: Sampling) -> bool:
    if sampling.follows_parent and (trace_id in _remote_traces or UUID(bytes=trace_id).version != 7):
        return True  # another process or tracer began the trace, and Relay has obeyed its choice
    if not sampling.is_partial:
        return sampling.ratio == 1
    unbiased = int.from_bytes(blake2b(trace_id, digest_size=8).digest())
    return bool(_sampler(sampling.ratio).should_sample(None, unbiased, "").decision.is_sampled())


@cache
def _sampler(ratio: float) -> Any:
    with importing:
        from opentelemetry.sdk.trace.sampling import TraceIdRatioBased

    return TraceIdRatioBased(ratio)
