"""Turns files into text and data, within limits. Every failure is an `UnreadableError` that names the cause."""

import json
import os
import re
import stat
from collections import Counter
from typing import Any, BinaryIO

import tomli

from relay_compat._errors import UnreadableError
from relay_compat._findings import Finding, error

MIB = 1024 * 1024
MAX_DEPTH = 64
MAX_VALUES = 200_000
DOCUMENT_LIMIT = MIB
YAML_LIMIT = 16 * MIB  # a chart's rendered manifests, of which a document is a small part
TEMPLATE_HOLE = r"@@\w+@@|\{[{%]|\$\{\w+"
TEMPLATE_HINT = "this looks like a template; fill in its holes first"
_TEMPLATE_SUFFIXES = (".j2", ".jinja", ".jinja2", ".tpl", ".tmpl", ".gotmpl", ".template")
_YAML_SUFFIXES = tuple(own + more for own in (".yaml", ".yml") for more in ("", *_TEMPLATE_SUFFIXES))
_TOML_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")
_SYNTAX_HINTS = (
    (r"^(<{7}|={7}|>{7})", "resolve the merge conflict"),
    (TEMPLATE_HOLE, TEMPLATE_HINT),
    ("[\u2018\u2019\u201c\u201d]", "replace the curly quotes with straight ones"),
    ("[\u00a0\u200b\ufeff]", "the line holds an invisible character, such as a no-break space; retype it"),
)


def is_yaml(name: str) -> bool:
    return name.lower().endswith(_YAML_SUFFIXES)


def read_text(path: str | os.PathLike[str], limit: int) -> str:
    """The text of a UTF-8 file, less any BOM, with its line ends as they are."""
    return decode(read_bytes(path, limit), os.fspath(path))


def read_bytes(path: str | os.PathLike[str], limit: int) -> bytes:
    name = os.fspath(path)
    try:
        # Opening a pipe or a device could block for good.
        status = os.stat(name)  # noqa: PTH116 - pathlib would be a third of a scan
        mode = status.st_mode
        if not stat.S_ISREG(mode):
            cause = "is a directory, not a file" if stat.S_ISDIR(mode) else "is not a regular file"
            raise UnreadableError([error("unreadable-file", cause, path=name)])
        with open(name, "rb") as stream:  # noqa: PTH123
            # A read of the limit's size would first allocate that much.
            return stream.read() if 0 < status.st_size <= limit else read_stream(stream, name, limit)
    except (OSError, ValueError) as problem:
        cause = getattr(problem, "strerror", None) or str(problem)
        raise UnreadableError([error("unreadable-file", cause.lower(), path=name)]) from None


def read_stream(stream: BinaryIO, name: str, limit: int) -> bytes:
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise too_large(name, limit)
    return data


def decode(data: bytes, name: str, encoding: str = "utf-8-sig") -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as problem:
        line = data.count(b"\n", 0, problem.start) + 1
        finding = error("unreadable-file", "is not UTF-8 text", path=name, line=line, hint="save it as UTF-8")
        raise UnreadableError([finding]) from None


def parse_toml(text: str, name: str) -> dict[str, Any]:
    try:
        return tomli.loads(text)
    except RecursionError:
        raise too_deep(name) from None
    except ValueError as problem:
        place = _TOML_PLACE.search(str(problem))
        line = int(place[1] or text.count("\n") + 1) if place else None
        raise _syntax_error("TOML", _TOML_PLACE.sub("", str(problem)), text, name, line) from None


def parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise too_deep(name) from None
    except json.JSONDecodeError as problem:
        raise _syntax_error("JSON", problem.msg, text, name, problem.lineno) from None
    except ValueError as problem:
        raise _syntax_error("JSON", str(problem), text, name, None) from None


def no_document(name: str) -> Finding:
    hint = "that is a plugins.toml in a string, or a table with `components` or with Relay's sections and `version`"
    return error("no-document", "holds no Relay document", path=name, hint=hint)


def too_large(name: str, limit: int) -> UnreadableError:
    return UnreadableError([error("input-too-large", f"is larger than the limit of {limit / MIB:g} MiB", path=name)])


def too_deep(name: str | None) -> UnreadableError:
    return UnreadableError([error("input-too-deep", "is nested too deeply", path=name)])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key '{key}' stands twice in one object")
    return table


def _syntax_error(syntax: str, cause: str, text: str, name: str, line: int | None) -> UnreadableError:
    written = text.split("\n")[line - 1][:2000] if line else ""
    hint = next((hint for pattern, hint in _SYNTAX_HINTS if re.search(pattern, written)), None)
    message = f"is not valid {syntax}: {cause[:200]}"
    return UnreadableError([error("syntax-error", message, path=name, line=line, hint=hint)])


KINDS = ("observability", "pii_redaction", "pricing", "adaptive", "nemo_guardrails", "resource_metrics")
_FIRST_LINE = re.compile(r"(?m)^[ \t]*+[^#\s].*")
_OPENS_YAML = re.compile(r"""\s*(?:---|%YAML|- |\{[{%]|["']?[\w./<-]++["']?[ \t]*:(?:\s|$))""")
# Each begins with plain text, which is found much faster than a choice is.
_KEY_END = rb"""["']?[ \t]*:(?:\s|$)"""
_SIGNS = tuple(
    re.compile(sign)
    for sign in (
        rb"""kind[\\"' \t]*+[=:][\\"' \t]*+(?:%b)(?![\w-])""" % "|".join(KINDS).encode(),
        rb"plugins\.toml" + _KEY_END,
        rb"at[oi]f" + _KEY_END,
    )
)
# Many a chart has a section by these names, so they count only beside some other sign.
_OTLP_SECTION = re.compile(rb"open(?:telemetry|inference)" + _KEY_END)
_OF_RELAY = re.compile(
    rb"""version["']?: +["']?\d(?![\w.])|type["']?: +["']?(?:full|openinference|gen_ai)|(?i:nemo.?relay)"""
)


def opens_as_yaml(text: str) -> bool:
    """For text that has no name. Neither TOML nor JSON can begin so."""
    first = _FIRST_LINE.search(text)
    return bool(first and _OPENS_YAML.match(first[0]))


def may_hold_document(data: bytes) -> bool:
    data = data.replace(b"\0", b"")  # so that a file saved as UTF-16 is reported
    return any(sign.search(data) for sign in _SIGNS) or bool(_OTLP_SECTION.search(data) and _OF_RELAY.search(data))
