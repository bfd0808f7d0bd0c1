"""What is inside spans, events and trajectory steps, with no payload: attribute names, usage and kinds of content."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from relay_compat._plan.content import Content
from relay_compat._spans.content import USAGE_KEYS, counts_text
from relay_compat._spans.hiding import REDACTED
from relay_compat._spans.values import Json, json_text, parsed, table

# The first row whose pattern fits an attribute's name tells what it holds.
_CONTENT = (
    (r"input\.value|nemo_relay\.start\.(data|input)(\..*)?", Content.INPUT_PAYLOADS),
    (r"output\.value|nemo_relay\.end\.(data|output)(\..*)?", Content.OUTPUT_PAYLOADS),
    (r"llm\.(system|input_messages\..*)|gen_ai\.(input\.messages|system_instructions)", Content.INPUT_MESSAGES),
    (r"llm\.output_messages\..*|gen_ai\.output\.messages", Content.OUTPUT_MESSAGES),
    (r"llm\.tools\..*|gen_ai\.tool\.definitions", Content.TOOL_DEFINITIONS),
    (r"tool\.parameters|tool_call\.function\.arguments|gen_ai\.tool\.call\.arguments", Content.TOOL_ARGUMENTS),
    (r"gen_ai\.tool\.call\.result", Content.TOOL_RESULTS),
    (r"nemo_relay\.mark\.data(\..*)?", Content.MARK_DATA),
    (r"user\.id", Content.OTHER),
)
# A whole payload holds these too, so they are nothing new to a destination that gets it.
_WITHIN = {
    Content.INPUT_PAYLOADS: Content.INPUT_MESSAGES | Content.TOOL_DEFINITIONS | Content.TOOL_ARGUMENTS,
    Content.OUTPUT_PAYLOADS: Content.OUTPUT_MESSAGES | Content.OUTPUT_TEXT | Content.TOOL_RESULTS,
    Content.OUTPUT_MESSAGES: Content.OUTPUT_TEXT,
}
_USAGE = re.compile(r"llm\.(token_count|cost)\..*|gen_ai\.usage\..*|nemo_relay\.llm\.cost\.total")
_USAGE_IN_REPLY = re.compile(rf"nemo_relay\.end\.(data|output)\.({'|'.join(USAGE_KEYS)})")
# An empty reply is still a payload. These keys hold what a model has said, or the tool that it calls.
_REPLY = re.compile(r"(?s)nemo_relay\.end\.(?:data|output)(?:\.(.*))?")
_SAID = ("content", "text", "output_text", "refusal", "name")
# A payload's own keys become the ends of these names.
_PAYLOAD_KEY = re.compile(r"(?s)^(nemo_relay\.(?:start|end|mark)\.(?:data|input|output|category_profile))(\..*)?")
_METADATA_KEY = re.compile(r"(?s)^((?:nemo_relay\.\w+\.|openinference\.)?metadata)\..*")
# Other names have replaced these, or they tell of the release itself.
_NOT_COMPARED = re.compile(
    r"llm\.system|resource (telemetry\..*|nemo_relay\.version)|.*metadata\.(otel|nemo_relay)\..*"
)
_EMPTY_PAYLOADS = ("null", "{}")  # such as a sanitizer leaves
_EVENT_CONTENT = {"start": Content.INPUT_PAYLOADS, "end": Content.OUTPUT_PAYLOADS, None: Content.MARK_DATA}
_RELAYS_METADATA = ("otel.", "error.type", "exception.type")


class Facts(NamedTuple):
    """What one span, event or step holds."""

    names: frozenset[str] = frozenset()
    usage: Mapping[str, float] = {}  # token counts and costs
    content: Content = Content.NONE


@dataclass
class Contents:
    """Counts how many spans of one name hold each thing."""

    count: int = 0
    names: Counter[str] = field(default_factory=Counter)
    usage: Counter[str] = field(default_factory=Counter)
    totals: dict[str, float] = field(default_factory=dict)  # of the usage
    content: Counter[Content] = field(default_factory=Counter)
    covered: Counter[Content] = field(default_factory=Counter)  # the content, and what is within it

    def add(self, facts: Facts) -> None:
        self.count += 1
        self.names.update(facts.names)
        self.usage.update(facts.usage.keys())
        self.content.update(facts.content)
        self.covered.update(_covered(facts.content))
        for name, value in facts.usage.items():
            self.totals[name] = self.totals.get(name, 0) + value


def of_attributes(attributes: Mapping[str, Any], *, has_error_text: bool = False) -> Facts:
    """Reads the attributes of a span, a span event or a log record."""
    names, usage, content = set(), {}, Content.OTHER if has_error_text else Content.NONE
    is_llm = attributes.get("nemo_relay.scope_type") == "llm"
    for key, value in attributes.items():
        if value in (REDACTED, "", None):
            continue
        if _USAGE.fullmatch(key) and isinstance(value, int | float):
            usage[key] = value
        elif is_llm and _USAGE_IN_REPLY.fullmatch(key):
            usage |= _numbers("usage", parsed(counts_text(str(value))))
        else:
            name, kind = _classified(key)
            names.add(name)
            content |= Content.NONE if value in _EMPTY_PAYLOADS else kind
            if (part := is_llm and _REPLY.fullmatch(key)) or key == "gen_ai.output.messages":
                content |= _said(parsed(str(value)), part[1] if part else None)
    return Facts(frozenset(name for name in names if not _NOT_COMPARED.fullmatch(name)), usage, content)


@lru_cache(maxsize=4096)
def _classified(key: str) -> tuple[str, Content]:
    """Gives the name under which an attribute is compared, and the content that it holds."""
    kind = next((kind for pattern, kind in _CONTENT if re.fullmatch(pattern, key, re.S)), Content.NONE)
    return re.sub(r"\.\d+(?=\.|$)", ".N", _PAYLOAD_KEY.sub(r"\1", key)), kind


def of_events(*events: Json) -> Facts:
    """Reads a mark, or the start and the end of a scope."""
    usage: dict[str, float] = {}
    names, content = set(), Content.NONE
    for event in events:
        profile = table(event.get("category_profile"))
        names |= {f"category_profile.{key}" for key, value in profile.items() if value}
        names |= {f"metadata.{key}" for key in table(event.get("metadata")) if not key.startswith(_RELAYS_METADATA)}
        counts = table(table(profile.get("annotated_response")).get("usage"))
        usage |= _numbers("usage", {key: value for key, value in counts.items() if key != "uncached_input_tokens"})
        if (event.get("category"), event.get("scope_category")) == ("llm", "end"):
            content |= _said(event.get("data"))
            for key in USAGE_KEYS:  # with no codec, only the reply itself has them
                usage |= _numbers(f"data.{key}", table(event.get("data")).get(key))
        if event.get("data") not in (None, {}):
            content |= _EVENT_CONTENT.get(event.get("scope_category"), Content.OTHER)
    return Facts(frozenset(names), usage, content)


def of_step(step: Json) -> Facts:
    """Reads a step of a trajectory, apart from its tool calls and their results."""
    names = frozenset(key for key, value in step.items() if value and key not in ("tool_calls", "observation"))
    counts = {key: value for key, value in table(step.get("metrics")).items() if key != "extra"}
    kind = Content.OUTPUT_MESSAGES if step.get("source") == "agent" else Content.INPUT_MESSAGES
    return Facts(names, _numbers("metrics", counts), kind if step.get("message") else Content.NONE)


def _said(reply: Any, key: str | None = None) -> Content:
    """Tells whether a model's reply, or the part of it under a key, says anything."""
    if isinstance(reply, dict | list):
        parts = reply.items() if isinstance(reply, dict) else ((key, each) for each in reply)
        says = any(_said(part, name) for name, part in parts)
    else:
        says = reply not in (None, "", REDACTED) and (key is None or key in _SAID)
    return Content.OUTPUT_TEXT if says else Content.NONE


def _numbers(prefix: str, counts: Any) -> dict[str, float]:
    """Flattens the token counts and costs of a usage."""

    def flat(name: str, value: Any) -> Iterator[tuple[str, float]]:
        if type(value) in (int, float):
            yield name, value
        for key, inner in table(value).items():
            yield from flat(f"{name}.{key}", inner)

    return dict(flat(prefix, parsed(counts_text(json_text(counts)))))


def beyond(before: Content, after: Content) -> Content:
    """Gives the kinds of content that a destination newly gets."""
    return after & ~_covered(before)


def _covered(content: Content) -> Content:
    """Gives what is nothing new beside this content. Exception text comes and goes with failures."""
    covered = content | Content.OTHER
    for payload, parts in _WITHIN.items():
        if payload in content:
            covered |= parts
    return covered


def in_words(kind: Content) -> str:
    return "exception text or user ids" if kind is Content.OTHER else str(kind.name).lower().replace("_", " ")


def safe_to_show(name: str) -> str:
    """Hides a key of the program's own metadata."""
    return _METADATA_KEY.sub(r"\1.*", name)
