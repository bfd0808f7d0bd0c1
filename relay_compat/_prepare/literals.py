"""Finds what a shell would expand, and Relay takes literally. URLs and headers are judged with the credentials."""

import re
from collections.abc import Iterator

from relay_compat._components import kinds
from relay_compat._document import urls
from relay_compat._document.destinations import URL_KEYS, enabled_destinations
from relay_compat._document.hub import Config
from relay_compat._findings import Finding, Severity, warning
from relay_compat._prepare.placeholders import strings, strings_of

CODE = "unexpanded-placeholder"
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
                yield warning(CODE, message, field=field, path=path, hint=_HINT)
        elif _HOME.match(text):
            message = "starts with ~, which Relay would take for a folder's name"
            yield Finding(CODE, message, in_paths, field, path, hint=f"write ${{HOME}}, and {_HINT}")
        elif urls.PLACEHOLDER.search(text) or _BARE_VARIABLE.search(text):
            message = "holds a variable, which Relay would take for part of the name"
            hint = _HINT if "${" in text else f"write it as ${{NAME}}, and {_HINT}"
            yield Finding(CODE, message, in_paths, field, path, hint=hint)


def _live_strings(config: Config) -> Iterator[tuple[str, str | None, str]]:
    tables = {id(table): table for each in enabled_destinations(config) for table in (*each.sections, each.table)}
    for table in tables.values():
        judged = ("headers", URL_KEYS.get(type(table)))
        own = {key: value for key, value in vars(table).items() if key not in judged}
        yield from ((field, table.origin.path, text) for field, text in strings_of(own, table.origin.field))
    running = [part for part in kinds.others(config._document) if kinds.is_on(part)]
    yield from ((field, config.origin.path, text) for field, text in strings({"components": running}))
