"""The sanitizers of a profile that has an action."""

from collections.abc import Callable
from typing import Any, NamedTuple

from relay_compat._components.policy import Profile
from relay_compat._runtime.calls import Callback, calls
from relay_compat._runtime.redaction import normalised
from relay_compat._runtime.redaction.events import EventSanitizers, Fields, is_metric
from relay_compat._runtime.redaction.rule import Rule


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

    def __init__(self, profile: Profile, fallback: str | None) -> None:
        super().__init__(profile)
        self.rule, self.relay = Rule(profile), calls().relay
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
        content = normalised.redact_request(self.rule, request.content, self.as_decoders(self.request_codecs(context)))
        return None if content is None else self.relay.LLMRequest(headers, content)

    def response(self, reply: Any, context: Any) -> Any:
        if not self.rule.selectors:
            return self.rule.apply(reply)
        if self._misses_a_choice(reply):
            return None
        decoders = [codec.decode_response for codec in self.response_codecs(reply, context)]
        return normalised.redact_reply(self.rule, reply, decoders)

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

    def as_decoders(self, codecs: list[Any]) -> list[normalised.Decode]:
        def decoder(codec: Any) -> normalised.Decode:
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
