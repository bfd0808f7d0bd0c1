"""`nemo_relay.scope_local`: the forms of `guardrails` and `subscribers` that last until their scope closes."""

from typing import Any, Protocol

from relay_compat._runtime import callbacks
from relay_compat._runtime.calls import Callback, calls
from relay_compat._written_for.views import other_names

__getattr__, __dir__ = other_names(globals())


def register_subscriber(scope_handle: Any, name: str, callback: Callback) -> None:
    """Has `callback(event)` called for every later event within a scope."""
    calls().relay.scope_local.register_subscriber(scope_handle, name, callbacks.subscriber(name, callback))


class _Register(Protocol):
    def __call__(self, scope_handle: Any, name: str, priority: int, guardrail: Callback) -> None: ...


def _registrar(kind: str) -> _Register:
    def register(scope_handle: Any, name: str, priority: int, guardrail: Callback) -> None:
        """Registers a guardrail within a scope, or raises if its form can't work on this release."""
        relays = getattr(calls().relay.scope_local, f"register_{kind}")
        relays(scope_handle, name, priority, callbacks.guardrail(kind, name, guardrail))

    register.__name__ = register.__qualname__ = f"register_{kind}"
    return register


register_mark_sanitize = _registrar("mark_sanitize")
register_scope_sanitize_start = _registrar("scope_sanitize_start")
register_scope_sanitize_end = _registrar("scope_sanitize_end")
register_tool_sanitize_request = _registrar("tool_sanitize_request")
register_tool_sanitize_response = _registrar("tool_sanitize_response")
register_llm_sanitize_request = _registrar("llm_sanitize_request")
register_llm_sanitize_response = _registrar("llm_sanitize_response")
register_tool_conditional_execution = _registrar("tool_conditional_execution")
register_llm_conditional_execution = _registrar("llm_conditional_execution")
