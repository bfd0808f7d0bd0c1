"""Warns where a release's gen_ai spans carry other content than the document's own release would send."""

from relay_compat._convert.draft import Draft
from relay_compat._document.destinations import enabled_destinations
from relay_compat._releases import Release, newest_writer

_GEN_AI_CONTENT = {"0.7.1": "prompts and replies", "0.9": "tool arguments and results"}


def warn_of_gen_ai_content(draft: Draft, behaves_as: Release | None = None) -> None:
    release = behaves_as or draft.release
    for destination in enabled_destinations(draft.config):
        own = newest_writer(destination.table.origin.version)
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
