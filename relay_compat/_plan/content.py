"""Decides which kinds of content each destination is not to get.

Three things keep content back: `capture_content = false`, the variables that the OpenTelemetry and OpenInference
conventions define, and the rule that an upgrade sends nothing new.
"""

from collections.abc import Iterator, Mapping
from enum import Flag, auto

from relay_compat._document.destinations import SIGNALS, Destination, destinations, enabled_destinations
from relay_compat._document.models import Endpoint, Spans
from relay_compat._findings import Finding, warning
from relay_compat._plan.dialect import dialect_of
from relay_compat._plan.draft import Draft
from relay_compat._plan.options import GEN_AI_VARIABLE, HIDE_PREFIX, Options
from relay_compat._releases import Release, newest_writer, resolve
from relay_compat._text import printable


class Content(Flag):
    """The kinds of content that can be kept from a destination."""

    NONE = 0
    INPUT_PAYLOADS = auto()  # all that a scope or a call is given
    OUTPUT_PAYLOADS = auto()
    INPUT_MESSAGES = auto()
    OUTPUT_MESSAGES = auto()
    INPUT_TEXT = auto()  # within messages
    OUTPUT_TEXT = auto()
    INPUT_IMAGES = auto()
    PROMPTS = auto()  # of a completions API
    CHOICES = auto()
    PARAMETERS = auto()
    TOOL_DEFINITIONS = auto()
    TOOL_ARGUMENTS = auto()
    TOOL_RESULTS = auto()
    EMBEDDED_TEXT = auto()
    EMBEDDING_VECTORS = auto()
    MARK_DATA = auto()
    DESCRIPTIONS = auto()  # of tools and agents
    OTHER = auto()  # metadata, exception text, and whatever else isn't structure

    # Nothing says which side a mark's data is of, so it goes with either.
    INPUTS = INPUT_PAYLOADS | INPUT_MESSAGES | PROMPTS | TOOL_DEFINITIONS | TOOL_ARGUMENTS | EMBEDDED_TEXT | MARK_DATA
    OUTPUTS = OUTPUT_PAYLOADS | OUTPUT_MESSAGES | CHOICES | TOOL_RESULTS | EMBEDDING_VECTORS | MARK_DATA


ALL_CONTENT = ~Content.NONE
INPUT_WORDS = Content.INPUT_MESSAGES | Content.INPUT_TEXT
OUTPUT_WORDS = Content.OUTPUT_MESSAGES | Content.OUTPUT_TEXT
IN_MESSAGES = INPUT_WORDS | OUTPUT_WORDS | Content.INPUT_IMAGES

_SWITCH = "capture_content"
_PAYLOADS = Content.INPUTS | Content.OUTPUTS

# By the value of GEN_AI_VARIABLE, the signals that may have content.
_CAPTURED_IN = {
    **dict.fromkeys(("", "true", "1", "yes", "on", "span_and_event"), ("traces", "logs")),
    **dict.fromkeys(("false", "0", "no", "off", "no_content"), ()),
    "span_only": ("traces",),
    "event_only": ("logs",),
}

_HIDDEN_BY = {
    "INPUTS": Content.INPUTS,
    "OUTPUTS": Content.OUTPUTS,
    "INPUT_MESSAGES": Content.INPUT_MESSAGES,
    "OUTPUT_MESSAGES": Content.OUTPUT_MESSAGES,
    "INPUT_TEXT": Content.INPUT_TEXT,
    "OUTPUT_TEXT": Content.OUTPUT_TEXT,
    "INPUT_IMAGES": Content.INPUT_IMAGES,
    "PROMPTS": Content.PROMPTS,
    "CHOICES": Content.CHOICES,
    "LLM_INVOCATION_PARAMETERS": Content.PARAMETERS,
    "LLM_TOOLS": Content.TOOL_DEFINITIONS,
    "EMBEDDINGS_TEXT": Content.EMBEDDED_TEXT,
    "EMBEDDINGS_VECTORS": Content.EMBEDDING_VECTORS,
    "EMBEDDING_VECTORS": Content.EMBEDDING_VECTORS,
}
_ON, _OFF = ("true", "1", "yes", "on"), ("", "false", "0", "no", "off")

