"""What a stack of layers amounts to on a release, and how two such results differ."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from relay_compat._convert.conversion import plan
from relay_compat._convert.dialect import Scope, dialect_of
from relay_compat._document import envelope, versions
from relay_compat._document.destinations import SIGNALS, Destination, enabled_destinations
from relay_compat._document.hub import Config
from relay_compat._document.plain_data import to_plain_data
from relay_compat._document.reading import from_data
from relay_compat._errors import ConfigError
from relay_compat._migrate.editing import canonical
from relay_compat._prepare.discovery import Layer
from relay_compat._prepare.merging import merge
from relay_compat._releases import Release, newest_writer

_CREDENTIALS = {"headers", "header_env", "header_file", "tls"}
# Keys that hold, allow or switch destinations; what they do shows in the destinations themselves.
_STRUCTURE = {"atof", "atif", "opentelemetry", "sinks", "storage", "endpoints", "file_sinks", *SIGNALS}
_STRUCTURE |= {"enabled", "policy", "insecure_http_hosts"}


class Difference(NamedTuple):
    effect: Literal["stops", "starts", "doubles", "changes"]
    destination: Destination
    keys: tuple[str, ...] = ()  # the settings that change

    @property
    def is_unsafe(self) -> bool:
        """Whether data would go where, as often as, or with credentials that nobody asked for."""
        return self.effect in ("starts", "doubles") or not _CREDENTIALS.isdisjoint(self.keys)


def merged(documents: Mapping[Scope, envelope.Document], release: Release) -> envelope.Document:
    dialect = dialect_of(release)
    return merge((Layer(documents[scope], None, scope) for scope in dialect.scopes if scope in documents), dialect)


def converted(config: Config, release: Release) -> envelope.Document:
    return plan(config, release, allow_loss=True, is_layer=True).document


def read_as(document: envelope.Document, allowed: Collection[int]) -> Config | None:
    """None if a merge has made something that is in none of those config versions."""
    fitting = set(versions.fitting(envelope.settings(document))).intersection(allowed)
    with suppress(ConfigError):
        return from_data(document, version=max(fitting)) if fitting else None
    return None


def as_it_runs(layers: Mapping[Scope, Config]) -> tuple[Release, Config]:
    """The line that the layers were written for, and their merge there."""
    documents = {scope: config._document for scope, config in layers.items()}
    shared = set.intersection(*(set(versions.fitting(envelope.settings(each))) for each in documents.values()))
    own = {config.origin.version for config in layers.values()}

    def likelihood(version: int) -> tuple[bool, int]:
        return layers.keys() <= set(dialect_of(newest_writer(version)).scopes), version

    for version in sorted(shared or own, key=likelihood, reverse=True):
        if config := read_as(merged(documents, newest_writer(version)), [version]):
            return newest_writer(version), config
    # Half migrated, so that no release runs them. They last ran together on the oldest one's line.
    oldest = newest_writer(min(own))
    documents = {scope: converted(config, oldest) for scope, config in layers.items()}
    return oldest, from_data(merged(documents, oldest), version=oldest.line.writes)


def differences(expected: Config, actual: Config) -> Iterator[Difference]:
    wanted, found = _by_identity(expected), _by_identity(actual)
    for identity in wanted | found:
        before, after = wanted.get(identity, []), found.get(identity, [])
        if len(after) > len(before):
            yield from (Difference("doubles" if before else "starts", each) for each in after[len(before) :])
        elif len(after) < len(before):
            yield Difference("stops", before[0])
        elif keys := _settings(expected, before) - _settings(actual, after):
            yield Difference("changes", after[0], tuple(dict.fromkeys(key for key, _ in keys)))


def other_differences(expected: Config, actual: Config) -> list[str]:
    """The kinds of the other components that come out differently, and "plugins" for the dynamic ones."""
    before, after = _others(expected._document), _others(actual._document)
    return [name for name in before | after if canonical(before.get(name)) != canonical(after.get(name))]


def _by_identity(config: Config) -> dict[tuple[str, ...], list[Destination]]:
    grouped: dict[tuple[str, ...], list[Destination]] = {}
    for destination in enabled_destinations(config):
        grouped.setdefault(destination.identity, []).append(destination)
    return grouped


def _settings(config: Config, destinations: list[Destination]) -> Counter[tuple[str, str]]:
    return Counter(
        (key, canonical(to_plain_data(getattr(table, key))))
        for destination in destinations
        for table in (config, *destination.sections, destination.table)
        for key in type(table).model_fields
        if key not in _STRUCTURE
    )


def _others(document: envelope.Document) -> dict[str, Any]:
    parts = (part for part in document["components"] if part["kind"] != envelope.KIND and part.get("enabled", True))
    return {"plugins": document.get("plugins")} | {part["kind"]: part.get("config", {}) for part in parts}
