"""Which of an event's sanitizers a profile needs, and which events each one is for."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any

from relay_compat._components.policy import Profile
from relay_compat._runtime.calls import Callback

Fields = dict[str, Any]  # an event's `data`, `metadata` and `category_profile`

_METRIC_SCHEMA = "nemo.relay.metric_measurements"
# By sanitizer, the surface of an LLM call and that of a tool call. Any other scope goes with either.
_SCOPE_SURFACES = {
    "scope_sanitize_start": {"llm": "input", "tool": "tool_input"},
    "scope_sanitize_end": {"llm": "output", "tool": "tool_output"},
}


class EventSanitizers(ABC):
    def __init__(self, profile: Profile) -> None:
        self.profile = profile

    def by_kind(self) -> dict[str, Callback]:
        surfaces = self.profile.surfaces
        found: dict[str, Callback] = {"mark_sanitize": self.mark} if "mark" in surfaces else {}
        for kind, by_category in _SCOPE_SURFACES.items():
            spared = {category for category, surface in by_category.items() if surface not in surfaces}
            if len(spared) < len(by_category):
                found[kind] = partial(self._scope_unless, spared)
        return found

    def _scope_unless(self, spared: set[str], event: Any, fields: Fields) -> Fields:
        return fields if event.category in spared else self.scope(event, fields)

    @abstractmethod
    def scope(self, event: Any, fields: Fields) -> Fields: ...

    @abstractmethod
    def mark(self, event: Any, fields: Fields) -> Fields: ...


def is_metric(event: Any) -> bool:
    return (event.data_schema or {}).get("name") == _METRIC_SCHEMA
