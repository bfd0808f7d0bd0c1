"""The discovered files as one activation meets them: those that we can hide, and those that Relay will merge.

Their redaction policies add up in the same way on every line, though the lines' own merges differ.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from relay_compat import _files
from relay_compat._document import envelope
from relay_compat._document.envelope import REDACTION, has_dynamic_plugins
from relay_compat._document.models import Config, Endpoint, Origin
from relay_compat._document.reading import checked_document, read_data
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, error, info
from relay_compat._plan.dialect import Dialect, dialect_of
from relay_compat._plan.draft import Draft
from relay_compat._plan.layers import USER_VARIABLE, Layer, discover, ignored_project_file, locate, merge, same_file
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.placeholders import filled_config, filled_document
from relay_compat._releases import Release

_WEAKEST_FIRST = ("user", "project", "system", None)


def policy_of(document: envelope.Document) -> envelope.Document | None:
    """Its redaction component, unless that is off."""
    part = envelope.find_component(document, envelope.REDACTION)
    return part if part and envelope.is_on(part) else None


def ignored_policy(path: Path) -> Layer | None:
    """Just the redaction policy of a project file that the release doesn't read."""
    try:
        part = policy_of(checked_document(read_data(path), str(path)))
    except ConfigError:
        if _mentions_redaction(path):
            raise
        return None
    return Layer({"components": [part]}, str(path), "project") if part else None


def _mentions_redaction(path: Path) -> bool:
    try:
        return envelope.REDACTION in _files.read_text(str(path), _files.DOCUMENT_LIMIT)
    except ConfigError:
        return True  # for all we know


def with_merged_policy(document: envelope.Document, layers: Sequence[Layer], dialect: Dialect) -> envelope.Document:
    """Lists add up, and a file that switches the component off doesn't switch off another layer's."""
    holders = [layer for layer in layers if envelope.find_component(layer.document, envelope.REDACTION)]
    if not holders:
        return document
    holders.sort(key=lambda layer: _WEAKEST_FIRST.index(layer.scope))
    merged = merge(holders, replace(dialect, adds_to=lambda _, name: "." not in name, skips_disabled_files=True))
    policies = [{"enabled": True, **part} for part in merged["components"] if part["kind"] == envelope.REDACTION]
    rest = [part for part in document["components"] if part["kind"] != envelope.REDACTION]
    return document | {"components": [*rest, *policies]}


def clashes(ignored: Layer, layers: Sequence[Layer], release: Release) -> Iterator[Finding]:
    """Relay stopped reading the project's file so that a checkout can't change the user's settings. It may only add."""
    policies = [part for layer in (ignored, *layers) if (part := policy_of(layer.document))]
    if len(policies) > 1 and not all("profiles" in part.get("config", {}) for part in policies):
        message = f"Relay {release} doesn't read this file, and its policy can't be added to the other layers'"
        hint = "write each layer's policy as `profiles`, which add up"
        yield error("redaction-weaker", message, field=envelope.REDACTION, path=ignored.path, hint=hint)


_HOST_KEYS = ("plugins", "diagnostics")


