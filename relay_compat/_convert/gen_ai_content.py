"""Warns where a release's gen_ai spans carry other content than the document's own release would send."""

from relay_compat._convert.draft import Draft
from relay_compat._document.destinations import Destination, enabled_destinations
from relay_compat._releases import Release, newest_writer

_GEN_AI_CONTENT = {"0.7.1": "prompts and replies", "0.9": "tool arguments and results"}


def warn_of_gen_ai_content(draft: Draft) -> None:
    for destination in enabled_destinations(draft.config):
        warn_of_content_change(draft, destination, draft.release)


def warn_of_content_change(draft: Draft, destination: Destination, behaves_as: Release) -> None:
    own = newest_writer(destination.table.origin.version)
    changed = [first for first in _GEN_AI_CONTENT if own.since(first) != behaves_as.since(first)]
    if destination.kind != "gen_ai" or not changed:
        return
    content = {first: f"{what} (from {first})" for first, what in _GEN_AI_CONTENT.items()}
    if behaves_as.since(changed[0]):
        change = f"carry {' and '.join(what for first, what in content.items() if behaves_as.since(first))}"
        hint = "under relay_compat.activate, `capture_content = false` keeps all content from an endpoint"
    else:
        change = f"lack {' and '.join(content[first] for first in changed)}"
        hint = "relay_compat.activate adds them, given spans_as"
    message = f"on Relay {draft.release}, gen_ai spans {change}"
    draft.note("warning", "content-changes", destination.table, "type", message, hint)
