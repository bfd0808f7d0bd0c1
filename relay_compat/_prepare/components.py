"""Fits the components beside observability to one release, for `activate`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from relay_compat._components import kinds, pricing
from relay_compat._components.judging import Reach, judge
from relay_compat._convert.dialect import dialect_of
from relay_compat._document.envelope import Document
from relay_compat._findings import Finding, error
from relay_compat._prepare.ambient_files import AmbientFiles
from relay_compat._prepare.discovery import Layer
from relay_compat._prepare.merging import deep_merge, merge
from relay_compat._prepare.options import Surroundings
from relay_compat._prepare.redaction_layers import policy_of
from relay_compat._releases import Release

if TYPE_CHECKING:
    from relay_compat._components.policy import Policy


class Components:
    def __init__(self, document: Document, release: Release, files: AmbientFiles, surroundings: Surroundings) -> None:
        self._document, self._release, self._files = document, release, files
        self._reach = reach_of(surroundings)
        self.meant = [*map(pricing.anchored, kinds.others(self._document))]
        self.policy: Policy | None = None  # what we run ourselves
        self._passed_policy, self._findings = kinds.find(self._document, kinds.REDACTION), list[Finding]()
        if self._passed_policy:
            from relay_compat._components.redaction import share_out

            shares = share_out(self._passed_policy, self._release, is_starting=self._reach is Reach.START)
            self._passed_policy, self.policy, self._findings = shares

    def relays_share(self, wanted: Document) -> Document:
        own = kinds.find(wanted, kinds.REDACTION)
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
        if not (wanted and kinds.is_on(wanted)) or dialect_of(self._release).skips_disabled_files:
            return
        for file in self._files.forced:
            part, config = kinds.find(file.document, kinds.REDACTION), wanted.get("config", {})
            if part and not policy_of(file.document) and deep_merge(part.get("config", {}), config) != config:
                message = f"Relay {self._release} merges this policy into the one that is on, though it is off"
                yield error(
                    "discovered-file-conflict", message, field=kinds.REDACTION, path=file.path, hint="remove it"
                )

    def _located(self, finding: Finding) -> Finding:
        """In the strongest layer that has the component, whose kind starts the finding's field."""
        paths = [
            layer.path
            for layer in self._files.component_layers
            for part in kinds.others(layer.document)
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
