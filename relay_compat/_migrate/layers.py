"""Converts the layers of a stack together, and reports where their merge would no longer be the same."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from relay_compat._components.kinds import REDACTION
from relay_compat._convert.dialect import Scope, dialect_of
from relay_compat._document import envelope, versions
from relay_compat._document.destinations import Destination, destinations, leave_out
from relay_compat._document.hub import Config
from relay_compat._document.reading import from_data
from relay_compat._document.table import Origin
from relay_compat._findings import Finding, error, info, warning
from relay_compat._migrate.merged import (
    Difference,
    as_it_runs,
    converted,
    differences,
    merged,
    other_differences,
    read_as,
)
from relay_compat._migrate.rewriting import is_unchanged
from relay_compat._prepare.converting import plan_whole
from relay_compat._releases import Release, newest_writer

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