# What `gen_ai` has gained, by its first release. The other projections carry every kind on every release.
_GEN_AI_GAINS = {
    "0.7.1": (Content.INPUT_MESSAGES | Content.OUTPUT_MESSAGES, "prompts and replies"),
    "0.9": (
        Content.TOOL_ARGUMENTS | Content.TOOL_RESULTS | Content.TOOL_DEFINITIONS,
        "tool arguments, results and definitions",
    ),
}
_SUPPLIED_AS = resolve("0.7.3")  # whose `gen_ai` we make for a release that has none


def withheld(destination: Destination, release: Release, options: Options, environ: Mapping[str, str]) -> Content:
    """All that an activation on `release` must keep from a destination."""
    if destination.kind == "logs":
        is_exempt = asks_for_all(destination.table)
        return Content.NONE if is_exempt else hidden_by_variables("logs", environ) & (Content.MARK_DATA | IN_MESSAGES)
    if not gets_spans(destination) or asks_for_all(destination.table):
        return Content.NONE
    if declines_all(destination.table):
        return ALL_CONTENT
    hidden = hidden_by_variables("traces", environ)
    if options.spans_as not in (None, "installed"):
        return hidden
    return (
        hidden | lacked_by(release, destination.kind) | lacked_by(written_for(destination, options), destination.kind)
    )


def gets_spans(destination: Destination) -> bool:
    return destination.kind not in SIGNALS and isinstance(destination.table, Spans)


def declines_all(table: object) -> bool:
    return isinstance(table, Endpoint) and not table.capture_content


def asks_for_all(table: object) -> bool:
    return isinstance(table, Endpoint) and table.capture_content and _SWITCH in table.model_fields_set


def written_for(destination: Destination, options: Options) -> Release:
    """The release that a destination was set up for.

    That is the program's, if it passed the document to Relay. For anyone else's document, it is the older of the
    program's and the newest for its config version.
    """
    origin = destination.table.origin
    of_document = newest_writer(origin.version)
    if (line := options.written_for or options.declared_line) is None:
        return of_document
    of_program = resolve(line)
    is_runs = options.served_path is not None and origin.path == options.served_path
    # The program's own line would refuse too old a document, which must then be somebody else's.
    is_programs = options.written_for and not is_runs and origin.version >= min(of_program.line.reads)
    return of_program if is_programs or of_document.since(of_program.version) else of_document


def lacked_by(release: Release, projection: str) -> Content:
    """What a release's spans of a projection don't carry, though the newest line's do."""
    lacked = Content.NONE
    for first in _gains_after(release) if projection == "gen_ai" else ():
        lacked |= _GEN_AI_GAINS[first][0]
    return lacked


def in_relays_own_spans(hidden: Content, release: Release, projection: str) -> Content:
    """What there is to hide in spans that aren't mended. Before 0.9, a description may come from a scope's input."""
    if Content.INPUT_PAYLOADS in hidden and not release.since("0.9"):
        hidden |= Content.DESCRIPTIONS
    return hidden & ~lacked_by(release, projection)


def gained(projection: str, old: Release, new: Release) -> str:
    """In words, the content that a projection carries on `new` and not on `old`. Empty if there is none."""
    firsts = [first for first in _gains_after(old) if first not in _gains_after(new)] if projection == "gen_ai" else []
    return ", and ".join(_GEN_AI_GAINS[first][1] for first in firsts)


def _gains_after(release: Release) -> list[str]:
    if "gen_ai" not in dialect_of(release).projections:
        release = _SUPPLIED_AS
    return [first for first in _GEN_AI_GAINS if not release.since(first)]


