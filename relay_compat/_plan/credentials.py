"""Reads the headers and keys that a config only points to, before Relay can drop a destination over them."""

import os
from codecs import BOM_UTF8
from collections.abc import Mapping
from contextlib import suppress

from relay_compat import _files
from relay_compat._document import urls
from relay_compat._document.destinations import URL_KEYS, enabled_tables
from relay_compat._document.models import Otlp, Remote, S3Storage
from relay_compat._errors import UnreadableError
from relay_compat._findings import Severity
from relay_compat._plan.dialect import lacks
from relay_compat._plan.draft import Draft
from relay_compat._plan.environment import OTLP_PREFIX
from relay_compat._plan.rules import has_valid_names, is_variable_name, value_fault
from relay_compat._secrets import MASK, is_place

_MAX_HEADER_BYTES = 64 * 1024


def resolve_credentials(draft: Draft, environ: Mapping[str, str] | None, missing: Severity) -> None:
    """Reports what can't be had. With no `environ`, nothing is looked up."""
    for table in enabled_tables(draft.config):
        if isinstance(table, Remote) and not has_valid_names(table):
            continue  # that is an error already, and such a name may hold a secret
        _report_placeholders(draft, table, missing)
        if environ is None:
            continue
        if isinstance(table, Remote):
            _check_variables(draft, table, environ, missing)
            _check_files(draft, table, missing)
            if isinstance(table, Otlp) and table.tls:
                for key, path in table.tls.written().items():
                    if isinstance(path, str) and not (os.path.isfile(path) and os.access(path, os.R_OK)):
                        draft.note(missing, "credential-unavailable", table.tls, key, "names a file that can't be read")
        elif isinstance(table, S3Storage):
            for key in ("secret_access_key_var", "session_token_var"):
                variable = getattr(table, key)
                if variable and is_variable_name(variable) and not environ.get(variable, "").strip():
                    draft.note(missing, "credential-unavailable", table, key, f"{_named(variable)} is unset or blank")


def carry_headers(draft: Draft, environ: Mapping[str, str] | None) -> None:
    """Moves into `headers` what Relay is to send, but can't read itself."""
    for table in enabled_tables(draft.config):
        if not (isinstance(table, Remote) and has_valid_names(table)):
            continue
        for name, variable in list(table.header_env.items()):
            if lacks(draft, table, "header_env") or variable.startswith(OTLP_PREFIX):  # those are hidden from Relay
                table.headers = table.headers | {name: MASK if environ is None else environ.get(variable, "")}
                del table.header_env[name]
        if not table.header_env:
            table.unset("header_env")
        if not can_relay_read_header_files(draft, table, may_read=environ is not None):
            _carry_files(draft, table, may_read=environ is not None)


def can_relay_read_header_files(draft: Draft, table: Remote, *, may_read: bool) -> bool:
    """Relay would send a file's BOM along."""
    paths = table.header_file.values()
    return not paths or not (lacks(draft, table, "header_file") or (may_read and any(map(_has_bom, paths))))


def inline_headers(table: Remote, environ: Mapping[str, str]) -> None:
    """Moves into `headers` all that `resolve_credentials` has checked and left for Relay to read."""
    from_files = {name: _as_header(table, read_header_file(path)) for name, path in table.header_file.items()}
    table.headers = table.headers | {name: environ[key] for name, key in table.header_env.items()} | from_files
    table.unset("header_env")
    table.unset("header_file")


def _report_placeholders(draft: Draft, table: object, severity: Severity) -> None:
    if not isinstance(table, Remote | S3Storage):
        return
    key = URL_KEYS[type(table)]
    headers = table.headers if isinstance(table, Remote) else {}
    for field, text in {key: getattr(table, key), **{f"headers.{name}": headers[name] for name in headers}}.items():
        if text and urls.PLACEHOLDER.search(text):
            message = "holds a ${...} placeholder, which Relay would take literally"
            hint = "pass expand_variables=True or --expand-variables"
            if field != key:
                hint += ", or name the variable in header_env"
            draft.note(severity, "unexpanded-placeholder", table, field, message, hint)


def _check_variables(draft: Draft, table: Remote, environ: Mapping[str, str], missing: Severity) -> None:
    for name, variable in table.header_env.items():
        value = environ.get(variable, "")
        fault = value_fault(table, value) if value.strip() else "is unset or blank"
        if not fault and isinstance(table, Otlp) and value != value.strip():
            fault = "has spaces around its value"
        if fault and is_variable_name(variable):
            draft.note(missing, "credential-unavailable", table, f"header_env.{name}", f"{_named(variable)} {fault}")


def _check_files(draft: Draft, table: Remote, missing: Severity) -> None:
    for name, path in table.header_file.items():
        try:
            value = read_header_file(path)
            fault = value_fault(table, value) if value else "is empty"
        except UnreadableError as problem:
            fault = problem.findings[0].message
        if fault:
            draft.note(missing, "credential-unavailable", table, f"header_file.{name}", f"its file: {fault}")


def _carry_files(draft: Draft, table: Remote, may_read: bool) -> None:
    for name, path in table.header_file.items():
        with suppress(UnreadableError):  # that has been reported
            table.headers = table.headers | {name: _as_header(table, read_header_file(path)) if may_read else MASK}
            message = f"is read once, at activation; Relay {draft.release} won't see the file change"
            draft.note("warning", "header-file-read-once", table, f"header_file.{name}", message)
    table.unset("header_file")


def _named(variable: str) -> str:
    return variable if is_place(variable) else "the variable that it names"


def _has_bom(path: str) -> bool:
    with suppress(UnreadableError):
        return _files.read_bytes(path, _MAX_HEADER_BYTES).startswith(BOM_UTF8)
    return False


def read_header_file(path: str) -> str:
    return _files.read_text(path, _MAX_HEADER_BYTES).rstrip()


def _as_header(table: Remote, value: str) -> str:
    """Relay percent-decodes an OTLP header's value over HTTP, but takes a file's as it is."""
    return value.replace("%", "%25") if isinstance(table, Otlp) and table.transport != "grpc" else value
