"""How Relay 0.6 takes calls and callbacks: its sanitizers fail open, and its events hold credential headers.

0.6 exports the raw payload when a tool or LLM sanitizer raises, and a null result lets the call's `data` and annotation
through. But it runs those sanitizers and then the event's own on one thread, so a verdict kept for that thread lets an
event sanitizer of ours finish the job.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from functools import cache, partial
from itertools import count
from threading import get_ident
from typing import Any

from adapters_v06.call_uuids import identify_call
from relay_compat._registry import bind
from relay_compat._runtime import hooks
from relay_compat._runtime.callbacks import as_json, checked_sanitizer
from relay_compat._runtime.calls import Callback, Calls, SanitizerContext

relay = bind(__package__)

_HEADERS = frozenset(
    ("authorization", "proxy-authorization", "cookie", "x-api-key", "api-key", "anthropic-api-key", "x-goog-api-key")
)
# First, so that no other sanitizer sees a credential, and last, so that none adds one. Names settle equal priorities.
_TURNS = {"!first": -(2**31), "~last": 2**31 - 1}
_serials = count()
_FIRST = -(2**31)
# The kinds of sanitizer that fail open, and how many arguments Relay gives each.
_FAILING_OPEN = {
    "tool_sanitize_request": 2,
    "tool_sanitize_response": 2,
    "llm_sanitize_request": 1,
    "llm_sanitize_response": 1,
}


class _FailsClosed(partial[Any]):
    """Marks a sanitizer that needs no further guard."""


def strip_credentials() -> Callable[[], None]:
    """Strips them until the returned function is called. Several callers don't affect each other."""
    serial = next(_serials)
    priorities = {f"{turn}.relay_compat.credentials.{serial}": priority for turn, priority in _TURNS.items()}
    for name, priority in priorities.items():
        relay.guardrails.register_llm_sanitize_request(name, priority, _FailsClosed(_without_credentials))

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


class _Verdict(Enum):
    OMIT = auto()
    WANTED_CODEC = auto()  # told that there is none, the sanitizer left the payload as it was


# By thread, category and phase. A threading.local wouldn't outlive one callback on a native thread.
_verdicts: dict[tuple[int, str, str], _Verdict] = {}
# By thread: the raw response of the `llm.call_end` in progress, if it was given an annotation.
_annotated_responses: dict[int, Any] = {}


def fit_sanitizer(kind: str, sanitizer: Callback) -> Callback:
    category, _, payload = kind.partition("_sanitize_")
    if category not in ("tool", "llm"):
        return sanitizer  # an event's own sanitizers fail closed already
    phase = "start" if payload == "request" else "end"
    _finish_events(phase)
    return _FailsClosed(_sanitize_tool if category == "tool" else _sanitize_llm, sanitizer, phase)


@cache
def guard_plain_sanitizers() -> None:
    """From now on, a sanitizer that is registered through `nemo_relay` itself fails closed too."""
    wrappers: dict[str, Callback] = {"register_plugin": lambda register, kind, plugin: register(kind, _Plugin(plugin))}
    for kind in _FAILING_OPEN:
        wrappers[f"register_{kind}_guardrail"] = wrappers[f"scope_register_{kind}_guardrail"] = partial(_register, kind)
    hooks.wrap(hooks.Layer.ADAPTER, wrappers)


def _register(kind: str, register: Callback, *arguments: Any) -> Any:
    *scope, name, priority, sanitizer = arguments
    if not isinstance(sanitizer, _FailsClosed):
        sanitizer = fit_sanitizer(kind, checked_sanitizer(kind, name, sanitizer, _FAILING_OPEN[kind]))
    return register(*scope, name, priority, sanitizer)


class _Plugin:
    """A program's plugin, whose context guards the sanitizers that it is given."""

    def __init__(self, plugin: Any) -> None:
        self._plugin = plugin

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plugin, name)

    def register(self, plugin_config: Any, context: Any) -> Any:
        return self._plugin.register(plugin_config, _PluginContext(context))


class _PluginContext:
    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        method, kind = getattr(self._context, name), name.removeprefix("register_").removesuffix("_guardrail")
        if kind not in _FAILING_OPEN:
            return method
        return lambda name, priority, callback: _register(kind, method, name, priority, callback)


def _sanitize_tool(sanitizer: Callback, phase: str, name: str, payload: Any) -> Any:
    key = (get_ident(), "tool", phase)
    try:
        if key not in _verdicts:
            return sanitizer(name, payload)
    except BaseException:
        _verdicts[key] = _Verdict.OMIT
    return None


def _sanitize_llm(sanitizer: Callback, phase: str, payload: Any) -> Any:
    key, context = (get_ident(), "llm", phase), SanitizerContext()
    try:
        if _verdicts.get(key) is not _Verdict.OMIT:
            before = payload.content if phase == "start" else as_json(relay, payload)
            if (result := sanitizer(payload, context)) is not None:
                if context.consulted and before == (result.content if phase == "start" else result):
                    _verdicts[key] = _Verdict.WANTED_CODEC
                return result
    except BaseException:
        pass  # it is logged, and must not reach Relay
    _verdicts[key] = _Verdict.OMIT
    return relay.LLMRequest({}, {}) if phase == "start" else None


@cache
def _finish_events(phase: str) -> None:
    register = getattr(relay.guardrails, f"register_scope_sanitize_{phase}")
    with suppress(RuntimeError):  # another thread has just done it
        register("relay_compat.omit", _FIRST, partial(_finish, phase))
        if phase == "end":
            hooks.wrap(hooks.Layer.ADAPTER, {"llm_call_end": _end_call})


def _end_call(native: Callback, handle: Any, response: Any, **options: Any) -> Any:
    if options.get("annotated_response") is None:
        return native(handle, response, **options)
    _annotated_responses[get_ident()] = response
    try:
        return native(handle, response, **options)
    finally:
        _annotated_responses.pop(get_ident(), None)


def _finish(phase: str, event: Any, fields: dict[str, Any]) -> dict[str, Any]:
    verdict = _verdicts.pop((get_ident(), event.category, phase), None)
    profile = fields["category_profile"] or {}
    annotation = "annotated_request" if phase == "start" else "annotated_response"
    if verdict is _Verdict.WANTED_CODEC and annotation in profile:
        _warn_of_codec()
        verdict = _Verdict.OMIT
    if verdict is _Verdict.OMIT:
        fields["data"] = None
    if annotation in profile and (verdict is _Verdict.OMIT or _annotates_raw_response(fields["data"])):
        del profile[annotation]
    return fields


def _annotates_raw_response(sanitized: Any) -> bool:
    """Whether the annotation is one given to `llm.call_end`, for a response that a sanitizer has since changed."""
    return get_ident() in _annotated_responses and as_json(relay, _annotated_responses[get_ident()]) != sanitized


@cache
def _warn_of_codec() -> None:
    logging.getLogger("relay_compat").warning(
        "an LLM sanitizer asked for the call's codec, which Relay 0.6 doesn't give, and changed nothing; "
        "such payloads are left out"
    )


CALLS = Calls(
    relay,
    uses_callers_loop=False,
    fit_sanitizer=fit_sanitizer,
    strip_credentials=strip_credentials,
    identify_call=identify_call,
)
