"""The sanitizers of a profile: for tools, for LLM calls, and for the events that it covers.

For an LLM call, a path means a place in the codec's normalised form, such as `/message` for any provider's reply.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from types import GetSetDescriptorType
from typing import Any, NamedTuple

from relay_compat._redaction.actions import GONE, Path, Rule, rebuilt
from relay_compat._redaction.policy import Profile
from relay_compat._registry import installed_relay

Callback = Callable[..., Any]

Decode = Callable[[Any], Any]  # from a raw payload to Relay's annotation
# The parts of a normalised reply that Relay writes back into the raw one.
_WRITTEN_BACK = ("id", "model", "message", "tool_calls")


def redact_request(rule: Rule, content: Any, decoders: Sequence[Decode]) -> Any:
    forms = _forms(content, decoders)
    chosen = [each for form in forms.values() for each in rule.selected(form).items()]
    return _if_as_asked(rule, forms, _Substitution(rule, chosen).apply("", content))


def redact_reply(rule: Rule, reply: Any, decoders: Sequence[Decode]) -> Any:
    """Here a path also means that place in the raw reply."""
    forms = _forms(reply, decoders)
    selected = (each for form in forms.values() for each in rule.selected(form).items())
    chosen = [(path, value) for path, value in selected if path and path[0] in _WRITTEN_BACK]
    return _if_as_asked(rule, forms, rule.apply(_Substitution(rule, chosen).apply("", reply)))


def _forms(payload: Any, decoders: Sequence[Decode]) -> dict[Decode, dict[str, Any]]:
    """A payload is redacted for each of the decoders that reads it."""
    return {decode: form for decode in decoders if (form := normalised(decode, payload)) is not None}


def _if_as_asked(rule: Rule, forms: dict[Decode, dict[str, Any]], redacted: Any) -> Any:
    for decode, form in forms.items():
        if rule.selected(form):
            after = normalised(decode, redacted)
            if after is None or rule.selected(after) != rule.selected(rule.apply(form)):
                return None
    return redacted if forms else None


def normalised(decode: Decode, payload: Any) -> dict[str, Any] | None:
    try:
        annotation = decode(payload)
    except (RuntimeError, TypeError, ValueError):
        return None
    names = [name for name, member in vars(type(annotation)).items() if isinstance(member, GetSetDescriptorType)]
    fields = {name: value for name in names if (value := getattr(annotation, name)) is not None}
    extra: dict[str, Any] = fields.pop("extra", {})
    # Relay can't encode a form in which a provider's own key has the name of a normalised one, and leaves it out.
    return None if extra.keys() & names else extra | fields


class _Substitution:
    def __init__(self, rule: Rule, chosen: list[tuple[Path, Any]]) -> None:
        self._action = rule.action
        self._texts = {value for _, value in chosen if isinstance(value, str)}
        # Providers spell other values in their own ways, so those are removed by the name of their key.
        others = (path[-1] for path, value in chosen if path and not isinstance(value, str))
        self._keys = set(others) if rule.action is None else set()

    def apply(self, key: str, value: Any) -> Any:
        if key in self._keys:
            return GONE
        if not isinstance(value, str):
            return rebuilt(value, self.apply)
        # A codec joins a message's blocks of text, and parses a tool call's arguments.
        if value in self._texts or (key == "text" and any(value in text for text in self._texts)):
            return self._action(value) if self._action else GONE
        if key == "arguments":
            with suppress(ValueError):
                parsed = json.loads(value)
                if (changed := rebuilt(parsed, self.apply)) != parsed:
                    return json.dumps(changed, ensure_ascii=False, separators=(",", ":"))
        return value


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


class Codec(NamedTuple):
    name: str  # of its class in `nemo_relay.codecs`
    is_reply: Callable[[dict[str, Any]], bool]  # it decodes almost anything, so the shape has to tell


CODECS = {
    "openai_chat": Codec("OpenAIChatCodec", lambda reply: "choices" in reply),
    "openai_responses": Codec("OpenAIResponsesCodec", lambda reply: "output" in reply or "output_text" in reply),
    "anthropic_messages": Codec("AnthropicMessagesCodec", lambda reply: reply.get("type") == "message"),
}
# A normalised reply has these of its first choice only, so other choices would go unredacted.
_OF_FIRST_CHOICE = {None, "message", "tool_calls", "finish_reason", "api_specific"}


class Sanitizers(EventSanitizers):
    """For a line that tells a sanitizer the call's codec."""

    codecs = CODECS

    @staticmethod
    def fit(kind: str, sanitizer: Callback) -> Callback:
        """Puts a sanitizer that raises to omit its payload into the form that the line can register."""
        return sanitizer

    def __init__(self, profile: Profile, fallback: str | None) -> None:
        super().__init__(profile)
        self.rule, self.relay = Rule(profile), installed_relay()
        self.fallback = [fallback] if fallback in self.codecs else []

    def by_kind(self) -> dict[str, Callback]:
        by_surface: dict[str, tuple[str, Callback]] = {
            "input": ("llm_sanitize_request", self.request),
            "output": ("llm_sanitize_response", self.response),
            "tool_input": ("tool_sanitize_request", self.tool),
            "tool_output": ("tool_sanitize_response", self.tool),
        }
        return super().by_kind() | dict(by_surface[name] for name in self.profile.surfaces if name in by_surface)

    def tool(self, _name: str, payload: Any) -> Any:
        return self.rule.apply(payload)

    def request(self, request: Any, context: Any) -> Any:
        headers = (self.rule.apply({"headers": request.headers}) or {}).get("headers", {})
        if not self.rule.selectors:
            return self.relay.LLMRequest(headers, self.rule.apply(request.content))
        content = redact_request(self.rule, request.content, self.as_decoders(self.request_codecs(context)))
        return None if content is None else self.relay.LLMRequest(headers, content)

    def response(self, reply: Any, context: Any) -> Any:
        if not self.rule.selectors:
            return self.rule.apply(reply)
        if self._misses_a_choice(reply):
            return None
        decoders = [codec.decode_response for codec in self.response_codecs(reply, context)]
        return redact_reply(self.rule, reply, decoders)

    def request_codecs(self, context: Any) -> list[Any]:
        if context.codec.kind == "none":
            return self.built(self.fallback)
        return [codec] if (codec := context.resolve_codec()) else []

    def response_codecs(self, reply: Any, context: Any) -> list[Any]:
        if context.codec.kind == "none":
            return self.built(self.fitting(self.fallback, reply))
        return self.built([context.codec.id]) if context.codec.kind == "builtin" else []

    def built(self, names: list[str]) -> list[Any]:
        return [getattr(self.relay.codecs, self.codecs[name].name)() for name in names]

    def fitting(self, names: list[str], reply: Any) -> list[str]:
        return [name for name in names if isinstance(reply, dict) and self.codecs[name].is_reply(reply)]

    def as_decoders(self, codecs: list[Any]) -> list[Decode]:
        def decoder(codec: Any) -> Decode:
            return lambda content: codec.decode(self.relay.LLMRequest({}, content))

        return [*map(decoder, codecs)]

    def _misses_a_choice(self, reply: Any) -> bool:
        choices = reply.get("choices") or reply.get("candidates") if isinstance(reply, dict) else None
        has_several = isinstance(choices, list) and len(choices) > 1
        return has_several and any(each and each[0] in _OF_FIRST_CHOICE for each in self.rule.selectors)

    def scope(self, event: Any, fields: Fields) -> Fields:
        if event.category not in ("llm", "tool"):
            return self._whole(fields)
        # Their data has been through the call's own sanitizers.
        profile = fields["category_profile"] or {}
        if "tool_result_annotation" in profile:
            profile["tool_result_annotation"] = self.rule.apply(profile["tool_result_annotation"])
        return fields | {"metadata": self.rule.apply(fields["metadata"])}

    def mark(self, event: Any, fields: Fields) -> Fields:
        if not (is_metric(event) and fields["data"]):
            return self._whole(fields)
        # A measurement is invalid without its name, kind and unit.
        for index, measurement in enumerate(fields["data"]["measurements"]):
            for key in measurement.keys() & {"description", "attributes"}:
                measurement[key] = self.rule.apply(measurement[key], ("measurements", str(index), key))
        return self._whole(fields) | {"data": fields["data"]}

    def _whole(self, fields: Fields) -> Fields:
        return {name: self.rule.apply(value) for name, value in fields.items()}
