"""What every table of the hub shares: strict types, its origin, and the release that each field needs."""

import os
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, WrapValidator

from relay_compat._releases import HUB_VERSION, Meaning, meaning
from relay_compat._secrets import MASK, is_place, is_pointer, mask_url

_LEADING_KEYS = ("type", "endpoint", "url")

Count = Annotated[int, Field(ge=0, lt=2**63)]
Positive = Annotated[int, Field(gt=0, lt=2**63)]
PathText = Annotated[str, BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value)]
AnyCase = WrapValidator(lambda value, check: check(value.lower() if isinstance(value, str) else value) and value)


class Since(NamedTuple):
    """The first release with a field. On older ones an `essential` field is a loss, and any other a warning."""

    release: str
    essential: bool = False


class Origin(NamedTuple):
    """Where a table was written, in its document's own terms."""

    field: str = ""
    path: str | None = None
    version: int = HUB_VERSION
    written: Mapping[str, Any] = {}

    @property
    def meaning(self) -> Meaning:
        return meaning(self.version)

    def key(self, name: str) -> str:
        return f"{self.field}.{name}" if self.field and name else self.field or name


class Table(BaseModel):
    # Deferred, so that start-up builds one validator for the whole tree.
    model_config = ConfigDict(
        strict=True, extra="allow", defer_build=True, hide_input_in_errors=True, protected_namespaces=()
    )

    _origin: Origin = PrivateAttr(Origin())

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def unknown(self) -> dict[str, Any]:
        return self.__pydantic_extra__ or {}

    @classmethod
    def default(cls, name: str) -> Any:
        return cls.model_fields[name].get_default(call_default_factory=True)

    @classmethod
    def introduced(cls) -> dict[str, Since]:
        fields = cls.model_fields.items()
        return {name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Since)}

    def unset(self, name: str) -> None:
        setattr(self, name, self.default(name))
        self.model_fields_set.discard(name)

    def children(self) -> Iterator[tuple[str, "Table"]]:
        for name, value in self.__dict__.items():
            if isinstance(value, Table):
                yield name, value
            elif isinstance(value, list):
                yield from ((f"{name}[{index}]", item) for index, item in enumerate(value) if isinstance(item, Table))

    def tables(self) -> Iterator["Table"]:
        yield self
        for _, child in self.children():
            yield from child.tables()

    def written(self, defaults: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Plain data: what was written, and whatever differs from the defaults (the hub's, unless given)."""
        defaults = defaults or {}
        table = {
            name: _plain(value)
            for name, value in self.__dict__.items()
            if name in self.model_fields_set or value != (defaults[name] if name in defaults else self.default(name))
        }
        leading = {name: table[name] for name in _LEADING_KEYS if name in table}
        return {**leading, **table, **_plain(self.unknown)}

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        for name, value in self.__dict__.items():
            if name in self.model_fields_set:
                yield name, _shown(name, value)
        yield from dict.fromkeys(self.unknown, MASK).items()


def _plain(value: Any) -> Any:
    if isinstance(value, Table):
        return value.written()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _shown(name: str, value: Any) -> Any:
    if name in ("headers", "header_env", "header_file", "access_key_id", "extra"):
        return MASK  # a header's name may hold its value, by mistake
    if not isinstance(value, str):
        return value
    return MASK if is_pointer(name) and not is_place(value) else mask_url(value)
