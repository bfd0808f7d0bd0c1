"""What every release asks of a config beyond its types: of its headers, its tables, its outputs and its keys.

Some releases drop a bad header in silence, so each fault in one is an error. The rules on outputs don't apply to one
layer of several. Unknown keys are reported as the document's policy asks, and kept.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from ipaddress import ip_address
from typing import Any, get_args
from urllib.parse import unquote

from relay_compat._document import envelope, models, urls
from relay_compat._document.destinations import SIGNALS, URL_KEYS, Destination, destinations, enabled_destinations
from relay_compat._document.models import Behaviour, Config, Otlp, Policy, Remote, SignalEndpoint, SpanFile, Table
from relay_compat._findings import Finding, Severity
from relay_compat._plan.dialect import dialect_of, lacks
from relay_compat._plan.draft import Draft
from relay_compat._releases import Release
from relay_compat._text import nearest

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_GRPC_NAME = re.compile(r"[\w.-]+(?<!-bin)", re.A | re.I)
_VARIABLE = re.compile(r"[A-Za-z_][\w.-]*", re.A)


def check_headers(draft: Draft, table: Remote) -> None:
    seen: dict[str, str] = {}
    is_grpc = getattr(table, "transport", None) == "grpc"
    for key in ("headers", "header_env", "header_file"):
        for name, value in getattr(table, key).items():
            field = f"{key}.{name}"
            if not (_GRPC_NAME if is_grpc else _NAME).fullmatch(name):
                # A name like "Authorization: Bearer ..." holds the secret, so it isn't shown.
                field, fault = key, "has a name that is not a valid header name"
            elif seen.setdefault(name.lower(), field) != field:
                fault = f"is the same header as {seen[name.lower()]}"
            elif key == "headers":
                is_decoded = isinstance(table, Otlp) and not is_grpc
                fault = value_fault(table, value) or (value_fault(table, unquote(value)) if is_decoded else "")
            elif key == "header_env":
                fault = "" if is_variable_name(value) else "should be an environment variable's name, not its value"
            else:
                fault = "" if value.strip() else "should be a file's path"
            if fault:
                draft.note("error", "invalid-header", table, field, fault)


def has_valid_names(table: Remote) -> bool:
    return all(map(_NAME.fullmatch, (*table.headers, *table.header_env, *table.header_file)))


def is_variable_name(text: str) -> bool:
    return bool(_VARIABLE.fullmatch(text))


def value_fault(table: Remote, value: str) -> str:
    if not value.replace("\t", " ").isprintable():
        return "has a line end or another invisible character in its value"
    return "has a value that is not ASCII" if getattr(table, "transport", "") == "grpc" and not value.isascii() else ""


_PREFIX = re.compile(r"[\w-]+(\.[\w-]+)*\.?", re.A)
_HOST_OF_URL = re.compile(rf"(\w+://)(?:[^/@]*@)?(\[[^]]*\]|(?:{urls.PLACEHOLDER.pattern}|[^:/?#])+)")
_HOST_NAME = re.compile(r"[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\.?")


def check_tables(draft: Draft) -> None:
    for table in draft.config.tables():
        for kind, rule in _RULES:
            if isinstance(table, kind):
                rule(draft, table)


def _url(draft: Draft, table: Table) -> None:
    key = URL_KEYS[type(table)]
    url = getattr(table, key)
    if url is None or urls.PLACEHOLDER.search(url):
        return
    schemes = ("ws", "wss") if getattr(table, "transport", None) == "websocket" else ("http", "https")
    parts = urls.split(url)
    if parts is None or parts.scheme not in schemes:
        message = f"should be a URL that starts with {schemes[0]}:// or {schemes[1]}://, with a host and no spaces"
        draft.note("error", "invalid-url", table, key, message if url.strip() else "is blank")
    elif isinstance(table, models.Otlp) and not (host := str(parts.hostname)).isascii():
        message = "has a host name that isn't ASCII, which Relay refuses for OTLP"
        draft.note("error", "invalid-url", table, key, message, f"write the host as {urls.ascii_host(host)}")
    elif parts.username and isinstance(table, models.Otlp):
        hint = "name an `authorization` header's variable in header_env"
        draft.note("warning", "invalid-url", table, key, "has a user name, which Relay doesn't send over OTLP", hint)


def _stream_names(draft: Draft, atof: models.Atof) -> None:
    names = [sink.name for sink in atof.sinks if isinstance(sink, models.AtofStream) and sink.name is not None]
    if any(not name or name != name.strip() for name in names) or _repeats(names):
        draft.reject_value(
            atof, "sinks", "each stream's name should be unique, not blank, and without spaces around it"
        )


def _atof_file(draft: Draft, sink: models.AtofFile) -> None:
    if sink.filename is not None and sink.filename.rpartition("/")[2].strip() in ("", ".", ".."):
        draft.reject_value(sink, "filename", "should name a file")


def _atif(draft: Draft, atif: models.Atif) -> None:
    if "{session_id}" not in atif.filename_template:
        message = "should hold {session_id}, or each trajectory would overwrite the last"
        draft.note("error", "unsafe-atif-template", atif, "filename_template", message)


def _s3(draft: Draft, storage: models.S3Storage) -> None:
    if not storage.bucket.strip():
        draft.reject_value(storage, "bucket", "is blank")
    for key in ("secret_access_key_var", "session_token_var"):
        if (variable := getattr(storage, key)) is not None and not is_variable_name(variable):
            draft.reject_value(storage, key, "should be an environment variable's name, not its value")


def _mappings(draft: Draft, table: models.Spans) -> None:
    mappings = table.attribute_mappings
    if not all(each.key.strip() and each.alias.strip() for each in mappings):
        draft.reject_value(table, "attribute_mappings", "has a blank key or alias")
    elif _repeats(each.alias.strip() for each in mappings):
        draft.reject_value(table, "attribute_mappings", "uses one alias twice")


def _prefixes(draft: Draft, table: Table) -> None:
    for key in ("promote_metadata_prefixes", "promote_resource_metadata_prefixes"):
        prefixes = getattr(table, key, ()) if key in type(table).model_fields else ()
        if not all(map(_PREFIX.fullmatch, prefixes)) or _repeats(prefixes):
            draft.reject_value(table, key, "should hold distinct, literal prefixes such as 'app.', with no wildcards")


def _batches(draft: Draft, table: models.Spans | models.Logs) -> None:
    if table.max_queue_size and (table.max_export_batch_size or 0) > table.max_queue_size:
        draft.reject_value(table, "max_export_batch_size", f"is larger than max_queue_size ({table.max_queue_size})")


def _tls(draft: Draft, table: models.Otlp) -> None:
    paths = table.tls.written() if table.tls else {}
    if bool(paths.get("client_certificate")) != bool(paths.get("private_key")):
        draft.reject_value(table, "tls", "needs client_certificate and private_key together")
    if any(paths.values()) and table.endpoint.lower().startswith("http://"):
        draft.reject_value(table, "tls", "is set, but the endpoint is plain HTTP", "use an https:// endpoint")


def _span_file(draft: Draft, sink: models.SpanFile) -> None:
    if not sink.output_directory.strip():
        draft.reject_value(sink, "output_directory", "is blank")
    if sink.filename is not None and (sink.filename.strip() in ("", ".", "..") or "/" in sink.filename):
        draft.reject_value(sink, "filename", "should be a file's name, with no folder")


def _hosts(draft: Draft, config: models.Config) -> None:
    for index, host in enumerate(config.insecure_http_hosts or ()):
        try:
            ip_address(host.strip("[]"))
        except ValueError:
            if not _HOST_NAME.fullmatch(host) and not urls.PLACEHOLDER.search(host):
                message = "should be a bare host name or address, with no scheme, port or wildcard"
                draft.reject_value(config, f"insecure_http_hosts[{index}]", message)


def plain_http_behind_placeholders(config: Config, release: Release) -> list[Finding]:
    """Warns of each URL that Relay alone may refuse once it is filled in. Until then, its host can't be allowed."""
    draft, refused_host = Draft(config, release), dialect_of(release).refused_host
    for destination in enabled_destinations(config):
        origin = _HOST_OF_URL.match(destination.url or "")
        if not origin or urls.split(origin.string) or origin[2] in (config.insecure_http_hosts or ()):
            continue
        key = URL_KEYS[type(destination.table)]
        table = destination.table.model_copy(update={key: f"{origin[1]}{urls.PLACEHOLDER.sub('host', origin[2])}"})
        if refused_host(destination._replace(table=table)):
            if lacks(draft, config, "insecure_http_hosts"):
                rule = f"Relay {release} sends plain HTTP only to localhost"
            else:
                rule = "a host other than localhost must be in insecure_http_hosts"
            message = f"is plain HTTP with a placeholder; once that is filled in, {rule}"
            draft.note("warning", "plain-http", table, key, message, "use https:// if the collector has it")
    return draft.findings


