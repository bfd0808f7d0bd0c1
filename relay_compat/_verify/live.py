"""For `--live`: hands what a loopback receiver got to the sender, for the real destination.

Releases differ in what they say of a failed delivery, and 0.6 says nothing; this way the answer is seen on all of them.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import closing

from relay_compat._document import urls
from relay_compat._document.destinations import Destination
from relay_compat._findings import Finding, error, warning
from relay_compat._plan.environment import is_compressed
from relay_compat._releases import Release
from relay_compat._sender.transports import Undelivered, open_transport
from relay_compat._sender.transports.base import NO_ANSWER
from relay_compat._verify.capture import Target
from relay_compat._verify.receivers import Request

_REACH_SECONDS = 3
_RELAYS_HEADERS = "x-nemo-relay-"


def forward(target: Target, release: Release) -> Iterator[Finding]:
    """Sends a target's requests on, and leaves its receiver only those that the real destination accepted."""
    requests = target.requests
    accepted: list[Request] = []
    origin = target.destination.table.origin
    for problem in _problems(target, requests, accepted):
        make, code = (error, "delivery-failed") if problem.is_certain else (warning, "delivery-unconfirmed")
        message = f"on Relay {release}, {target.destination.target} {_worded(problem)}"
        yield make(code, message, field=origin.field, path=origin.path, hint=problem.hint)
    for request in requests[len(accepted) :]:
        if target.receiver:
            target.receiver.requests.remove(request)


def _worded(problem: Undelivered) -> str:
    if problem.cause == NO_ANSWER:
        return "gave no answer in time"
    if problem.cause.startswith(("HTTP", "gRPC")):
        return f"answered {problem}"
    return f"can't be reached: {problem}" if problem.may_retry else f"didn't take it: {problem}"


def _problems(target: Target, requests: list[Request], accepted: list[Request]) -> Iterator[Undelivered]:
    """Ends at the first sure failure."""
    try:
        if target.receiver:
            yield from _send(target.destination, requests, accepted)
        elif not target.folder:
            _reach(target.destination.url or "")
    except Undelivered as problem:
        yield problem
    except (OSError, ValueError, ImportError) as problem:
        yield Undelivered(getattr(problem, "strerror", None) or str(problem), may_retry=isinstance(problem, OSError))


def _send(destination: Destination, requests: list[Request], accepted: list[Request]) -> Iterator[Undelivered]:
    with closing(open_transport(destination, compress=is_compressed(destination, os.environ))) as transport:
        for request in requests:
            headers = {name: value for name, value in request.headers.items() if name.startswith(_RELAYS_HEADERS)}
            try:
                if rejected := transport.send(request.body, headers=headers):
                    raise Undelivered(f"the collector rejected {rejected} of what it was sent")
            except Undelivered as problem:
                if problem.is_certain:
                    raise
                yield problem
            accepted.append(request)


def _reach(url: str) -> None:
    """A signed S3 request can't be passed on, so Relay has sent it itself."""
    if parts := urls.split(url):
        port = parts.port or (443 if parts.scheme == "https" else 80)
        socket.create_connection((str(parts.hostname), port), _REACH_SECONDS).close()
