"""For an LLM call, a path means a place in the codec's normalised form, such as `/message` for any provider's reply.

No codec writes a reply back. So we find what the rule selects in the normalised form, change those values wherever
the raw payload has them, and decode it again. Unless that gives what the rule asks for, the payload is left out.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import GetSetDescriptorType
from typing import Any

from relay_compat._runtime.redaction.rule import GONE, Path, Rule, rebuilt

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
