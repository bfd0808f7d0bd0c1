"""Our redaction on 0.6, which tells a sanitizer nothing of the call's codec, and gives it no failed call's data.

So a payload is redacted for each built-in codec that could be the call's. The event then shows which one it was, and
its sanitizer, which runs next on the same thread, leaves the payload out where later lines would have.
"""

from threading import get_ident
from typing import Any

from adapters_v06.calls import fit_sanitizer
from relay_compat._redaction import sanitizers
from relay_compat._redaction.policy import Profile
from relay_compat._redaction.sanitizers import Fields, normalised

_ANNOTATIONS = {"start": "annotated_request", "end": "annotated_response"}


class Sanitizers(sanitizers.Sanitizers):
    fit = staticmethod(fit_sanitizer)

    def __init__(self, profile: Profile, fallback: str | None) -> None:
        super().__init__(profile, fallback)
        self._redacted: set[tuple[int, str]] = set()  # by thread and phase, the payloads whose event is yet to come

    def request(self, request: Any, context: Any) -> Any:
        self._redacted.add((get_ident(), "start"))
        return super().request(self.relay.LLMRequest({}, request.content), context)

    def response(self, reply: Any, context: Any) -> Any:
        self._redacted.add((get_ident(), "end"))
        return super().response(reply, context)

    def request_codecs(self, context: Any) -> list[Any]:
        return self.built([*self.codecs])

    def response_codecs(self, reply: Any, context: Any) -> list[Any]:
        return self.built(self.fitting([*self.codecs], reply))

    def scope(self, event: Any, fields: Fields) -> Fields:
        if event.category == "llm":
            self._finish_call(event, fields)
        return super().scope(event, fields)

    def _finish_call(self, event: Any, fields: Fields) -> None:
        phase, profile = event.scope_category, fields["category_profile"] or {}
        if (key := (get_ident(), phase)) in self._redacted:
            self._redacted.remove(key)
        elif phase == "end" and _has_failed(event):
            fields["data"] = super().response(fields["data"], None)
        else:
            return  # a scope of type Llm, whose data no line redacts
        if self.rule.selectors and not self._had_known_codec(phase, fields["data"], profile.get(_ANNOTATIONS[phase])):
            fields["data"] = None
            profile.pop(_ANNOTATIONS[phase], None)

    def _had_known_codec(self, phase: str, data: Any, annotation: dict[str, Any] | None) -> bool:
        if annotation and annotation.keys() != {"optimization_summary"}:
            return annotation.get("api_specific", {}).get("api") in self.codecs
        if phase == "end":
            return bool(self.fitting(self.fallback, data))
        decoders = self.as_decoders(self.built(self.fallback))
        return data is not None and any(normalised(decode, data["content"]) is not None for decode in decoders)


def _has_failed(event: Any) -> bool:
    return isinstance(event.metadata, dict) and event.metadata.get("otel.status_code", "OK") != "OK"
