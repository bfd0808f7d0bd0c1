"""Config version 4, on the releases that drop an endpoint for plain HTTP or a reserved attribute."""

from relay_compat._config import urls
from relay_compat._config.destinations import SIGNALS, URL_KEYS, Destination, destinations
from relay_compat._config.hub import Endpoint, Remote, Resource
from relay_compat._config.table import NEWEST_VERSION
from relay_compat._convert import typed
from relay_compat._convert.confinement import confine
from relay_compat._convert.dialect import Dialect
from relay_compat._convert.draft import Draft
from relay_compat._convert.narrowing import lacks

_RESERVED_ATTRIBUTES = ("telemetry.sdk.name", "telemetry.sdk.language", "telemetry.sdk.version")


def _require_https(draft: Draft) -> None:
    config = draft.config
    for destination in destinations(config):
        host = _refused_host(destination)
        allowed = config.insecure_http_hosts or []
        if not host or host.rstrip(".") in (entry.lower().strip("[]").rstrip(".") for entry in allowed):
            continue
        table, key = destination.table, URL_KEYS[type(destination.table)]
        cause = f"Relay {draft.release} sends nothing over plain HTTP to {host}"
        if lacks(draft, config, "insecure_http_hosts"):
            hint = "use https://, or a collector on localhost; Relay 0.11 can allow the host in insecure_http_hosts"
            if destination.live:
                draft.lose("plain-http", destination, key, cause, hint)
        elif table.origin.version < NEWEST_VERSION:
            config.insecure_http_hosts = [*allowed, host]
            message = f"{host} is added to insecure_http_hosts, so that it still gets data, unencrypted"
            draft.note("warning", "plain-http", table, key, message, "use https:// if the collector has it")
        else:
            hint = f'use https://, or add insecure_http_hosts = ["{host}"] under [components.config]'
            draft.note("error", "plain-http", table, key, cause, hint)


def _refused_host(destination: Destination) -> str | None:
    """Traces always need TLS; anything else only when it carries headers."""
    table = destination.table
    if not isinstance(table, Remote) or (destination.kind in SIGNALS and destination.holder is None):
        return None
    needs_tls = isinstance(table, Endpoint) or table.headers or table.header_env or table.header_file
    return urls.plaintext_host(str(destination.url)) if needs_tls else None


def _refuse_reserved_attributes(draft: Draft) -> None:
    for destination in destinations(draft.config):
        attributes = destination.table.resource_attributes if isinstance(destination.table, Resource) else {}
        name = next((name for name in _RESERVED_ATTRIBUTES if name in attributes), None)
        if name and destination.live and destination.holder is not None:
            cause = f"Relay {draft.release} sets this attribute itself, and drops a destination that does too"
            draft.lose("reserved-attribute", destination, f"resource_attributes.{name}", cause, "remove it")


DIALECT = Dialect(
    scopes=("user", "system"),
    adds_to=typed.adds_to_signals_too,
    steps=(*typed.STEPS, confine, _require_https, _refuse_reserved_attributes),
    loads_dynamic_plugins=True,
    preallocates_queues=False,
    confines_files_from="0.9",
    follows_environment_from="0.10",
)
