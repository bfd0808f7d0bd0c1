"""Which kinds of content each destination gets."""

from relay_compat._document.destinations import Destination, enabled_destinations
from relay_compat._document.models import Endpoint
from relay_compat._plan.draft import Draft
from relay_compat._releases import Release, newest_writer

_KEY = "capture_content"


def refuse_content_switch(draft: Draft) -> None:
    """Allowing losses changes nothing: with the entry left out, a weaker layer's might send content in its place."""
    otlp = draft.config.opentelemetry
    endpoints: tuple[Endpoint, ...] = (*otlp.endpoints, *otlp._dormant) if otlp else ()
    for endpoint in endpoints:
        if not endpoint.capture_content:
            message = f"Relay {draft.release} alone can't keep content from an endpoint, and without this would send it"
            hint = "keep the document as it is, and load it with relay_compat.activate or `relay-compat run`"
            draft.note("error", "needs-activate", endpoint, _KEY, message, hint)
        elif _KEY in endpoint.model_fields_set:
            draft.reject_value(endpoint, _KEY, "is not a setting of Relay's own", "remove it: true is the default")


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
