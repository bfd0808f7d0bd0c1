"""What the releases with typed endpoints, 0.7 and later, have in common."""

import re
from pathlib import PurePosixPath

from relay_compat._config import urls
from relay_compat._config.destinations import Destination, destinations, live
from relay_compat._config.hub import Atif, Endpoint
from relay_compat._config.outer import KIND
from relay_compat._config.versions import FIRST_TYPED_VERSION
from relay_compat._convert.draft import Draft
from relay_compat._releases import Release, written_for

LISTS = frozenset({"atof.sinks", "atif.storage", "opentelemetry.endpoints"})
SIGNAL_LISTS = frozenset({"opentelemetry.logs.endpoints", "opentelemetry.metrics.endpoints"})
METADATA = "{metadata."
_METADATA_PLACEHOLDER = re.compile(r"\{metadata(?:\.[\w-]+)+(?::-([^{}]*))?\}", re.A)
_SAFE_SEGMENT = re.compile(r"(?!\.\.?$)[\w.~-]+", re.A)
_GEN_AI_CONTENT = {"0.7.1": "prompts and replies", "0.9": "tool arguments and results"}


def adds_to(kind: str, name: str, lists: frozenset[str] = LISTS) -> bool:
    return name in lists if kind == KIND else "." not in name


def adds_to_signals_too(kind: str, name: str) -> bool:
    return adds_to(kind, name, LISTS | SIGNAL_LISTS | {"opentelemetry.traces"})


def separate_projections(draft: Draft) -> None:
    """Two projections on one URL would share span ids, so Relay refuses them, in a disabled section too."""
    first: dict[tuple[str, str], Destination] = {}
    for destination in destinations(draft.config):
        if not isinstance(destination.table, Endpoint) or destination.holder is None:
            continue
        other = first.setdefault((destination.table.transport, urls.collision_key(str(destination.url))), destination)
        if other.kind == destination.kind:
            continue
        cause = (
            f"sends {destination.kind} spans where {other.table.origin.field} sends {other.kind} spans "
            f"({destination.target}), and Relay {draft.release} takes one projection a URL"
        )
        hint = "give each projection a URL of its own, or keep one"
        if destination.table.origin.version < FIRST_TYPED_VERSION:
            draft.lose("destination-collision", destination, "endpoint", cause, hint)
        else:
            draft.note("error", "destination-collision", destination.table, "endpoint", cause, hint)


def confine_atif_template(draft: Draft) -> None:
    if not (atif := draft.config.atif):
        return
    template, is_legacy = atif.filename_template, atif.origin.version < FIRST_TYPED_VERSION
    if is_legacy and template.startswith("./") and not atif.storage:
        atif.filename_template = template = re.sub(r"^(\./+)+", "", template)
        draft.note("info", "setting-rewritten", atif, "filename_template", "loses its './', which is refused from 0.7")
    if is_legacy and METADATA in template:
        cause = "{metadata...} was literal text in this config version, and is filled in from Relay 0.7"
    elif not (cause := _template_fault(template)):
        if atif.enabled and any(match[1] is None for match in _METADATA_PLACEHOLDER.finditer(template)):
            message, example = "loses each trajectory whose scope lacks that metadata", "write {metadata.key:-fallback}"
            draft.note("warning", "unsafe-atif-template", atif, "filename_template", message, example)
        return
    hint = "keep the template relative, and put the folder in output_directory" if "folder" in cause else None
    if is_legacy:
        lose_atif_template(draft, "unsafe-atif-template", atif, cause, hint)
    else:
        draft.note("error", "unsafe-atif-template", atif, "filename_template", cause, hint)


def lose_atif_template(draft: Draft, code: str, atif: Atif, cause: str, hint: str | None = None) -> None:
    if any(destination.kind == "atif" for destination in live(draft.config)):
        draft.loss(code, atif, "filename_template", cause, hint)
        atif.enabled = False
    else:
        draft.note("warning", "setting-dropped", atif, "filename_template", f"{cause}; ATIF is off, so it is left out")
    atif.unset("filename_template")


def drop_dormant_sections(draft: Draft) -> None:
    for endpoint in draft.config.opentelemetry._dormant if draft.config.opentelemetry else ():
        has_settings = bool(endpoint.origin.written.keys() - {"enabled"})
        message = "is off, and an endpoint has no switch of its own from config version 3; left out"
        draft.note("warning" if has_settings else "info", "setting-dropped", endpoint, "", message)


def warn_of_gen_ai_content(draft: Draft, behaves_as: Release | None = None) -> None:
    release = behaves_as or draft.release
    for destination in live(draft.config):
        own = written_for(destination.table.origin.version)
        changed = [first for first in _GEN_AI_CONTENT if own.since(first) != release.since(first)]
        if destination.kind != "gen_ai" or not changed:
            continue
        content = {first: f"{what} (from {first})" for first, what in _GEN_AI_CONTENT.items()}
        if release.since(changed[0]):
            change = f"carry {' and '.join(what for first, what in content.items() if release.since(first))}"
        else:
            change = f"lack {' and '.join(content[first] for first in changed)}"
        hint = "no setting changes this; a sanitizer from relay_compat.guardrails can remove content"
        message = f"on Relay {draft.release}, gen_ai spans {change}"
        draft.note("warning", "content-changes", destination.table, "type", message, hint)


def _template_fault(template: str) -> str:
    if template.startswith(("/", "./")) or ".." in PurePosixPath(template).parts:
        return "may not be absolute, start with './' or climb out of its folder, from Relay 0.7"
    fallbacks = [match[1] for match in _METADATA_PLACEHOLDER.finditer(template)]
    if len(fallbacks) != template.count(METADATA):
        return "has a placeholder that is not of the form {metadata.key} or {metadata.key:-fallback}"
    segments = (segment for fallback in fallbacks if fallback is not None for segment in fallback.split("/"))
    return "" if all(map(_SAFE_SEGMENT.fullmatch, segments)) else "has a fallback that is not a safe relative path"


STEPS = (separate_projections, confine_atif_template, drop_dormant_sections, warn_of_gen_ai_content)
