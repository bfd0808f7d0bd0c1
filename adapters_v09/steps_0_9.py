"""The steps between 0.8 and 0.9. The plugin host and propagation need none: each line's own is built whole."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from adapters_v07 import dynamic_plugins
from relay_compat._registry import installed
from relay_compat._runtime.calls import Callback
from relay_compat._written_for.api import Api
from relay_compat._written_for.steps import Steps
from relay_compat._written_for.wrapping import around, call_with, class_like, each_callback, settled

if TYPE_CHECKING:
    from relay_compat._document.models import Config

# Before 0.9 Relay doesn't tell an intercept the id. But it runs an async one in a copy of the caller's context.
_call_id: ContextVar[str | None] = ContextVar("tool_call_id", default=None)


@dataclass(frozen=True)
class ToolExecutionContext:
    tool_name: str
    args: Any
    tool_call_id: str | None


def _given_name_and_args(intercept: Callback) -> Callback:
    return lambda context, next_call: intercept(context.tool_name, context.args, next_call)


def _given_context(intercept: Callback) -> Callback:
    async def call(name: str, args: Any, next_call: Callback) -> Any:
        return await settled(intercept(ToolExecutionContext(name, args, _call_id.get()), next_call))

    return call


def _noting_id(execute: Callback, /, *arguments: Any, **options: Any) -> Any:
    return call_with(_call_id, options.get("tool_call_id"), execute, *arguments, **options)


def _allowing_plain_http(below: Api, name: str) -> Any:
    """Makes a manual exporter's config allow plain HTTP. 0.9 and 0.10 can't, and say so when the exporter is made."""
    config_class = below[name]

    def build(*arguments: Any, **keywords: Any) -> Any:
        config = config_class(*arguments, **keywords)
        config.allow_insecure = True
        return config

    return class_like(config_class, build) if installed().since("0.11") else config_class


def _allow_plain_http(config: "Config") -> None:
    """Allows each host that an older program's document names with plain HTTP, as its own line did."""
    from relay_compat._document.destinations import destinations

    urls = (str(each.url) for each in destinations(config) if each.table.origin.meaning.must_allow_plain_http)
    if hosts := [host for url in urls if (host := _host_of_plain(url))]:
        config.insecure_http_hosts = [*dict.fromkeys([*(config.insecure_http_hosts or ()), *hosts])]


def _host_of_plain(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return None  # `activate` will say what is wrong with it
    return parts.hostname if parts.scheme in ("http", "ws") else None


STEPS = Steps(
    up={
        "tool_intercept": each_callback(_given_name_and_args),
        "dynamic_specs": dynamic_plugins.supply,
        "plain_http": _allowing_plain_http,
    },
    down={
        "tool_context": lambda _below, _name: ToolExecutionContext,
        "tool_intercept": each_callback(_given_context),
        "intercepted_call_id": around(_noting_id),
    },
    documents={("plain_http", "up"): _allow_plain_http},
)