def hidden_by_variables(signal: str, environ: Mapping[str, str]) -> Content:
    """What the variables keep from "traces" or "logs". One that isn't understood hides."""
    hidden = Content.NONE
    if signal not in _CAPTURED_IN.get(_word(environ, GEN_AI_VARIABLE), ()):
        hidden |= _PAYLOADS
    for name in _hiding_variables(environ):
        hidden |= _HIDDEN_BY.get(name.removeprefix(HIDE_PREFIX), _PAYLOADS)
    return hidden


def unclear_variables(environ: Mapping[str, str]) -> Iterator[Finding]:
    """Warns of each variable that hides only because it isn't understood."""
    code, fate = "content-variable-unclear", "so all inputs and outputs are hidden"
    if _word(environ, GEN_AI_VARIABLE) not in _CAPTURED_IN:
        hint = "set it to true, false, SPAN_ONLY or EVENT_ONLY"
        yield warning(code, f"{GEN_AI_VARIABLE} has an unknown value, {fate}", hint=hint)
    for name in _hiding_variables(environ):
        if name.removeprefix(HIDE_PREFIX) not in _HIDDEN_BY:
            yield warning(code, f"{printable(name[:80])} is not one of OpenInference's variables, {fate}")
        elif _word(environ, name) not in _ON:
            yield warning(code, f"{name} is neither true nor false, and so counts as true")


def _hiding_variables(environ: Mapping[str, str]) -> list[str]:
    return sorted(name for name in environ if name.startswith(HIDE_PREFIX) and _word(environ, name) not in _OFF)


def _word(environ: Mapping[str, str], name: str) -> str:
    return environ.get(name, "").strip().lower()


def refuse_content_switch(draft: Draft) -> None:
    """Refuses `capture_content` in a document for Relay alone.

    Allowing losses changes nothing: with the entry left out, a weaker layer's might send content in its place.
    """
    otlp = draft.config.opentelemetry
    endpoints: tuple[Endpoint, ...] = (*otlp.endpoints, *otlp._dormant) if otlp else ()
    for endpoint in endpoints:
        if declines_all(endpoint):
            message = f"Relay {draft.release} alone can't keep content from an endpoint, and without this would send it"
            hint = "keep the document as it is, and load it with relay_compat.activate or `relay-compat run`"
            draft.note("error", "needs-activate", endpoint, _SWITCH, message, hint)
        elif asks_for_all(endpoint):
            hint = "remove it, or load the document with relay_compat.activate"
            draft.reject_value(endpoint, _SWITCH, "is not a setting of Relay's own", hint)


def report_content_changes(draft: Draft, *, allow_new: bool, is_layer: bool) -> None:
    """Compares what Relay alone would send with what the document's own line does. A file can't hold a limit.

    Another layer may switch on what this one leaves off.
    """
    for destination in destinations(draft.config) if is_layer else enabled_destinations(draft.config):
        kind, table = destination.kind, destination.table
        own = newest_writer(table.origin.version)
        if lost := gained(kind, draft.release, own):
            hint = f"under relay_compat.activate, `{_SWITCH} = true` on the endpoint adds them"
            draft.note("warning", "content-changes", table, "type", _change(draft, kind, f"lack {lost}"), hint)
        if not (new := gained(kind, own, draft.release)):
            continue
        message = _change(draft, kind, f"carry {new}, which {destination.target} doesn't get on {own.line.name}")
        if allow_new:
            draft.note("warning", "content-changes", table, "type", message)
        else:
            hint = (
                "accept that (--allow-new-content, allow_new_content=True); or keep the document as it is, "
                "and load it with relay_compat.activate or `relay-compat run`, which hold them back"
            )
            draft.note("error", "new-content", table, "type", message, hint)


def _change(draft: Draft, projection: str, change: str) -> str:
    return f"on Relay {draft.release}, {projection} spans {change}"
