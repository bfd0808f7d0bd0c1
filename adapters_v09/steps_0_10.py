"""The steps between 0.9 and 0.10."""

import logging
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from adapters_v09 import callback_errors
from relay_compat._runtime.calls import Callback
from relay_compat._written_for.api import Api
from relay_compat._written_for.refusals import unsupported
from relay_compat._written_for.steps import Steps, with_defaults
from relay_compat._written_for.wrapping import (
    around,
    call_with,
    each_callback,
    settled,
)

if TYPE_CHECKING:
    from relay_compat._document.models import Config

_OLD_PRIORITIES = {"adaptive.ResponseCacheConfig": 50, "adaptive.ToolCacheConfig": 100}
_NEW_PRIORITIES = dict.fromkeys(_OLD_PRIORITIES, 150)
_LEVELS = {"trace": 5, "debug": logging.DEBUG, "info": logging.INFO, "warn": logging.WARNING, "error": logging.ERROR}
# Before 0.10 a stream intercept isn't told the name. But Relay runs an async one in a copy of the caller's context.
_stream_name: ContextVar[str] = ContextVar("stream_name", default="")


class LlmExecutionContext:
    @property
    def request_codec(self) -> NoReturn:
        raise unsupported("an intercept's context", "the call's codecs", "0.10")

    response_codec = request_codec


def _llm_without_context(intercept: Callback) -> Callback:
    return lambda name, request, _context, next_call: intercept(name, request, next_call)


def _llm_with_context(intercept: Callback) -> Callback:
    return lambda name, request, next_call: intercept(name, request, LlmExecutionContext(), next_call)


def _stream_without_context(intercept: Callback) -> Callback:
    return lambda _name, request, _context, next_call: intercept(request, next_call)


def _stream_with_context(intercept: Callback) -> Callback:
    async def call(request: Any, next_call: Callback) -> Any:
        return await settled(intercept(_stream_name.get(), request, LlmExecutionContext(), next_call))

    return call


def _noting_name(execute: Callback, /, name: str, *arguments: Any, **options: Any) -> Any:
    return call_with(_stream_name, name, execute, name, *arguments, **options)


def log(level: str, message: str, *, target: str = "", fields: dict[str, Any] | None = None) -> None:
    """Logs with Python's `logging`, below the logger "nemo_relay"."""
    if level not in _LEVELS:
        raise ValueError(f"the level should be one of {', '.join(_LEVELS)}")
    logger = logging.getLogger(f"nemo_relay.{target}" if target else "nemo_relay")
    logger.log(_LEVELS[level], "%s", f"{message} {fields}" if fields else message)


def _python_logging(_below: Api, name: str) -> Callback:
    return log if name == "log" else partial(log, name)


def _spell_out_priorities(priorities: dict[str, int], config: "Config") -> None:
    """Writes a line's default priorities into caches that are plain dicts; the config classes always write theirs."""
    for component in config._document.get("components", ()):
        cache = component.get("config", {}).get("response_cache") if component["kind"] == "adaptive" else None
        if isinstance(cache, dict):
            cache.setdefault("priority", priorities["adaptive.ResponseCacheConfig"])
            if isinstance(cache.get("tools"), dict):
                cache["tools"].setdefault("priority", priorities["adaptive.ToolCacheConfig"])


STEPS = Steps(
    up={
        "llm_intercept": each_callback(_llm_without_context),
        "stream_intercept": each_callback(_stream_without_context),
        "callback_errors": callback_errors.as_runtime_errors,
        "cache_priority": lambda below, name: with_defaults(below[name], priority=_OLD_PRIORITIES[name]),
    },
    down={
        "llm_context": lambda _below, _name: LlmExecutionContext,
        "llm_intercept": each_callback(_llm_with_context),
        "stream_intercept": each_callback(_stream_with_context),
        "intercepted_name": around(_noting_name),
        "callback_errors": callback_errors.as_themselves,
        "cache_priority": lambda below, name: with_defaults(below[name], priority=_NEW_PRIORITIES[name]),
        "python_logging": _python_logging,
    },
    documents={
        ("cache_priority", "up"): partial(_spell_out_priorities, _OLD_PRIORITIES),
        ("cache_priority", "down"): partial(_spell_out_priorities, _NEW_PRIORITIES),
    },
)
