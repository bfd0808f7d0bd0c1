"""Everything that `activate` works out before Relay starts; `check` and `verify` go the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from relay_compat._components import kinds
from relay_compat._convert.dialect import dialect_of
from relay_compat._convert.draft import Draft
from relay_compat._document import envelope
from relay_compat._document.destinations import Destination
from relay_compat._document.hub import Config
from relay_compat._document.plain_data import to_plain_data
from relay_compat._findings import Finding
from relay_compat._prepare.ambient_files import AmbientFiles
from relay_compat._prepare.discovery import Layer
from relay_compat._prepare.effective import combine
from relay_compat._prepare.literals import literal_placeholders
from relay_compat._prepare.options import DEFAULT_OPTIONS, Options, Surroundings
from relay_compat._prepare.outputs import Outputs, fit_outputs
from relay_compat._prepare.overlay import conflicts, overlay
from relay_compat._prepare.redaction_layers import with_merged_policy
from relay_compat._releases import Release

if TYPE_CHECKING:
    from relay_compat._components.policy import Policy


@dataclass(eq=False, repr=False)
class Prepared:
    findings: list[Finding]
    document: envelope.Document  # what to pass to Relay
    outputs: Outputs
    forced_files: list[str]
    components: list[envelope.Document]  # those beside observability, as they are meant
    redaction: "Policy | None"  # the policy that we must run, since `document` has it switched off

    @property
    def config(self) -> Config:
        return self.outputs.config

    @property
    def destinations(self) -> list[Destination]:
        return self.outputs.destinations


def prepare(
    sources: Sequence[Config], release: Release, surroundings: Surroundings, options: Options = DEFAULT_OPTIONS
) -> Prepared:
    """`sources` are weakest first. Raises only for an unreadable document; other faults are among the findings."""
    files = AmbientFiles(sources, release, surroundings, options)
    draft = _merged(files, release, options)
    draft.findings += literal_placeholders(draft.config, "warning" if surroundings.environ is None else "error")
    whole = draft.config._document
    outputs = fit_outputs(draft, files, surroundings, options)
    if kinds.others(whole) or kinds.others(files.forced_document):
        from relay_compat._prepare.components import Components

        components = Components(whole, release, files, surroundings)
        document = _over_forced_files(components.relays_share(outputs.document), draft, files)
        draft.findings += components.findings(document)
        meant, policy = components.meant, components.policy
    else:
        document, meant, policy = _over_forced_files(outputs.document, draft, files), [], None
    findings = [finding for finding in dict.fromkeys(draft.findings) if finding.code != "setting-rewritten"]
    return Prepared(findings, document, outputs, files.forced_paths, meant, policy)


def _merged(files: AmbientFiles, release: Release, options: Options) -> Draft:
    """What all the layers mean together."""
    layers = files.layers
    if options.env_exporters and not any(envelope.component(layer.document) for layer in layers):
        # Relay's exporters from the environment need an observability component to live in.
        layers = [Layer(envelope.around({}), None, "system"), *layers]
    config, overridden = combine(layers, release, dialect_of(release))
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
