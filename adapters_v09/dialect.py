"""Config version 4, on the releases that drop an endpoint for plain HTTP or a reserved attribute."""

from dataclasses import replace

from adapters_v08 import dialect as v08
from relay_compat._document import urls
from relay_compat._document.destinations import URL_KEYS, Destination, destinations, enabled_destinations
from relay_compat._document.models import Endpoint, HttpStorage, Remote, Resource
from relay_compat._plan.dialect import lacks
from relay_compat._plan.draft import Draft

_RESERVED_ATTRIBUTES = ("telemetry.sdk.name", "telemetry.sdk.language", "telemetry.sdk.version")


def _require_https(draft: Draft) -> None:
    """Relay by itself can be given leave only from 0.11."""
    if not lacks(draft, draft.config, "insecure_http_hosts"):
        _require_leave(draft)
        return
    for destination in enabled_destinations(draft.config):
        if host := _refused_host(destination):
            hint = "use https://, or a collector on localhost; Relay 0.11 can allow the host in insecure_http_hosts"
            if not isinstance(destination.table, HttpStorage):
                hint += ", and so can relay_compat.activate"
            draft.drop_destination("plain-http", destination, _url_key(destination), _refusal(draft, host), hint)


def _require_leave(draft: Draft) -> None:
    config = draft.config
    is_for_sender = lacks(draft, config, "insecure_http_hosts")
    for destination in enabled_destinations(config) if is_for_sender else destinations(config):
        host = _refused_host(destination)
        allowed = config.insecure_http_hosts or []
        if not host or host.rstrip(".") in (entry.lower().strip("[]").rstrip(".") for entry in allowed):
            continue
        table, key = destination.table, _url_key(destination)
        hint = f'use https://, or add insecure_http_hosts = ["{host}"]'
        if draft.is_document:
            hint += " under [components.config]"
        if is_for_sender and isinstance(table, HttpStorage):
            continue  # only Relay sends trajectories
        if not table.origin.meaning.must_allow_plain_http:
            config.insecure_http_hosts = [*allowed, host]
            message = f"{host} is added to insecure_http_hosts, so that it still gets data, unencrypted"
            draft.note("warning", "plain-http", table, key, message, "use https:// if the collector has it")
        elif is_for_sender:
            draft.drop_destination("plain-http", destination, key, _refusal(draft, host), hint)
        else:
            draft.note("error", "plain-http", table, key, _refusal(draft, host), hint)


def _url_key(destination: Destination) -> str:
    return URL_KEYS[type(destination.table)]


def _refusal(draft: Draft, host: str) -> str:
    return f"Relay {draft.release} sends nothing over plain HTTP to {host}"


def _refused_host(destination: Destination) -> str | None:
    """Traces always need TLS; anything else only when it carries headers."""
    table = destination.table
    if not isinstance(table, Remote) or destination.follows_traces:
        return None
    needs_tls = isinstance(table, Endpoint) or table.headers or table.header_env or table.header_file
    return urls.plaintext_host(str(destination.url)) if needs_tls else None


def _refuse_reserved_attributes(draft: Draft) -> None:
    for destination in destinations(draft.config):
        attributes = destination.table.resource_attributes if isinstance(destination.table, Resource) else {}
        name = next((name for name in _RESERVED_ATTRIBUTES if name in attributes), None)
        if name and destination.is_enabled and destination.has_entry:
            cause = f"Relay {draft.release} sets this attribute itself, and drops a destination that does too"
            draft.drop_destination("reserved-attribute", destination, f"resource_attributes.{name}", cause, "remove it")


DIALECT = replace(
    v08.DIALECT,
    steps=(*v08.DIALECT.steps, _require_https, _refuse_reserved_attributes),
    routed_steps=(*v08.DIALECT.routed_steps, _require_leave, _refuse_reserved_attributes),
    refused_host=_refused_host,
    loads_dynamic_plugins=True,
    preallocates_queues=False,
    follows_environment_from="0.10",
)
