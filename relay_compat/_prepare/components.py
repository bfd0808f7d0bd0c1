"""Fits the components beside observability to one release, for `activate`."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from relay_compat._components import kinds
from relay_compat._convert.draft import Draft
from relay_compat._document.envelope import KIND, Document
from relay_compat._findings import Finding, has_errors
from relay_compat._prepare.ambient_files import AmbientFiles
from relay_compat._prepare.options import Surroundings

if TYPE_CHECKING:
    from relay_compat._components.policy import Policy


class Components(NamedTuple):
    meant: list[Document]
    passed: list[Document]  # to Relay, in the same order
    policy: "Policy | None" = None  # what we run ourselves

    def put_into(self, document: Document) -> Document:
        passed = iter(self.passed)
        parts = [part if part["kind"] == KIND else next(passed) for part in document["components"]]
        return document | {"components": parts}


def fit_components(draft: Draft, files: AmbientFiles, surroundings: Surroundings) -> Components:
    document, release = draft.config._document, draft.release
    if not (passed := kinds.others(document)):
        return Components([], [])
    from relay_compat._components.judging import Reach, judge
    from relay_compat._components.pricing import anchored

    if surroundings.is_host:
        reach = Reach.START if surroundings.missing == "error" else Reach.PROCESS
    else:
        reach = Reach.RELEASE if surroundings.environ is None else Reach.MACHINE
    meant, policy, findings = [*map(anchored, passed)], None, list[Finding]()
    if part := kinds.find(document, kinds.REDACTION):
        from relay_compat._components.redaction import share_out

        passed[passed.index(part)], policy, findings = share_out(part, release, is_starting=reach is Reach.START)
    # Relay would only repeat a fault that we have found.
    asked = [each for each in passed if each["kind"] != kinds.REDACTION or not has_errors(findings)]
    findings += judge(document | {"components": asked}, release, reach)
    draft.findings += [_located(finding, files) for finding in findings]
    return Components(meant, passed, policy)


def _located(finding: Finding, files: AmbientFiles) -> Finding:
    """In the strongest layer that has the component, whose kind starts the finding's field."""
    paths = [
        layer.path
        for layer in files.component_layers
        for part in kinds.others(layer.document)
        if f"{finding.field}.".startswith(f"{part['kind']}.")
    ]
    if len(paths) > 1:
        layers = " and ".join(path or "the source" for path in paths)
        finding = replace(finding, message=f"{finding.message}; the component is merged from {layers}")
    return replace(finding, path=paths[-1] if paths else None)
