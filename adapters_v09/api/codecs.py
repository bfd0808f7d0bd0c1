"""`typed`'s codecs on either side of 0.11, which keeps null fields and rebuilds only the classes that it is told to."""

import dataclasses
from collections.abc import Iterable
from types import GenericAlias
from typing import Any
from weakref import WeakValueDictionary

from relay_compat._surface.api import Api
from relay_compat._surface.refusals import unsupported

_TAGS = ("__nv_pydantic__", "__nv_dataclass__")
_encoded: "WeakValueDictionary[str, type]" = WeakValueDictionary()


def rebuilding_what_it_encoded(below: Api, name: str) -> type:
    """Going up. Old lines also imported whatever class a payload named; that isn't safe, and isn't kept."""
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


def rebuilding_allowed_types(below: Api, name: str) -> type:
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


def dataclass_codec(base: Any, *, keeps_nulls: bool) -> type:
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
