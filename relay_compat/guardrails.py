"""`nemo_relay.guardrails`, with sanitizers that take either release's form and always fail closed."""

from typing import Protocol

from relay_compat._runtime import callbacks
from relay_compat._runtime.calls import Callback, calls
from relay_compat._written_for.views import other_names

__getattr__, __dir__ = other_names(globals())


class _Register(Protocol):
    def __call__(self, name: str, priority: int, guardrail: Callback) -> None: ...


def _registrar(kind: str) -> _Register:
    def register(name: str, priority: int, guardrail: Callback) -> None:
        """Registers a guardrail for the whole process, or raises if its form can't work on this release."""
        relays = getattr(calls().relay.guardrails, f"register_{kind}")
        relays(name, priority, callbacks.guardrail(kind, name, guardrail))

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
