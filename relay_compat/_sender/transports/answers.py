"""What an HTTP answer means: by the OTLP specification, and by what collectors and gateways really send."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from relay_compat._document.destinations import SIGNALS, Destination
from relay_compat._document.models import Otlp
from relay_compat._sender import wire
from relay_compat._sender.transports.base import CREDENTIALS_HINT, Undelivered

PROXY_HINT = "check HTTP_PROXY, HTTPS_PROXY and ALL_PROXY, or list the host in NO_PROXY"
_PROXY_LOGIN, _TOO_LARGE = 407, 413
_RETRIED = (429, 502, 503, 504)
_RETRIED_BEYOND_OTLP = (408, 500)  # only OTLP forbids it
_NOT_OTLP = "an answer that isn't OTLP"
_LOGIN_HINT = "the URL may lead to a login page or a web interface, and not to a collector"
_LOOK_HINT = "some backends answer so on success; look for the data there"


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def rejected(answer: Answer, destination: Destination) -> int:
    """Returns the number of items that a successful answer rejects. Any other answer raises Undelivered."""
    if not 200 <= answer.status < 300:
        raise _refusal(answer, destination)
    if not isinstance(destination.table, Otlp) or not answer.body:
        return 0
    kind = answer.headers.get("content-type", "").lower()
    # Before the test for HTML, since a response whose one field has 60 bytes begins with a line end and "<".
    if "protobuf" in kind or answer.body.startswith(b"\n"):
        with suppress(ValueError):
            return wire.rejected(answer.body)
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        return _rejected_in_json(answer.body)
    if "html" in kind or answer.body.lstrip().startswith(b"<"):
        raise Undelivered(_NOT_OTLP, _LOGIN_HINT)
    raise Undelivered(_NOT_OTLP, _LOOK_HINT, is_certain=False)


def _rejected_in_json(body: bytes) -> int:
    """Reads OTLP's JSON form, in which unknown fields are to be ignored: Langfuse answers with a job of its own."""
    response = json.loads(body)
    is_denied = response.get("success") is False or response.get("ok") is False
    if is_denied or response.get("error") or response.get("errors") or response.get("status") == "error":
        raise Undelivered("an error in the body of a successful answer", "the backend's own log may name it")
    partial = response.get("partialSuccess") or response.get("partial_success") or {}
    return sum(max(int(number), 0) for key, number in partial.items() if key.startswith("rejected"))


def refused_by_proxy(status: int) -> Undelivered:
    """The destination has seen nothing, so the data is kept for when the proxy lets it pass."""
    hint = "put the proxy's user and password in its variable's URL" if status == _PROXY_LOGIN else PROXY_HINT
    return Undelivered(f"HTTP {status} from the proxy", hint, may_retry=True)


def _refusal(answer: Answer, destination: Destination) -> Undelivered:
    status = answer.status
    if status == _PROXY_LOGIN:
        return refused_by_proxy(status)
    return Undelivered(
        f"HTTP {status}",
        _hint(status, destination),
        may_retry=status in _RETRIED or (status in _RETRIED_BEYOND_OTLP and not isinstance(destination.table, Otlp)),
        retry_after=_retry_after(answer),
        may_be_the_request=status in (500, 502, 504),
        is_too_large=status == _TOO_LARGE,
    )


def _retry_after(answer: Answer) -> float:
    try:
        return Retry().parse_retry_after(answer.headers.get("retry-after", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return 0


def _hint(status: int, destination: Destination) -> str | None:
    if status in (401, 403):
        return CREDENTIALS_HINT
    if 300 <= status < 400:
        return f"only 307 and 308 are followed; {_LOGIN_HINT}"
    if not isinstance(destination.table, Otlp):
        return None
    path = f"/v1/{destination.kind if destination.kind in SIGNALS else 'traces'}"
    if status in (404, 405) and not urlsplit(str(destination.url)).path.endswith(path):
        return f"a URL with a path is used as it is; most collectors want it to end in {path}"
    return None