def _repeats(values: Iterable[str]) -> bool:
    return any(count > 1 for count in Counter(values).values())


_RULES: tuple[tuple[Any, Callable[[Draft, Any], None]], ...] = (
    (tuple(URL_KEYS), _url),
    (models.Remote, check_headers),
    (models.Atof, _stream_names),
    (models.AtofFile, _atof_file),
    (models.Atif, _atif),
    (models.S3Storage, _s3),
    (models.Spans, _mappings),
    (models.Spans | models.SignalEndpoint, _prefixes),
    (models.Spans | models.Logs, _batches),
    (models.Otlp, _tls),
    (models.SpanFile, _span_file),
    (models.Config, _hosts),
)


def check_outputs(draft: Draft) -> None:
    _empty_sections(draft)
    _signals(draft)
    _repeated(draft)
    _silence(draft)


def _empty_sections(draft: Draft) -> None:
    atof, otlp = draft.config.atof, draft.config.opentelemetry
    if atof and atof.enabled and not atof.sinks:
        hint = 'add a sink such as {type = "file"}; the file is implied only by version = 1'
        draft.note("error", "section-without-destination", atof, "sinks", "ATOF is enabled, but has no sink", hint)
    if otlp and otlp.enabled:
        signals = (signal for signal in (otlp.logs, otlp.metrics) if signal and signal.enabled)
        if not (otlp.endpoints or otlp.file_sinks or any(signals)):
            hint = "add an endpoint; a default one is implied only by version = 2"
            draft.note("error", "section-without-destination", otlp, "endpoints", "is enabled, but empty", hint)


