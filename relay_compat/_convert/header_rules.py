"""What every release asks of headers. Some drop a bad one in silence, so all of these are errors."""

import re
from urllib.parse import unquote

from relay_compat._convert.draft import Draft
from relay_compat._document.hub import Otlp, Remote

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
