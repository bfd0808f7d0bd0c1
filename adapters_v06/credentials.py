"""Keeps credential headers out of Relay 0.6's events, as later lines do. The provider still gets them."""

from collections.abc import Callable
from itertools import count
from typing import Any

from relay_compat._registry import bind

relay = bind(__package__)

_HEADERS = frozenset(
    ("authorization", "proxy-authorization", "cookie", "x-api-key", "api-key", "anthropic-api-key", "x-goog-api-key")
)
# First, so that no other sanitizer sees a credential, and last, so that none adds one. Names settle equal priorities.
_TURNS = {"!first": -(2**31), "~last": 2**31 - 1}
_serials = count()


def strip() -> Callable[[], None]:
    """Strips them until the returned function is called. Several callers don't affect each other."""
    serial = next(_serials)
    priorities = {f"{turn}.relay_compat.credentials.{serial}": priority for turn, priority in _TURNS.items()}
    for name, priority in priorities.items():
        relay.guardrails.register_llm_sanitize_request(name, priority, _without_credentials)

    def undo() -> None:
        for name in priorities:
            relay.guardrails.deregister_llm_sanitize_request(name)

    return undo


def _without_credentials(request: Any) -> Any:
    try:
        headers = request.headers
        kept = {name: value for name, value in headers.items() if name.lower() not in _HEADERS}
        return request if len(kept) == len(headers) else relay.LLMRequest(kept, request.content)
    except BaseException:  # Relay would swallow it, and export the request as it is
        return relay.LLMRequest({}, {})
