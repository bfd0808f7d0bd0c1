"""The steps between 0.10 and 0.11, most of them for `typed`'s codecs and streams."""

import dataclasses
import inspect
from collections.abc import AsyncIterator, Iterable
from functools import partial
from types import GenericAlias
from typing import Any
from weakref import WeakValueDictionary

from relay_compat._runtime.callbacks import as_json
from relay_compat._runtime.calls import Callback
from relay_compat._written_for.api import Api
from relay_compat._written_for.refusals import is_refusal, unsupported, warn_once
from relay_compat._written_for.steps import Steps, with_parameters
from relay_compat._written_for.wrapping import TranslatedStream, like, then

_TAGS = ("__nv_pydantic__", "__nv_dataclass__")
_encoded: "WeakValueDictionary[str, type]" = WeakValueDictionary()


def _rebuilding_what_it_encoded(below: Api, name: str) -> type:
    """Makes the codec of an older line, except that it never imports a class that a payload names: that isn't safe."""
    base: Any = below[name]

    class BestEffortAnyCodec(base):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()

        def to_json(self, value: Any) -> Any:
            data = super().to_json(value)
            if _class_named_in(data) == _name_of(type(value)):
                _encoded[_name_of(type(value))] = type(value)
            return data

        def from_json(self, data: Any) -> Any:
            known = _encoded.get(_class_named_in(data) or "")
            return base(allowed_types=[known] if known else []).from_json(data)

    return BestEffortAnyCodec


def _rebuilding_allowed_types(below: Api, name: str) -> type:
    """Makes the codec of 0.11, which rebuilds only the classes that it is told to."""
    base: Any = below[name]

    class BestEffortAnyCodec(base):  # type: ignore[misc]
        def __init__(self, *, allowed_types: Iterable[type] = (), tool_result: bool = False) -> None:
            if tool_result:
                raise unsupported(f"nemo_relay.{name}(tool_result=)", "the envelope of a tool's result", "0.11")
            self._allowed: dict[str, Any] = {_name_of(each): each for each in allowed_types}

        def from_json(self, data: Any) -> Any:
            if (class_name := _class_named_in(data)) is None:
                return super().from_json(data)
            try:
                allowed = self._allowed[class_name]
                return allowed.model_validate(data["data"]) if _TAGS[0] in data else allowed(**data["data"])
            except Exception:  # it isn't allowed, or no longer fits; this codec never raises
                return data

    return BestEffortAnyCodec


def _dataclass_codec(base: Any, *, keeps_nulls: bool) -> type:
    def to_plain(value: Any) -> Any:
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            items = ((each, getattr(value, each.name)) for each in dataclasses.fields(value))
            if keeps_nulls:
                return {each.name: to_plain(item) for each, item in items if each.init}
            return {each.name: to_plain(item) for each, item in items if item is not None}
        if isinstance(value, list):
            return [to_plain(item) for item in value]
        if isinstance(value, dict):
            return {key: to_plain(item) for key, item in value.items()}
        return value.model_dump(mode="json") if hasattr(value, "model_dump") else value

    class DataclassCodec(base):  # type: ignore[misc]
        __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]

        def to_json(self, value: Any) -> Any:
            return to_plain(value)

    return DataclassCodec


def _name_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _class_named_in(data: Any) -> str | None:
    return next((str(data[tag]) for tag in _TAGS if tag in data), None) if isinstance(data, dict) else None


def _with_finalizer_failing(below: Api, name: str, *, loudly: bool) -> Callback:
    """Keeps a finalizer's error from Relay. Loudly, the stream raises it in place of ending; else it is logged."""
    stream_execute, signature = below[name], inspect.signature(below[name])

    def execute(*arguments: Any, **options: Any) -> Any:
        call = signature.bind(*arguments, **options)
        finalizer, codec = call.arguments["finalizer"], call.arguments.get("response_json_codec")
        errors: list[Exception] = []

        def finalize() -> Any:
            try:
                return as_json(below[""], codec.to_json(finalizer()) if codec else finalizer())
            except Exception as error:
                errors.append(error)
                if not loudly:
                    warn_once(f"a stream's finalizer raised {type(error).__name__}; its span has no response")
                return None

        def at_the_end(end: BaseException) -> BaseException:
            return errors.pop() if errors else end

        call.arguments["finalizer"] = finalize
        if codec:
            call.arguments["response_json_codec"] = below["typed.JsonPassthrough"]()
        opening = stream_execute(*call.args, **call.kwargs)
        return then(opening, lambda stream: TranslatedStream(stream, at_the_end=at_the_end)) if loudly else opening

    return like(stream_execute, execute)


