"""Works out the new text of documents for a release. It writes nothing; `writing` does."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from relay_compat._document import envelope
from relay_compat._document.blocks import Sign
from relay_compat._document.models import Config
from relay_compat._document.reading import from_data
from relay_compat._document.stored import STDIN, File, read_file
from relay_compat._errors import ConfigError
from relay_compat._findings import Finding, has_errors
from relay_compat._migrate.layers import SHARED, Comparison, arrange, as_layer, warn_of_lone_layer
from relay_compat._migrate.rewriting import Texts, rewrite_file, spliced
from relay_compat._plan.checking import check_native, check_placement
from relay_compat._plan.conversion import Conversion, plan, plan_whole
from relay_compat._plan.rules import plain_http_behind_placeholders
from relay_compat._releases import Release


@dataclass
class Result:
    """What becomes of one file."""

    file: File
    release: Release
    is_named: bool
    texts: Texts = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    @property
    def all_findings(self) -> list[Finding]:
        return [*self.file.findings, *self.findings]

    @property
    def changed(self) -> bool:
        return bool(self.texts)

    @property
    def text(self) -> str:
        return spliced(self.file, self.texts)


def migrate(
    arguments: Sequence[str], release: Release, environ: Mapping[str, str], *, allow_loss: bool, allow_new_content: bool
) -> list[Result]:
    """One result for each named file, and for each other layer that there is something to say about."""
    named, stacks = arrange(arguments, environ)
    stacked = {path: len(stack) > 1 for stack in stacks for path in stack.values()}
    results = {path: Result(_read(path), release, path in named) for path in named | stacked}
    # These may hold just a switch or a header, and leave the rest to another layer.
    partial = {path for path in results if stacked.get(path) or named.get(path) in SHARED}
    configs = {
        path: [as_layer(each.config, release) if path in partial else each.config for each in result.file.documents]
        for path, result in results.items()
    }

    def is_sound(path: str) -> bool:
        faults = (plan(config, release, True, is_layer=path in partial).findings for config in configs[path])
        return len(configs[path]) == 1 and not (path in named and any(map(has_errors, faults)))

    for stack in stacks:
        if all(map(is_sound, stack.values())):
            layers = {scope: configs[path][0] for scope, path in stack.items()}
            for finding in Comparison(layers, named, release, allow_loss).findings():
                results[str(finding.path)].findings.append(finding)
    for path, result in results.items():
        if result.is_named:
            allowed = {"allow_loss": allow_loss, "allow_new_content": allow_new_content}
            _rewrite(result, configs[path], is_layer=path in partial, **allowed)
            if result.changed and named[path] and path not in stacked:
                result.findings += warn_of_lone_layer(configs[path][0], release)
    return [result for result in results.values() if result.is_named or result.all_findings]


def _read(path: str) -> File:
    """As `scan` does, it doubts the settings alone if the project's code opens their file itself."""
    file = read_file(path, least_sign=Sign.VERSION)
    has_settings_alone = any({"kind", "components"}.isdisjoint(each.block.data) for each in file.documents)
    if file.is_yaml and path != STDIN and has_settings_alone and _is_opened_by_code(Path(path)):
        return read_file(path, least_sign=Sign.COMPONENT)
    return file


def _is_opened_by_code(path: Path) -> bool:
    from relay_compat._detect.parsing import text_if_readable
    from relay_compat._detect.project import project_around, python_files

    name = re.compile(rf"""["'/]{re.escape(path.name)}["']""")
    sources = map(text_if_readable, python_files(project_around(path.parent)))
    return any("nemo_relay" in text and "relay_compat" not in text and name.search(text) for text in sources)


def is_refused(results: Sequence[Result]) -> bool:
    return any(has_errors(result.all_findings) for result in results)


def _rewrite(
    result: Result, configs: list[Config], *, is_layer: bool, allow_loss: bool, allow_new_content: bool
) -> None:
    conversions = {}
    for document, config in zip(result.file.documents, configs, strict=True):
        conversion = plan_whole(
            config, result.release, allow_loss, is_layer=is_layer, allow_new_content=allow_new_content
        )
        findings = (*conversion.findings, *dict.fromkeys(result.findings), *check_placement(config, result.release))
        if not has_errors(findings):
            findings += tuple(_faults_of_result(conversion, document.path, result.release, is_layer))
            findings += tuple(plain_http_behind_placeholders(config, result.release))
        conversions[document] = replace(conversion, findings=findings)
    result.texts, result.findings = rewrite_file(result.file, conversions)


def _faults_of_result(conversion: Conversion, path: str, release: Release, is_layer: bool) -> Iterator[Finding]:
    """Judges the new settings as `check --raw` would. The other components don't change, and have been judged."""
    if not envelope.is_enabled(conversion.document):
        return
    own = conversion.document | {"components": [envelope.component(conversion.document)]}
    try:
        config = from_data(own, path)
        found = plan(config, release, is_layer=True).findings if is_layer else check_native(config, release)
    except ConfigError as problem:
        found = problem.findings
    for fault in found:
        if fault.severity == "error":
            place = f"{fault.field} " if fault.field else ""
            yield replace(fault, field=None, message=f"once it is migrated, {place}{fault.message}")
