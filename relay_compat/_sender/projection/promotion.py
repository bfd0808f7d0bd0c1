"""The metadata that `promote_metadata_prefixes` and its twin for resources turn into attributes."""

from typing import Any

from relay_compat._sender.projection.values import Attributes, Json, integer

_RESERVED = (
    *("error.", "exception.", "gen_ai.", "input.", "llm.", "nemo_relay.", "openinference.", "output."),
    *("server.", "service.", "session.", "tool.", "tool_call.", "user."),
)


def selected(metadata: Json, prefixes: tuple[str, ...]) -> Attributes:
    """None stands for a value that no attribute can hold."""
    return {
        key: _attribute(value)
        for key, value in metadata.items()
        if key.startswith(prefixes) and not key.startswith(_RESERVED) and key != "metadata"
    }


def _attribute(value: Any) -> Any:
    if type(value) is not list:
        return _scalar(value)
    kinds = {type(_scalar(item)) for item in value}
    if kinds == {int, float}:
        return [float(item) for item in value]
    return value if len(kinds) <= 1 and type(None) not in kinds else None


def _scalar(value: Any) -> Any:
    return value if type(value) in (str, bool, float) else integer(value)
