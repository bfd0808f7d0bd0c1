"""How much a destination's outbox holds, how it batches, and how long it keeps trying."""

import math
import os
from typing import NamedTuple

from relay_compat._convert.narrowing import BATCH_VARIABLES
from relay_compat._prepare.routing import Route
from relay_compat._sender.transports.base import LONGEST_TIMEOUT

QUEUE_BYTES = 64 * 2**20
REQUEST_BYTES = 10**6  # within nginx's usual limit, and a quarter of gRPC's
_USUAL_BATCH = 512
_USUAL_DELAY_MILLIS = 5000
_BRIEF_RETRY_SECONDS = 0.5  # about what Relay 0.11 does


class Limits(NamedTuple):
    retry_seconds: float  # for how long the destination may have been failing, and data still be kept
    batch_size: int = _USUAL_BATCH
    delay: float = 0  # how long a batch that isn't full waits
    queue_size: int | None = None  # in items, beside the cap in bytes


def limits_of(route: Route) -> Limits:
    table, section = route.destination.table, route.destination.sections[-1]
    limits = Limits(math.inf if route.is_reliable else _BRIEF_RETRY_SECONDS)
    if route.signal == "metrics":  # Relay has batched them already
        return limits
    if route.signal == "events":
        return limits._replace(batch_size=1) if table.transport == "http_post" else limits
    if route.signal == "logs":
        queue, batch, delay = (getattr(section, name) for name in BATCH_VARIABLES)
    else:
        queue, batch, delay = (getattr(table, name) or _number(variable) for name, variable in BATCH_VARIABLES.items())
    queue = None if route.is_reliable else queue  # a count that suits a burst would cut an outage short
    return limits._replace(
        batch_size=min(batch or _USUAL_BATCH, queue or batch or _USUAL_BATCH),
        delay=min((delay or _USUAL_DELAY_MILLIS) / 1000, LONGEST_TIMEOUT),
        queue_size=queue,
    )


def _number(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return (text.isdecimal() and int(text)) or None
