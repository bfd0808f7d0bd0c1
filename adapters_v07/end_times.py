"""Has a manual LLM call end when the program ends it. From 0.7, Relay takes the time once its subscribers get to it."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from relay_compat._runtime import hooks


def stamp_when_called() -> Callable[[], None]:
    """Holds until the returned function is called."""
    return hooks.wrap(hooks.Layer.ADAPTER, {"llm_call_end": _end_call})


def _end_call(proceed: hooks.Function, *arguments: Any, timestamp: datetime | None, **options: Any) -> Any:
    return proceed(*arguments, timestamp=datetime.now(UTC) if timestamp is None else timestamp, **options)
