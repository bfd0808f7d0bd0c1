"""The step between 0.9 and 0.10."""

import logging
from contextvars import ContextVar
from functools import partial
from typing import Any, NoReturn

from adapters_v09.api import callback_errors
from adapters_v09.api.documents import NEW_PRIORITIES, OLD_PRIORITIES, spell_out_priorities
from relay_compat._runtime.calls import Callback
from relay_compat._surface.api import Api
from relay_compat._surface.awaitables import call_with, settled
from relay_compat._surface.config_classes import with_defaults
from relay_compat._surface.refusals import unsupported
from relay_compat._surface.steps import Steps
from relay_compat._surface.wrapping import around, each_callback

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


STEPS = Steps(
    up={
        "llm_intercept": each_callback(_llm_without_context),
        "stream_intercept": each_callback(_stream_without_context),
        "callback_errors": callback_errors.as_runtime_errors,
        "cache_priority": lambda below, name: with_defaults(below[name], priority=OLD_PRIORITIES[name]),
    },
    down={
        "llm_context": lambda _below, _name: LlmExecutionContext,
        "llm_intercept": each_callback(_llm_with_context),
        "stream_intercept": each_callback(_stream_with_context),
        "intercepted_name": around(_noting_name),
        "callback_errors": callback_errors.as_themselves,
        "cache_priority": lambda below, name: with_defaults(below[name], priority=NEW_PRIORITIES[name]),
        "python_logging": _python_logging,
    },
    documents={
        ("cache_priority", "up"): partial(spell_out_priorities, OLD_PRIORITIES),
        ("cache_priority", "down"): partial(spell_out_priorities, NEW_PRIORITIES),
    },
)
