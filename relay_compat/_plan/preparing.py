"""Everything that `activate` works out before Relay starts; `check` and `verify` go the same way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from relay_compat._document import envelope
from relay_compat._document.destinations import Destination
from relay_compat._document.envelope import Document
from relay_compat._document.models import Config
from relay_compat._document.reading import to_plain_data
from relay_compat._findings import Finding, error
from relay_compat._plan import components, env_exporters, shared_atif
from relay_compat._plan.components import Reach, judge
from relay_compat._plan.dialect import dialect_of
from relay_compat._plan.discovered import AmbientFiles, policy_of, with_merged_policy
from relay_compat._plan.draft import Draft
from relay_compat._plan.effective import combine
from relay_compat._plan.layers import Layer, deep_merge, merge
from relay_compat._plan.options import DEFAULT_OPTIONS, Options, Surroundings
from relay_compat._plan.outputs import Outputs, fit_outputs
from relay_compat._plan.overlay import conflicts, overlay
from relay_compat._plan.placeholders import literal_placeholders
from relay_compat._releases import Release

if TYPE_CHECKING:
    from relay_compat._redaction.policy import Policy


@dataclass(eq=False, repr=False)
class Prepared:
    """All that a session needs in order to start."""

    findings: list[Finding]
    document: envelope.Document  # what to pass to Relay
    outputs: Outputs
    forced_files: list[str]
    components: list[envelope.Document]  # those beside observability, with their effective settings
    redaction: "Policy | None"  # the policy that we must run, since `document` has it switched off
    options: Options

    @property
    def config(self) -> Config:
        return self.outputs.config

    @property
    def destinations(self) -> list[Destination]:
        return self.outputs.destinations


def prepare(
    sources: Sequence[Config], release: Release, surroundings: Surroundings, options: Options = DEFAULT_OPTIONS
) -> Prepared:
    """Plans an activation of `sources`, weakest first. Only an unreadable one raises; other faults are findings."""
    files = AmbientFiles(sources, release, surroundings, options)
    draft = _merged(files, release, options)
    draft.findings += literal_placeholders(draft.config, "warning" if surroundings.environ is None else "error")
    own_layers = files.layers[: len(files.layers) - options.served_layers]
    if env_exporters.are_wanted(options, own_layers):
        env_exporters.add(draft, surroundings.environ or {}, options)
    whole = draft.config._document
    outputs = fit_outputs(draft, files, surroundings, options)
    if envelope.other_components(whole) or envelope.other_components(files.forced_document):
        others = _Components(whole, release, files, surroundings)
        document = _over_forced_files(others.relays_share(outputs.document), draft, files)
        draft.findings += others.findings(document)
        effective, policy = others.effective, others.policy
    else:
        document, effective, policy = _over_forced_files(outputs.document, draft, files), [], None
    findings = [finding for finding in dict.fromkeys(draft.findings) if finding.code != "setting-rewritten"]
    return Prepared(findings, document, outputs, files.forced_paths, effective, policy, options)


def _merged(files: AmbientFiles, release: Release, options: Options) -> Draft:
    """What all the layers mean together."""
    layers = files.layers
    if options.env_exporters and not any(envelope.component(layer.document) for layer in layers):
        # Exporters from the environment need an observability component to live in.
        layers = [Layer(envelope.around({}), None, "system"), *layers]
    config, overridden = combine(layers, release, dialect_of(release))
    if options.served_layers and config.atif:
        parts = layers[: -options.served_layers], layers[-options.served_layers :]
        if shared_atif.keep_both(config, *(combine(part, release, dialect_of(release))[0] for part in parts)):
            overridden = [finding for finding in overridden if finding.field != "atif"]
    config._document = with_merged_policy(config._document, files.component_layers, dialect_of(release))
    draft = Draft(config, release, options.allow_loss, overridden)
    files.report(draft)
    return draft


def _over_forced_files(wanted: envelope.Document, draft: Draft, files: AmbientFiles) -> envelope.Document:
    """What code must pass, for Relay's own merge to give `wanted`."""
    dialect = dialect_of(draft.release)
    document = overlay(wanted, files.forced_document, dialect)
    if files.forced:
        draft.findings += conflicts(wanted, document, files.forced, draft.release, dialect)
    passed: envelope.Document = to_plain_data(document, dates_as_text=True)
    return passed


class _Components:
    """Fits the components beside observability to one release."""

    def __init__(self, document: Document, release: Release, files: AmbientFiles, surroundings: Surroundings) -> None:
        self._document, self._release, self._files = document, release, files
        self._reach = reach_of(surroundings)
        self.effective = [*map(components.with_absolute_catalogs, envelope.other_components(self._document))]
        self.policy: Policy | None = None  # what we run ourselves
        self._passed_policy = envelope.find_component(self._document, envelope.REDACTION)
        self._findings: list[Finding] = []
        if self._passed_policy:
            from relay_compat._redaction.gaps import share_out

            shares = share_out(self._passed_policy, self._release, is_starting=self._reach is Reach.START)
            self._passed_policy, self.policy, self._findings = shares

    def relays_share(self, wanted: Document) -> Document:
        own = envelope.find_component(wanted, envelope.REDACTION)
        return wanted | {"components": [self._passed_policy if part is own else part for part in wanted["components"]]}

    def findings(self, passed: Document) -> list[Finding]:
        """Of what Relay ends up with, once it has merged its own files with `passed`."""
        merged = merge([*self._files.forced, Layer(passed, None)], dialect_of(self._release))
        whole = self._document | {"components": merged["components"]}
        found = [*self._findings, *judge(whole, self._release, self._reach, known=self._findings)]
        return [*map(self._located, found), *self._conflicts()]

    def _conflicts(self) -> Iterator[Finding]:
        """A release may merge in even a policy that is switched off, whose paths would narrow the one that is on."""
        wanted = self._passed_policy
        if not (wanted and envelope.is_on(wanted)) or dialect_of(self._release).skips_disabled_files:
            return
        for file in self._files.forced:
            part, config = envelope.find_component(file.document, envelope.REDACTION), wanted.get("config", {})
            if part and not policy_of(file.document) and deep_merge(part.get("config", {}), config) != config:
                message = f"Relay {self._release} merges this policy into the one that is on, though it is off"
                yield error(
                    "discovered-file-conflict", message, field=envelope.REDACTION, path=file.path, hint="remove it"
                )

    def _located(self, finding: Finding) -> Finding:
        """In the strongest layer that has the component, whose kind starts the finding's field."""
        paths = [
            layer.path
            for layer in self._files.component_layers
            for part in envelope.other_components(layer.document)
            if f"{finding.field}.".startswith(f"{part['kind']}.")
        ]
        if len(paths) > 1:
            layers = " and ".join(path or "the source" for path in paths)
            finding = replace(finding, message=f"{finding.message}; the component is merged from {layers}")
        return replace(finding, path=paths[-1] if paths else None)


def reach_of(surroundings: Surroundings) -> Reach:
    if surroundings.is_host:
        return Reach.START if surroundings.missing == "error" else Reach.PROCESS
    return Reach.RELEASE if surroundings.environ is None else Reach.MACHINE