class AmbientFiles:
    """With no `folder` to start from, there are none."""

    def __init__(
        self, sources: Sequence[Config], release: Release, surroundings: Surroundings, options: Options
    ) -> None:
        dialect, environ, folder = dialect_of(release), surroundings.environ or {}, surroundings.folder
        self._dialect, self._environ, self._options = dialect, environ, options
        if options.expand_variables:
            sources = [filled_config(source, environ) for source in sources]
        self._sources = [Layer(source._document, source.origin.path, config=source) for source in sources]
        wanted = replace(dialect, scopes=tuple(scope for scope in dialect.scopes if scope in surroundings.scopes))
        self._found = discover(wanted, environ, folder) if folder else []
        self._others = [self._filled(file) for file in self._found if not self._as_source(file.path)]
        self.layers = [*self._others, *self._sources]
        self.forced = [_as_taken(file, release) for file in self._found if not self._can_hide(file)]
        self.forced_document = merge(self.forced, dialect)
        ignored = locate("project", {}, folder) if folder and "project" not in dialect.scopes else None
        self._ignored = None if self._as_source(ignored) else ignored
        policy = ignored_policy(self._ignored) if self._ignored else None
        self._ignored_policy = self._filled(policy) if policy else None

    @property
    def component_layers(self) -> list[Layer]:
        """With the redaction policy of a project file that the release ignores."""
        return [self._ignored_policy, *self.layers] if self._ignored_policy else self.layers

    @property
    def forced_paths(self) -> list[str]:
        """With a source's own spelling, where it is one of them."""
        return [str((self._as_source(file.path) or file).path) for file in self.forced]

    def hiding_variables(self) -> dict[str, str]:
        """Releases differ on what an empty or relative XDG_CONFIG_HOME means, so none of them sees one."""
        user = next((Path(str(file.path)) for file in self.forced if file.scope == "user"), None)
        if len(self.forced) == len(self._found) and Path(self._environ.get(USER_VARIABLE, os.sep)).is_absolute():
            return {}
        return {USER_VARIABLE: str(user.parent.parent if user else Path(f"/relay-compat-{uuid4().hex}").absolute())}

    def report(self, draft: Draft) -> None:
        for file in self._others:
            draft.findings.append(info("file-merged", f"Relay discovers this {file.scope} file", path=file.path))
        if self._ignored:
            draft.findings.append(ignored_project_file(draft.release, str(self._ignored)))
        if policy := self._ignored_policy:
            message = "relay-compat applies this file's redaction policy all the same"
            draft.findings.append(info("file-merged", message, field=REDACTION, path=policy.path))
            draft.findings += clashes(policy, self.layers, draft.release)
        for layer in self.layers:
            is_discovered = layer.scope is not None or len(self._others) < len(self._found)
            if has_dynamic_plugins(layer.document) and not (self._dialect.loads_dynamic_plugins and is_discovered):
                self._report_unloaded(draft, layer)

    def _report_unloaded(self, draft: Draft, layer: Layer) -> None:
        """They are a loss in the document that was asked for; beside it, raw Relay wouldn't load them either."""
        holder = Config.model_construct()
        holder._origin = Origin(path=layer.path)
        cause = "these plugins won't be loaded; Relay's Python API loads them only from 0.9, and from its own files"
        if self._sources and layer.scope is not None:
            draft.note("warning", "dynamic-plugins", holder, "plugins.dynamic", cause)
        else:
            draft.report_loss("dynamic-plugins", holder, "plugins.dynamic", cause)

    def _filled(self, file: Layer) -> Layer:
        if not self._options.expand_variables:
            return file
        return file._replace(document=filled_document(file.document, file.path, self._environ))

    def _as_source(self, path: str | Path | None) -> Layer | None:
        return next((source for source in self._sources if same_file(path, source.path)), None)

    def _can_hide(self, file: Layer) -> bool:
        """Only the user's file can be hidden, and Relay must see it if it would load more from it than we can pass."""
        host_tables = (file.document.get(key) for key in _HOST_KEYS)
        has_more = any(isinstance(table, dict) and any(table.values()) for table in host_tables)
        return file.scope == "user" and not (has_more and self._dialect.loads_dynamic_plugins)


def _as_taken(file: Layer, release: Release) -> Layer:
    """Without the endpoints' tuning fields that the release doesn't know, since it passes over them."""
    marks = Endpoint.introduced().items()
    ignored = {name for name, since in marks if not (since.essential or release.since(since.release))}
    settings = envelope.settings(file.document)
    otlp = settings.get("opentelemetry")
    if not (isinstance(otlp, dict) and isinstance(entries := otlp.get("endpoints"), list)):
        return file
    taken = [
        {key: each[key] for key in each if key not in ignored} if isinstance(each, dict) else each for each in entries
    ]
    settings = settings | {"opentelemetry": otlp | {"endpoints": taken}}
    return file._replace(document=envelope.with_component(file.document, config=settings))
