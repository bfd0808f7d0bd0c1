"""What an HTTP answer means, by the OTLP specification."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from google.protobuf.message import DecodeError
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from relay_compat._document.destinations import SIGNALS, Destination
from relay_compat._document.hub import Otlp
from relay_compat._sender import wire
from relay_compat._sender.transports.base import CREDENTIALS_HINT, Undelivered

_RETRIED = (429, 502, 503, 504)
_TOO_LARGE = 413
_NOT_OTLP = "an answer that isn't OTLP"
_LOGIN_HINT = "the URL may lead to a login page or a web interface, and not to a collector"


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


def rejected(answer: Answer, destination: Destination) -> int:
    """How many items a successful answer rejects. Any other raises Undelivered."""
    if not 200 <= answer.status < 300:
        raise Undelivered(
            f"HTTP {answer.status}",
            _hint(answer.status, destination),
            may_retry=answer.status in _RETRIED,
            retry_after=_retry_after(answer),
            is_too_large=answer.status == _TOO_LARGE,
        )
    if not isinstance(destination.table, Otlp) or not answer.body:
        return 0
    kind = answer.headers.get("content-type", "").lower()
    if "html" in kind or answer.body.lstrip().startswith(b"<"):
        raise Undelivered(_NOT_OTLP, _LOGIN_HINT)
    with suppress(DecodeError, ValueError, TypeError, AttributeError):
        if "json" in kind:
            return _rejected_in_json(answer.body)
        if not kind.startswith("text/"):
            return wire.rejected(answer.body)
    raise Undelivered(_NOT_OTLP, "some backends answer so on success; look for the data there", is_certain=False)


def _rejected_in_json(body: bytes) -> int:
    """Some collectors answer in OTLP's JSON form, whatever they were sent."""
    response = json.loads(body)
    if not response.keys() <= {"partialSuccess"}:
        raise ValueError(_NOT_OTLP)
    partial = response.get("partialSuccess") or {}
    return sum(int(number) for key, number in partial.items() if key.startswith("rejected"))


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
    path = f"/v1/{destination.kind if destination.kind in SIGNALS else 'traces'}"
    is_base_url = isinstance(destination.table, Otlp) and not urlsplit(str(destination.url)).path.endswith(path)
    if status in (404, 405) and is_base_url:
        return f"a URL with a path is used as it is; most collectors want it to end in {path}"
    return None
