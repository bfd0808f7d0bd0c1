"""Whether prompts, replies or payloads arrived, told by where they would be, since a program has no canaries."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from relay_compat._verify.otlp import Span, attributes

_CONTENT_KEY = re.compile(
    r"nemo_relay\.(?:start|end|mark)\.(?:data|input|output)(?:\.|$)|(?:input|output)\.value$|tool\.parameters$"
    r"|llm\.(?:input_messages|output_messages|tools)\.|user\.id$"
    r"|gen_ai\.(?:(?:input|output)\.messages|system_instructions|tool\.call\.(?:arguments|result))$"
)


def has_content(kind: str, records: Sequence[Any]) -> bool:
    return any(map(_TESTS.get(kind, _in_span), records))


def _in_span(span: Span) -> bool:
    keys = [*span.attributes, *(pair.key for event in span.proto.events for pair in event.attributes)]
    return bool(span.proto.status.message) or any(map(_CONTENT_KEY.match, keys))


_TESTS: dict[str, Callable[[Any], bool]] = {
    "atof": lambda event: event.get("data") not in (None, {}),
    "atif": lambda trajectory: any(
        step.get("message") or step.get("tool_calls") for step in trajectory.get("steps", ())
    ),
    "logs": lambda record: (
        record.body.HasField("kvlist_value") or any(map(_CONTENT_KEY.match, attributes(record.attributes)))
    ),
    "metrics": lambda _: False,
}
