"""All that a program sees of its line: the adapted names, our plugin host, and any mock that it has put there."""

import os
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from relay_compat._changes import CONTEXT, changes, has_change, has_name
from relay_compat._plan.options import GEN_AI_VARIABLE, HIDE_PREFIX
from relay_compat._registry import installed
from relay_compat._releases import LINES, Line, resolve
from relay_compat._written_for.api import INSTALLED, MISSING, Api, Layer, api_of

# A line that has one of these gets it from `host`. The tables say which lines have which.
_HOSTED = (
    *("plugin.initialize", "plugin.validate", "plugin.initialize_with_dynamic_plugins"),
    *(name for line in LINES.values() for row in changes(line) if row.key == "host" for name in row.names),
)
_PROPAGATING = (
    *("PropagationContext", "create_scope_stack_from_propagation", "fork_asyncio_context", "use_scope_stack"),
    *("capture_propagation_context", "capture_propagation_context_with_root"),
    *("capture_rootless_propagation_context", "capture_traceparent"),
)
_SPAN_EXPORTERS = ("OpenTelemetrySubscriber", "OpenInferenceSubscriber")
AS_INSTALLED: Any = object()
_patches: dict[tuple[Line, str], Any] = {}


@cache
def seen_by(line: Line) -> Api:
    """Gives a line's API with our plugin host and our propagation in place of Relay's."""
    api = Layer(api_of(line), _HOSTED, partial(_hosted, line))
    api = Layer(api, _propagating_names(line), partial(_propagating, line))
    api = Layer(api, _limited_names(line), partial(_limited, line))
    return Layer(api, ("plugin.register",), _register_plugin)


@cache
def adaptable() -> dict[str, set[str]]:
    """Lists the names that differ between any two lines, by the module or class that holds them; "" is `nemo_relay`."""
    places = defaultdict(set)
    for name in (*(name for line in LINES.values() for row in changes(line) for name in row.names), "plugin.register"):
        place, _, last = name.rpartition(".")
        places[place].add(last)
    return dict(places)


def _hosted(line: Line, _below: Api, name: str) -> Any:
    from relay_compat._written_for.host import plugin_module_of  # late, as it loads all that `activate` needs

    return getattr(plugin_module_of(line), name.removeprefix("plugin.")) if has_name(line, name) else MISSING


def _propagating_names(line: Line) -> tuple[str, ...]:
    """From Relay 0.10, all that falls short is an older line's capture."""
    names: tuple[str, ...] = _PROPAGATING
    if installed().since("0.10"):
        names = () if has_change(line, "rooted_propagation") else ("capture_propagation_context",)
    return tuple(name for name in names if has_name(line, name))


def _propagating(line: Line, _below: Api, name: str) -> Any:
    from relay_compat._written_for.propagation import functions_of  # late, as it slows each scope and call

    return functions_of(line)[name]


def _limited_names(line: Line) -> tuple[str, ...]:
    """Relay's own manual span exporters, if they could send more content than was asked for."""
    may_leak = installed().since("0.9") and not resolve(line.name).since("0.9")  # `gen_ai` gained tools' content
    if any(name.startswith((GEN_AI_VARIABLE, HIDE_PREFIX)) for name in os.environ):
        from relay_compat._plan.content import hidden_by_variables  # late, as it loads pydantic

        may_leak |= bool(hidden_by_variables("traces", os.environ))
    names = _SPAN_EXPORTERS if may_leak else ()
    return tuple(name for name in names if has_name(line, name) and name not in api_of(line).adapted)


def _limited(line: Line, below: Api, name: str) -> Any:
    from relay_compat._written_for.exporters import limited  # late, as it loads all that `activate` needs

    return limited(below[name], line)


def _register_plugin(below: Api, name: str) -> Any:
    def register(plugin_kind: str, plugin: Any) -> None:
        """Registers a plugin, whose `register` gets a context that takes callbacks in its own line's form."""
        below[name](plugin_kind, _Plugin(plugin, below))

    return register


class _Plugin:
    def __init__(self, plugin: Any, api: Api) -> None:
        self._plugin, self._api = plugin, api

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plugin, name)

    def register(self, plugin_config: Any, context: Any) -> Any:
        return self._plugin.register(plugin_config, _Context(context, self._api))


class _Context:
    def __init__(self, context: Any, api: Api) -> None:
        self._context, self._api = context, api

    def __getattr__(self, name: str) -> Any:
        if (registration := self._api[f"{CONTEXT}.{name}"]) is MISSING or name.startswith("_"):
            raise AttributeError(f"'PluginContext' object has no attribute {name!r}")
        return partial(registration, self._context)


def value_for(line: Line | None, name: str) -> Any:
    """Gives what a line's code gets for a name: AS_INSTALLED if it doesn't differ there, MISSING if it lacks it."""
    if line is None or name not in seen_by(line).adapted:
        return AS_INSTALLED
    return _patches.get((line, name), seen_by(line)[name])


def put(line: Line | None, name: str, value: Any, put_in_relay: Callable[[Any], None]) -> None:
    """Records what a mock or a tracing library has put in a name's place.

    A patch has the form of the line that made it. So no other line gets it, and Relay's own code gets it only where the
    installed form is the same.
    """
    # An undoing is known by its value, since pytest does it from other code than made the patch.
    undone = [each for each, patched in list(_patches) if patched == name and seen_by(each)[name] is value]
    for each in undone:
        del _patches[each, name]
        if name not in seen_by(each).reshaped:
            put_in_relay(INSTALLED[name])
    if undone:
        return
    if line and name in seen_by(line).adapted:
        _patches[line, name] = value
    if not (line and name in seen_by(line).reshaped):
        put_in_relay(value)
