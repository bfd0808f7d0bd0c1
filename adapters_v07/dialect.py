"""Config version 3: one list of typed OTLP endpoints, and layers that add to each other's lists.

Version 2's `[opentelemetry]` and `[openinference]` sections become entries of `opentelemetry.endpoints`, each with one
of three projections as its `type`.
"""

import re
from pathlib import PurePosixPath

from relay_compat._document import urls
from relay_compat._document.destinations import LISTS, Destination, destinations
from relay_compat._document.envelope import KIND
from relay_compat._document.models import METADATA, Endpoint
from relay_compat._plan.dialect import Dialect
from relay_compat._plan.draft import Draft

_METADATA_PLACEHOLDER = re.compile(r"\{metadata(?:\.[\w-]+)+(?::-([^{}]*))?\}", re.A)
_SAFE_SEGMENT = re.compile(r"(?!\.\.?$)[\w.~-]+", re.A)


def adds_to(kind: str, name: str, lists: frozenset[str] = LISTS) -> bool:
    return name in lists if kind == KIND else "." not in name


def _separate_projections(draft: Draft) -> None:
    """Two projections on one URL would share span ids, so Relay refuses them, in a disabled section too."""
    first: dict[tuple[str, str], Destination] = {}
    for destination in destinations(draft.config):
        if not isinstance(destination.table, Endpoint) or not destination.has_entry:
            continue
        other = first.setdefault((destination.table.transport, urls.collision_key(str(destination.url))), destination)
        if other.kind == destination.kind:
            continue
        cause = (
            f"sends {destination.kind} spans where {other.table.origin.field} sends {other.kind} spans "
            f"({destination.target}), and Relay {draft.release} takes one projection a URL"
        )
        hint = "give each projection a URL of its own, or keep one"
        if not destination.table.origin.meaning.has_typed_endpoints:
            draft.drop_destination("destination-collision", destination, "endpoint", cause, hint)
        else:
            draft.note("error", "destination-collision", destination.table, "endpoint", cause, hint)


def _confine_atif_template(draft: Draft) -> None:
    if not (atif := draft.config.atif):
        return
    template, is_legacy = atif.filename_template, not atif.origin.meaning.has_typed_endpoints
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
        draft.drop_atif_template("unsafe-atif-template", atif, cause, hint)
    else:
        draft.note("error", "unsafe-atif-template", atif, "filename_template", cause, hint)


def _drop_dormant_sections(draft: Draft) -> None:
    for endpoint in draft.config.opentelemetry._dormant if draft.config.opentelemetry else ():
        has_settings = bool(endpoint.origin.written.keys() - {"enabled"})
        message = "is off, and an endpoint has no switch of its own from config version 3; left out"
        draft.note("warning" if has_settings else "info", "setting-dropped", endpoint, "", message)


def _template_fault(template: str) -> str:
    if template.startswith(("/", "./")) or ".." in PurePosixPath(template).parts:
        return "may not be absolute, start with './' or climb out of its folder, from Relay 0.7"
    fallbacks = [match[1] for match in _METADATA_PLACEHOLDER.finditer(template)]
    if len(fallbacks) != template.count(METADATA):
        return "has a placeholder that is not of the form {metadata.key} or {metadata.key:-fallback}"
    segments = (segment for fallback in fallbacks if fallback is not None for segment in fallback.split("/"))
    return "" if all(map(_SAFE_SEGMENT.fullmatch, segments)) else "has a fallback that is not a safe relative path"


DIALECT = Dialect(
    scopes=("user", "project", "system"),
    projections=("full", "gen_ai", "openinference"),
    adds_to=adds_to,
    steps=(_separate_projections, _confine_atif_template, _drop_dormant_sections),
    routed_steps=(_separate_projections,),
)
