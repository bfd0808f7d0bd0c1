"""Works out the new text of documents for a release. It writes nothing; `writing` does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from relay_compat._convert.conversion import Conversion, plan
from relay_compat._errors import ConfigError, UnreadableError
from relay_compat._findings import Finding, has_errors
from relay_compat._migrate import documents
from relay_compat._migrate.layers import Comparison, as_layer, warn_of_lone_layer
from relay_compat._migrate.rewriting import rewrite
from relay_compat._migrate.stacks import SHARED, arrange
from relay_compat._prepare.checking import check_placement
from relay_compat._releases import Release


@dataclass
class Result:
    """What becomes of one file. One that couldn't be read has no `document`."""

    path: str
    is_named: bool
    document: documents.Document | None = None
    text: str = ""
    findings: list[Finding] = field(default_factory=list)
    is_unreadable: bool = False

    @property
    def changed(self) -> bool:
        return self.document is not None and self.text != self.document.text


def migrate(arguments: Sequence[str], release: Release, allow_loss: bool, environ: Mapping[str, str]) -> list[Result]:
    """One result for each named file, and for each other layer that there is something to say about."""
    named, stacks = arrange(arguments, environ)
    stacked = {path: len(stack) > 1 for stack in stacks for path in stack.values()}
    # These may hold just a switch or a header, and leave the rest to another layer.
    partial = {path for path in named | stacked if stacked.get(path) or named.get(path) in SHARED}
    results = {path: _read(path, path in named) for path in named | stacked}
    configs = {path: result.document.config for path, result in results.items() if result.document}
    configs |= {path: as_layer(config, release) for path, config in configs.items() if path in partial}

    def convert(path: str, allow_loss: bool) -> Conversion:
        return plan(configs[path], release, allow_loss, is_layer=path in partial)

    def is_sound(path: str) -> bool:
        return path in configs and not (path in named and has_errors(convert(path, allow_loss=True).findings))

    for stack in stacks:
        if all(map(is_sound, stack.values())):
            layers = {scope: configs[path] for scope, path in stack.items()}
            for finding in Comparison(layers, named, release, allow_loss).findings():
                results[str(finding.path)].findings.append(finding)
    for path, result in results.items():
        if result.document and result.is_named:
            conversion = convert(path, allow_loss)
            findings = (*conversion.findings, *dict.fromkeys(result.findings), *check_placement(configs[path], release))
            result.text, result.findings = rewrite(result.document, replace(conversion, findings=findings))
            if result.changed and named[path] and path not in stacked:
                result.findings += warn_of_lone_layer(configs[path], release)
    return [result for result in results.values() if result.is_named or result.findings]


def is_refused(results: Sequence[Result]) -> bool:
    return any(has_errors(result.findings) for result in results)


def _read(path: str, is_named: bool) -> Result:
    try:
        document = documents.read(path)
    except ConfigError as problem:
        is_unreadable = isinstance(problem, UnreadableError)
        return Result(documents.shown(path), is_named, findings=[*problem.findings], is_unreadable=is_unreadable)
    return Result(document.path, is_named, document, document.text)
