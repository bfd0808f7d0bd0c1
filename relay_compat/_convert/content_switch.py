"""`capture_content` is ours, so no document that is meant for Relay alone can have it."""

from relay_compat._convert.draft import Draft
from relay_compat._document.hub import Endpoint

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
