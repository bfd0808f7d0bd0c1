"""Tells which files are layers of one another, converts them together, and reports where their merge would change."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from relay_compat._document import envelope, versions
from relay_compat._document.destinations import SIGNALS, Destination, destinations, enabled_destinations, leave_out
from relay_compat._document.envelope import REDACTION
from relay_compat._document.models import Config, Origin
from relay_compat._document.reading import from_data, to_plain_data
from relay_compat._editing.tree import canonical
from relay_compat._errors import ConfigError, DetectionError, UnreadableError
from relay_compat._findings import Finding, error, info, warning
from relay_compat._migrate.rewriting import is_unchanged
from relay_compat._plan.conversion import plan, plan_whole
from relay_compat._plan.dialect import Scope, dialect_of
from relay_compat._plan.layers import PROJECT_FILE, Layer, locate, merge
from relay_compat._releases import Release, newest_writer

Stack = dict[Scope, str]
# By shape, so that a machine's files can be migrated from a checkout or an image.
_PATTERNS: dict[Scope, str] = {
    "project": str(PROJECT_FILE),
    "user": ".config/nemo-relay/plugins.toml",
    "system": "etc/nemo-relay/plugins.toml",
}
SHARED: tuple[Scope, ...] = ("user", "system")


def arrange(arguments: Sequence[str], environ: Mapping[str, str]) -> tuple[dict[str, Scope | None], list[Stack]]:
    """The files to migrate, each once, and the stacks that they are in. Only a folder brings in unnamed ones."""
    named: dict[str, str] = {}
    of_folders = set()
    for argument in arguments:
        is_folder = os.path.isdir(argument)  # noqa: PTH112 - never raises
        path = _project_file(argument) if is_folder else argument
        path = named.setdefault(os.path.realpath(path), path)
        of_folders |= {path} if is_folder else set()
    ambient: Stack = {scope: named.get(os.path.realpath(path), path) for scope, path in _ambient(environ).items()}
    scopes = {path: "project" if path in of_folders else _scope_of(path, ambient) for path in named.values()}
    rivals = {scope: [path for path in scopes if scopes[path] == scope] for scope in _PATTERNS}
    # Two files of one scope belong to two machines, and nothing says which goes with which.
    shared: Stack = {scope: rivals[scope][0] for scope in SHARED if len(rivals[scope]) == 1}
    stacks: list[Stack] = [
        {**(ambient if path in of_folders else {}), **shared, "project": path} for path in rivals["project"]
    ]
    return scopes, [stack for stack in stacks or [shared] if len(stack) > 1 or of_folders & {*stack.values()}]


def by_release(arguments: Sequence[str], environ: Mapping[str, str]) -> dict[Release, list[str]]:
    """Each project's files go to its own release, and a user or system file along with them."""
    from relay_compat._detect import OwnReleases, detected_release

    own, ambient = OwnReleases(), _ambient(environ)
    shared = [argument for argument in arguments if _scope_of(argument, ambient) in SHARED]
    groups: dict[Release, list[str]] = {}
    meant_for: dict[str, Release] = {}
    for argument in filter(lambda argument: argument not in shared, arguments):
        is_folder = os.path.isdir(argument)  # noqa: PTH112 - never raises
        release = detected_release(None, Path(argument)) if is_folder else own.of(argument)
        groups.setdefault(release, []).append(argument)
        for path in (*shared, _project_file(argument) if is_folder else argument):
            if (other := meant_for.setdefault(os.path.realpath(path), release)) != release:
                raise DetectionError(f"{path} serves projects on Relay {other} and {release}")
    return groups if len(groups) > 1 else {next(iter(groups), None) or detected_release(None): list(arguments)}


def _ambient(environ: Mapping[str, str]) -> Stack:
    return {scope: str(found) for scope in SHARED if (found := locate(scope, environ, Path()))}


def _scope_of(path: str, ambient: Stack) -> Scope | None:
    shaped = (
        scope for scope in _PATTERNS if ambient.get(scope) == path or Path(path).absolute().match(_PATTERNS[scope])
    )
    return next(shaped, None)


def _project_file(folder: str) -> str:
    if found := locate("project", {}, Path(folder).resolve()):
        return str(found.relative_to(Path.cwd()) if found.is_relative_to(Path.cwd()) else found)
    message = f"is a folder with no {PROJECT_FILE} in or above it"
    raise UnreadableError([error("unreadable-file", message, path=folder, hint="name the document itself")])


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


_EFFECTS = {
    "stops": "would no longer be exported",
    "starts": "would start to be exported",
    "doubles": "would be exported twice",
    "changes": "would get other values of {keys}",
}
_HINT = "describe each destination, with its switch and its headers, in one layer only"
_MOVE_HINT = "move the file out of .nemo-relay and pass it to relay_compat.activate, or merge it into the user file"


def as_layer(config: Config, release: Release) -> Config:
    """A layer with no number may hold just a switch, which means the same in the release's own version."""
    settings, version = envelope.settings(config._document), release.line.writes
    if "version" in settings or version not in versions.fitting(settings):
        return config.model_copy(deep=True)
    return from_data(config._document, config.origin.path, version=version)


