"""What Relay asks of each table by itself, beyond its types."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from ipaddress import ip_address
from typing import Any

from relay_compat._convert.draft import Draft
from relay_compat._convert.header_rules import check_headers, is_variable_name
from relay_compat._document import hub, urls
from relay_compat._document.destinations import URL_KEYS
from relay_compat._document.table import Table

_PREFIX = re.compile(r"[\w-]+(\.[\w-]+)*\.?", re.A)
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
    elif parts.username and isinstance(table, hub.Otlp):
        hint = "name an `authorization` header's variable in header_env"
        draft.note("warning", "invalid-url", table, key, "has a user name, which Relay doesn't send over OTLP", hint)


def _stream_names(draft: Draft, atof: hub.Atof) -> None:
    names = [sink.name for sink in atof.sinks if isinstance(sink, hub.AtofStream) and sink.name is not None]
    if any(not name or name != name.strip() for name in names) or _repeats(names):
        draft.reject_value(
            atof, "sinks", "each stream's name should be unique, not blank, and without spaces around it"
        )


def _atof_file(draft: Draft, sink: hub.AtofFile) -> None:
    if sink.filename is not None and sink.filename.rpartition("/")[2].strip() in ("", ".", ".."):
        draft.reject_value(sink, "filename", "should name a file")


def _atif(draft: Draft, atif: hub.Atif) -> None:
    if "{session_id}" not in atif.filename_template:
        message = "should hold {session_id}, or each trajectory would overwrite the last"
        draft.note("error", "unsafe-atif-template", atif, "filename_template", message)


def _s3(draft: Draft, storage: hub.S3Storage) -> None:
    if not storage.bucket.strip():
        draft.reject_value(storage, "bucket", "is blank")
    for key in ("secret_access_key_var", "session_token_var"):
        if (variable := getattr(storage, key)) is not None and not is_variable_name(variable):
            draft.reject_value(storage, key, "should be an environment variable's name, not its value")


def _mappings(draft: Draft, table: hub.Spans) -> None:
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


def _batches(draft: Draft, table: hub.Spans | hub.Logs) -> None:
    if table.max_queue_size and (table.max_export_batch_size or 0) > table.max_queue_size:
        draft.reject_value(table, "max_export_batch_size", f"is larger than max_queue_size ({table.max_queue_size})")


def _tls(draft: Draft, table: hub.Otlp) -> None:
    paths = table.tls.written() if table.tls else {}
    if bool(paths.get("client_certificate")) != bool(paths.get("private_key")):
        draft.reject_value(table, "tls", "needs client_certificate and private_key together")
    if any(paths.values()) and table.endpoint.lower().startswith("http://"):
        draft.reject_value(table, "tls", "is set, but the endpoint is plain HTTP", "use an https:// endpoint")


def _span_file(draft: Draft, sink: hub.SpanFile) -> None:
    if not sink.output_directory.strip():
        draft.reject_value(sink, "output_directory", "is blank")
    if sink.filename is not None and (sink.filename.strip() in ("", ".", "..") or "/" in sink.filename):
        draft.reject_value(sink, "filename", "should be a file's name, with no folder")


def _hosts(draft: Draft, config: hub.Config) -> None:
    for index, host in enumerate(config.insecure_http_hosts or ()):
        try:
            ip_address(host.strip("[]"))
        except ValueError:
            if not _HOST_NAME.fullmatch(host) and not urls.PLACEHOLDER.search(host):
                message = "should be a bare host name or address, with no scheme, port or wildcard"
                draft.reject_value(config, f"insecure_http_hosts[{index}]", message)


def _repeats(values: Iterable[str]) -> bool:
    return any(count > 1 for count in Counter(values).values())


_RULES: tuple[tuple[Any, Callable[[Draft, Any], None]], ...] = (
    (tuple(URL_KEYS), _url),
    (hub.Remote, check_headers),
    (hub.Atof, _stream_names),
    (hub.AtofFile, _atof_file),
    (hub.Atif, _atif),
    (hub.S3Storage, _s3),
    (hub.Spans, _mappings),
    (hub.Spans | hub.SignalEndpoint, _prefixes),
    (hub.Spans | hub.Logs, _batches),
    (hub.Otlp, _tls),
    (hub.SpanFile, _span_file),
    (hub.Config, _hosts),
)