class _Source:
    """The chunks of a typed stream's function. It passes on `aclose` once, if it is to."""

    def __init__(self, func: Callback, *, closes: bool) -> None:
        self._func, self._closes = func, closes
        self._open: list[Any] = []  # an intercept may call the function more than once

    async def __call__(self, request: Any) -> AsyncIterator[Any]:
        source = self._func(request)
        if self._closes:
            self._open.append(source)
        try:
            async for chunk in source:
                yield chunk
        finally:
            await self._close(source)

    async def aclose(self) -> None:
        for source in self._open.copy():
            await self._close(source)

    async def _close(self, source: Any) -> None:
        if source in self._open:
            self._open.remove(source)
            if hasattr(source, "aclose"):
                await source.aclose()


class _ClosingStream(TranslatedStream):
    def __init__(self, source: _Source, stream: Any) -> None:
        super().__init__(stream)
        self._source = source

    async def aclose(self) -> None:
        await super().aclose()
        await self._source.aclose()


def _with_source_closed(below: Api, name: str, *, closes: bool) -> Callback:
    stream_execute, signature = below[name], inspect.signature(below[name])

    def execute(*arguments: Any, **options: Any) -> Any:
        call = signature.bind(*arguments, **options)
        source = call.arguments["func"] = _Source(call.arguments["func"], closes=closes)
        opening = stream_execute(*call.args, **call.kwargs)
        return then(opening, partial(_ClosingStream, source)) if closes else opening

    return like(stream_execute, execute)


def _taking_position(below: Api, name: str) -> Callback:
    """Makes the helper of 0.11. Older ones always put Relay's middleware last, and pass unknown keywords on."""
    add, middleware_class = below[name], below["integrations.deepagents.NemoRelayDeepAgentsMiddleware"]

    def moved_first(before: Any, after: Any) -> Any:
        if not isinstance(after, dict) or any(isinstance(each, middleware_class) for each in _middleware_of(before)):
            return after  # one that was there already keeps its place
        middleware = sorted(_middleware_of(after), key=lambda each: not isinstance(each, middleware_class))
        return after | {"middleware": middleware} if middleware else after

    def add_at(kwargs: Any = None, *, position: str = "inner", **overrides: Any) -> Any:
        if position not in ("outer", "inner"):
            raise ValueError('position must be "outer" or "inner"')
        given, observed = {**(kwargs or {}), **overrides}, add(kwargs, **overrides)
        if position == "inner":
            return observed
        if given.get("subagents"):
            observed["subagents"] = [*map(moved_first, given["subagents"], observed["subagents"])]
        return moved_first(given, observed)

    return like(add, add_at, with_parameters(inspect.signature(add), {"position": "inner"}))


def _middleware_of(agent: dict[str, Any]) -> list[Any]:
    return list(agent.get("middleware") or ())


def _writing_log_memory(below: Api, name: str) -> Any:
    base, field = below[name], "completed_span_context_ttl_millis"
    if is_refusal(base):
        return base

    def to_dict(self: Any) -> Any:
        return base.to_dict(self) | {field: getattr(self, field)}

    return type(base.__name__, (base,), {"to_dict": to_dict, "__slots__": (), "__module__": base.__module__})


STEPS = Steps(
    up={
        "allowed_types": _rebuilding_what_it_encoded,
        "null_fields": lambda below, name: _dataclass_codec(below[name], keeps_nulls=False),
        "finalizer_errors": lambda below, name: _with_finalizer_failing(below, name, loudly=False),
        "closed_source": partial(_with_source_closed, closes=False),
        "deprecated_diagnostics": lambda below, name: below[name.replace("OpenTelemetry", "Exporter")],
    },
    down={
        "allowed_types": _rebuilding_allowed_types,
        "null_fields": lambda below, name: _dataclass_codec(below[name], keeps_nulls=True),
        "finalizer_errors": lambda below, name: _with_finalizer_failing(below, name, loudly=True),
        "closed_source": partial(_with_source_closed, closes=True),
        "middleware_position": _taking_position,
        "log_memory": _writing_log_memory,
        # Before 0.9 there is nothing to allow. 0.9 and 0.10 refuse plain HTTP themselves, and say so.
        "always_allowed": lambda _below, _name: property(lambda _: False, lambda _, _value: None),
        "renamed_diagnostics": lambda below, name: below[name.replace("Exporter", "OpenTelemetry")],
    },
)