def warn_of_lone_layer(config: Config, release: Release) -> Iterator[Finding]:
    if dialect_of(newest_writer(config.origin.version)).scopes != dialect_of(release).scopes:
        message = f"is migrated by itself, though Relay {release} merges it differently with any other plugins.toml"
        hint = "give the project's folder as well, to have the merged result compared"
        yield info("layers-not-compared", message, path=config.origin.path, hint=hint)


class Comparison:
    """Where losses are allowed, it takes out of `layers` each destination that the merge would make unsafe."""

    def __init__(self, layers: Mapping[Scope, Config], named: Collection[str], release: Release, allow_loss: bool):
        self.layers, self.named, self.release, self.allow_loss = layers, named, release, allow_loss
        self.source, before = as_it_runs(layers)
        self.old_scopes, self.new_scopes = (dialect_of(each).scopes for each in (self.source, release))
        self.expected = from_data(converted(before, release), version=release.line.writes)
        self.main_path = [each.origin.path for each in layers.values() if each.origin.path in named][-1]

    def findings(self) -> Iterator[Finding]:
        if self.layers.keys().isdisjoint(self.old_scopes):
            return  # a project file that its own line never discovered
        found = [*differences(self.expected, self.actual())]
        yield from [self.explain(difference, self.allow_loss) for difference in found]
        if found and not self.allow_loss:
            return
        for difference in found:
            if difference.is_unsafe:
                self.leave_out(difference)
        actual, known = self.actual(), {difference.destination.identity for difference in found}
        for difference in differences(self.expected, actual):
            if difference.is_unsafe or difference.destination.identity not in known:
                yield self.explain(difference, is_allowed=not difference.is_unsafe)
        for kind in other_differences(self.expected, actual):
            yield self.explain_other(kind)
        for fault in plan_whole(actual, self.release).findings:
            if fault.severity == "error":
                yield replace(fault, path=self.main_path, message=f"once the layers are merged, {fault.message}")
        yield from self.stragglers(actual)

    def documents(self) -> dict[Scope, envelope.Document]:
        return {scope: converted(config, self.release) for scope, config in self.layers.items()}

    def actual(self) -> Config:
        return from_data(merged(self.documents(), self.release), version=self.release.line.writes)

    def holders(self, destination: Destination) -> dict[Scope, Destination]:
        """The layers that list it, weakest first on the old line."""
        scopes = sorted(self.layers, key=lambda scope: self.old_scopes.index(scope) if scope in self.old_scopes else -1)
        listed = ((scope, each) for scope in scopes for each in destinations(self.layers[scope]))
        return {scope: each for scope, each in listed if each.identity == destination.identity}

    def leave_out(self, difference: Difference) -> None:
        holders = [*self.holders(difference.destination).items()]
        for scope, destination in holders[:1] if difference.effect == "doubles" else holders:
            were_on = [section for section in destination.sections if section.enabled]
            leave_out(self.layers[scope], destination)
            for section in were_on:
                if not section.enabled:
                    section.unset("enabled")  # a false would switch off the other layers too

    def stragglers(self, actual: Config) -> Iterator[Finding]:
        """The layers that need a change too, but weren't named."""
        documents = self.documents()
        for scope, config in self.layers.items():
            is_right = is_unchanged(envelope.settings(config._document), envelope.settings(documents[scope]))
            if is_right or config.origin.path in self.named:
                continue
            on_disk = read_as(merged(documents | {scope: config._document}, self.release), self.release.line.reads)
            is_harmless = on_disk is not None and not any(differences(actual, on_disk))
            effect = "does no harm here" if is_harmless else f"would break or change the export on Relay {self.release}"
            message, hint = f"this {scope} file needs migrating too; as it stands, it {effect}", "name it as well"
            yield self.report_loss(
                "layer-not-migrated", message, config.origin.path, hint, is_harmless or self.allow_loss
            )

    def explain(self, difference: Difference, is_allowed: bool) -> Finding:
        destination, holders = difference.destination, self.holders(difference.destination)
        is_ignored = bool(holders) and holders.keys().isdisjoint(self.new_scopes)
        cause = "doesn't read the project file" if is_ignored else f"merges layers unlike Relay {self.source.line.name}"
        effect = _EFFECTS[difference.effect].format(keys=", ".join(difference.keys))
        message = f"{destination.kind} to {destination.target} {effect}, since Relay {self.release} {cause}"
        message += "; left out" if is_allowed and difference.is_unsafe else ""
        origin = next((each.table.origin for each in holders.values()), Origin(path=self.main_path))
        finding = self.report_loss(
            "layers-differ", message, origin.path, _MOVE_HINT if is_ignored else _HINT, is_allowed
        )
        return replace(finding, field=origin.field or None)

    def explain_other(self, kind: str) -> Finding:
        name = "[plugins]" if kind == "plugins" else f"the {kind} component"
        message = f"{name} would come out differently once Relay {self.release} has merged the layers"
        hint = "keep its settings in one layer"
        if kind == REDACTION:  # to allow a loss is to send less, never to redact less
            return error("layers-differ", message, path=self.main_path, hint=hint)
        return self.report_loss("layers-differ", message, self.main_path, hint, self.allow_loss)

    def report_loss(self, code: str, message: str, path: str | None, hint: str, is_allowed: bool) -> Finding:
        if is_allowed:
            return warning(code, message, path=path, hint=hint)
        return error(code, message, path=path, hint=hint if self.allow_loss else f"{hint}; or pass --allow-loss")
