"""Fills in `${NAME}` and `${NAME:-default}`, and finds those that Relay would take literally.

Filling works on parsed strings, so a value can't change a document's shape.
"""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from relay_compat._document import envelope, urls
from relay_compat._document.destinations import URL_KEYS, enabled_destinations
from relay_compat._document.models import Config
from relay_compat._document.reading import Source, checked_document, from_data, load, read_data
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, Severity, error, warning
from relay_compat._plan.options import Options
from relay_compat._secrets import hide

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^{}]*))?\}", re.A)


class _Filled(dict[str, Any]):
    """A document that has been filled in, and whose values must not be taken for placeholders in their turn."""


def load_source(source: Source, options: Options, environ: Mapping[str, str]) -> Config:
    """As `load`, but any variables are filled in before the values are checked."""
    if isinstance(source, str | os.PathLike):
        return load_data(read_data(source), os.fspath(source), options, environ)
    if not isinstance(source, Config):
        return load_data(source, None, options, environ)
    return filled_config(load(source), environ) if options.expand_variables else load(source)


def load_data(data: Any, path: str | None, options: Options, environ: Mapping[str, str]) -> Config:
    if not options.expand_variables:
        return from_data(data, path)
    return _read_filled(checked_document(data, path), path, environ)


def filled_config(config: Config, environ: Mapping[str, str]) -> Config:
    document = config._document
    if isinstance(document, _Filled) or not any(_VARIABLE.search(text) for _, text in strings(document)):
        return config
    return _read_filled(document, config.origin.path, environ)


def _read_filled(document: envelope.Document, path: str | None, environ: Mapping[str, str]) -> Config:
    config = from_data(filled_document(document, path, environ), path)
    config._document = _Filled(config._document)
    return config


def filled_document(document: envelope.Document, path: str | None, environ: Mapping[str, str]) -> envelope.Document:
    unset: list[Finding] = []
    for field, text in strings(document):
        for name in (found[1] for found in _VARIABLE.finditer(text) if found[2] is None and found[1] not in environ):
            hint = f"set it, or write ${{{name}:-default}}"
            unset.append(error("unset-variable", f"needs {name}, which is unset", field=field, path=path, hint=hint))
    if unset:
        raise ConfigError(unset)
    filled: envelope.Document = _filled(document, environ)
    return filled


def strings(document: envelope.Document) -> Iterator[tuple[str, str]]:
    """Each string that may hold a placeholder, with its field."""
    yield from strings_of({key: value for key, value in document.items() if key != "components"}, "")
    for part in document.get("components", ()):
        yield from strings_of(part.get("config", {}), "" if part["kind"] == envelope.KIND else part["kind"])


def strings_of(value: Any, field: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from strings_of(item, f"{field}[{index}]")
    elif isinstance(value, dict):
        for key, item in value.items():
            if not _names_groups(value, key):
                yield from strings_of(item, f"{field}.{key}" if field else key)


def _filled(value: Any, environ: Mapping[str, str]) -> Any:
    if isinstance(value, str):
        return _VARIABLE.sub(lambda found: _value(found, environ), value)
    if isinstance(value, list):
        return [_filled(item, environ) for item in value]
    if isinstance(value, dict):
        return {key: item if _names_groups(value, key) else _filled(item, environ) for key, item in value.items()}
    return value


def _names_groups(table: dict[str, Any], key: str) -> bool:
    """In such a redaction's replacement, `${name}` is a group of the pattern."""
    return key == "replacement" and table.get("action") == "regex_replace"


def _value(found: re.Match[str], environ: Mapping[str, str]) -> str:
    if not (value := environ.get(found[1], "")):
        return found[2] or ""
    hide(found[1], value, *_shown_parts(value))
    return value


def _shown_parts(value: str) -> list[str]:
    """A finding may quote a URL or a path after it has been taken apart or tidied."""
    if url := re.match(r"\w+://(?:[^/]*@)?(([^/?#:]*)[^/?#]*)([^?#]*)", value):
        return [*url.groups(), url[1].lower(), url[2].lower()]
    return [value.strip(), os.path.normpath(value)]


_CODE = "unexpanded-placeholder"
_PATH = re.compile(r"(^|\.)(output_directory|filename|filename_template|bucket|key_prefix)$|^pricing\..*\.path$")
_BARE_VARIABLE = re.compile(r"\$[A-Z_][A-Z0-9_]+")
_HOME = re.compile(r"~[\w.-]*(/|$)")
_HINT = "pass expand_variables=True or --expand-variables, or fill it in first"


def literal_placeholders(config: Config, in_paths: Severity) -> Iterator[Finding]:
    """In a path, one misplaces an output, and has the severity `in_paths`. Anywhere else it is a warning."""
    for field, path, text in _live_strings(config):
        if not _PATH.search(field):
            if urls.PLACEHOLDER.search(text):
                message = "holds a ${...} placeholder, which Relay would take literally"
                yield warning(_CODE, message, field=field, path=path, hint=_HINT)
        elif _HOME.match(text):
            message = "starts with ~, which Relay would take for a folder's name"
            yield Finding(_CODE, message, in_paths, field, path, hint=f"write ${{HOME}}, and {_HINT}")
        elif urls.PLACEHOLDER.search(text) or _BARE_VARIABLE.search(text):
            message = "holds a variable, which Relay would take for part of the name"
            hint = _HINT if "${" in text else f"write it as ${{NAME}}, and {_HINT}"
            yield Finding(_CODE, message, in_paths, field, path, hint=hint)


def _live_strings(config: Config) -> Iterator[tuple[str, str | None, str]]:
    tables = {
        table.origin.serial: table for each in enabled_destinations(config) for table in (*each.sections, each.table)
    }
    for table in tables.values():
        judged = ("headers", URL_KEYS.get(type(table)))
        own = {key: value for key, value in vars(table).items() if key not in judged}
        yield from ((field, table.origin.path, text) for field, text in strings_of(own, table.origin.field))
    running = [part for part in envelope.other_components(config._document) if envelope.is_on(part)]
    yield from ((field, config.origin.path, text) for field, text in strings({"components": running}))