def _signals(draft: Draft) -> None:
    otlp, every = draft.config.opentelemetry, destinations(draft.config)
    for kind in SIGNALS:
        if not (otlp and (signal := getattr(otlp, kind)) and signal.enabled):
            continue
        own = [destination for destination in every if destination.kind == kind]
        hint = "list its endpoints, or send traces to a bare origin or a /v1/traces URL"
        if not own and (signal.endpoints is not None or not otlp.endpoints):
            draft.note("error", "section-without-destination", signal, "endpoints", "has nowhere to go", hint)
        elif signal.endpoints is None and len(own) < len(otlp.endpoints):
            message = f"trace endpoints with a custom path get no {kind}"
            draft.note("warning", "section-without-destination", signal, "endpoints", message, hint)
    for destination in every:
        parts = isinstance(destination.table, SignalEndpoint) and urls.split(destination.table.endpoint)
        others = tuple(f"/v1/{signal}" for signal in ("traces", *SIGNALS) if signal != destination.kind)
        if parts and destination.table.transport != "grpc" and parts.path.rstrip("/").endswith(others):
            message = f"has another signal's path; {destination.kind} go to /v1/{destination.kind}"
            draft.note("error", "invalid-url", destination.table, "endpoint", message)


def _repeated(draft: Draft) -> None:
    first: dict[tuple[str, ...], Destination] = {}
    for destination in destinations(draft.config):
        other = first.setdefault(_collision_key(destination), destination)
        if other is destination or (destination.kind in SIGNALS and not destination.sections[-1].enabled):
            continue
        message = f"sends {destination.kind} to {destination.target}, as {other.table.origin.field} does"
        if isinstance(destination.table, SpanFile) or destination.kind in SIGNALS:
            draft.note("error", "duplicate-destination", destination.table, "", message)
        elif destination.is_enabled:
            draft.note("warning", "duplicate-destination", destination.table, "", message)


