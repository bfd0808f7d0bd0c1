"""Runs a redaction policy as the newest line does, on a release that would remove less.

Each sanitizer fails closed: if it raises, Relay leaves the payload out of the event.
"""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from itertools import count
from typing import Any

from relay_compat._errors import RelayCompatError
from relay_compat._redaction.policy import Policy
from relay_compat._redaction.preset import PresetSanitizers
from relay_compat._redaction.sanitizers import Callback
from relay_compat._registry import installed_adapter, installed_relay

_serials = count()


def install(policy: Policy) -> Callable[[], None]:
    """Redacts every event until the returned function is called."""
    for_release, guardrails, serial = installed_adapter().sanitizers(), installed_relay().guardrails, next(_serials)
    with ExitStack() as undo:
        for index, profile in enumerate(policy.profiles):
            sanitizers = PresetSanitizers(profile) if profile.builtin.preset else for_release(profile, policy.codec)
            name = f"relay_compat.redaction.{serial}.{index:06}"  # names settle equal priorities
            for kind, sanitizer in sanitizers.by_kind().items():
                guarded = for_release.fit(kind, partial(_guarded, profile.field, sanitizer))
                getattr(guardrails, f"register_{kind}")(name, profile.priority, guarded)
                undo.callback(getattr(guardrails, f"deregister_{kind}"), name)
        return undo.pop_all().close


def _guarded(field: str, sanitizer: Callback, *arguments: Any) -> Any:
    """Relay prints what a sanitizer raises, and an exception's own text may quote the payload."""
    try:
        return sanitizer(*arguments)
    except Exception as problem:
        cause = f"{field} raised {type(problem).__name__}"
        _warn_once(cause)
        raise RelayCompatError(cause) from None


@cache
def _warn_once(cause: str) -> None:
    logging.getLogger("relay_compat").warning("%s; whenever it does, the payload is left out", cause)