def _collision_key(destination: Destination) -> tuple[str, ...]:
    table = destination.table
    if destination.kind in SIGNALS:
        return destination.kind, table.transport, urls.collision_key(str(destination.url))
    if isinstance(table, SpanFile):
        # Two projections can't share a path either; a default name ends in the format's suffix.
        _, path = destination.identity
        return "span file", path, "" if table.filename else table.format
    return destination.identity


def _silence(draft: Draft) -> None:
    config = draft.config
    forgotten = {
        part.origin.serial: part for each in destinations(config) for part in each.sections if not part.enabled
    }
    for section in forgotten.values():
        if "enabled" not in section.model_fields_set:
            message = "has settings but no `enabled = true`, so it is off"
            draft.note("warning", "section-not-enabled", section, "", message)
    if enabled_destinations(config) or any(finding.code == "section-without-destination" for finding in draft.findings):
        return
    kinds = [part["kind"] for part in config._document.get("components", ())]
    if envelope.KIND in kinds:
        cause = "no section is enabled" if envelope.is_enabled(config._document) else "the component is disabled"
    else:
        near = nearest(envelope.KIND, kinds)
        cause = f"there is no observability component{f'; is {near!r} a typo?' if near else ''}"
    draft.note("warning", "exports-nothing", config, "", f"is valid, but exports nothing: {cause}")


_SEVERITIES: dict[str, Severity] = {"warn": "warning", "error": "error"}
_OUTER_KEYS = ("version", "components", "policy", "plugins", "diagnostics")
_COMPONENT_KEYS = ("kind", "enabled", "config")
_REFUSED = {
    "capture_content": "works only on a trace endpoint; logs, metrics and files can't be filtered",
    "semantic_selector": "is refused by Relay; an endpoint's `type` decides what it carries",
}


def check_unknown_keys(draft: Draft) -> None:
    config = draft.config
    outer_policy = config._document.get("policy", {})
    for key in Policy.model_fields.keys() & outer_policy.keys():
        if outer_policy[key] not in get_args(Behaviour):
            draft.reject_value(config, f"policy.{key}", "should be 'ignore', 'warn' or 'error'")
            return
    behaviour = outer_policy.get("unknown_field", "warn")
    if behaviour == "warn" and config.policy:  # the outer policy wins, unless it is the default
        behaviour = config.policy.unknown_field

    def report(table: Table, prefix: str, keys: Iterable[str], known: Iterable[str]) -> None:
        for key in keys:
            if key not in known and behaviour in _SEVERITIES:
                near = nearest(key, known)
                hint = f"did you mean `{near}`?" if near else None
                if not isinstance(table, Config) or key not in Config.model_fields:
                    message = "is not a setting that Relay knows"
                else:
                    message, hint = "is ignored here", "move it under [components.config]"
                draft.note(_SEVERITIES[behaviour], "unknown-field", table, prefix + key[:80], message, hint)

    report(config, "", config._document, _OUTER_KEYS)
    report(config, "components.", envelope.component(config._document) or (), _COMPONENT_KEYS)
    exporting = [destination.table for destination in enabled_destinations(config) if destination.has_entry]
    for table in config.tables():
        keys = dict(table.unknown)
        if keys.get("enabled") is False and any(table is each for each in exporting):
            del keys["enabled"]
            hint = "remove the entry, or disable its whole section"
            draft.note("error", "ignored-switch", table, "enabled", "Relay ignores this, and would still export", hint)
        for key, message in _REFUSED.items():
            if keys.pop(key, None) is not None:
                draft.reject_value(table, key, message)
        for key in [*filter(_is_nearly_content_switch, keys)]:  # whatever the policy says
            del keys[key]
            message, hint = "is not a setting, so content would be sent", "did you mean `capture_content`?"
            draft.note("error", "unknown-field", table, key[:80], message, hint)
        report(table, "", keys, type(table).model_fields)


def _is_nearly_content_switch(key: str) -> bool:
    from difflib import get_close_matches

    return bool(get_close_matches(key[:80].lower(), ["capture_content"], cutoff=0.85))
