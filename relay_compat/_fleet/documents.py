"""Judges a project's plugin documents. This machine's own config and environment play no part."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from relay_compat._convert.conversion import plan
from relay_compat._convert.dialect import dialect_of
from relay_compat._document.hub import Remote
from relay_compat._document.reading import from_data
from relay_compat._findings import Finding, error, has_errors, warning
from relay_compat._migrate import documents
from relay_compat._migrate.outline import Outline
from relay_compat._prepare.checking import check_converted, check_native
from relay_compat._prepare.discovery import PROJECT_FILE
from relay_compat._releases import Release

_SECRET_NAME = re.compile(
    r"authorization|authentication|cookie|secret|passw|credential|honeycomb-team"
    r"|(?:key|token|auth|dsn)(?![a-z]|[-_](?:type|scheme))",
    re.I,
)
_SECRET_VALUE = re.compile(r"(?:Bearer|Basic)(?: |%20)\S+")
_PLACEHOLDER = re.compile(r"\$\{|\$[A-Z_]{2}|\{\{|<[^<>]+>|^\s*$")


class Document:
    def __init__(self, path: str, through_compat: bool, by_name: bool) -> None:
        self._file = documents.read(path)
        self.path, self.config = path, self._file.config
        self.through_compat = through_compat  # the project loads it with relay-compat
        self.by_name = by_name  # the project names it, so it doesn't rely on Relay to discover it

    def faults(self, release: Release) -> list[Finding]:
        return self._located([*self._place_faults(release), *self._content_faults(release)])

    def upgrade_faults(self, target: Release) -> list[Finding]:
        """As `faults`, but with one `needs-migration` in place of the errors that `migrate` would fix."""
        faults = self._content_faults(target)
        if has_errors(faults):
            conversion = plan(self.config, target)
            after = [*conversion.findings]
            if not has_errors(after):
                after += check_native(from_data(conversion.document, self.path), target)
            if not has_errors(after):
                faults = [*after, error("needs-migration", f"must be rewritten for Relay {target}", path=self.path)]
            elif not self.through_compat:
                faults = after
        # `migrate` itself lists each setting that it rewrites.
        return self._located([*self._place_faults(target), *(fault for fault in faults if fault.severity != "info")])

    def credentials(self) -> Iterator[Finding]:
        for table in self.config.tables():
            for name, value in table.headers.items() if isinstance(table, Remote) else ():
                if (_SECRET_NAME.search(name) or _SECRET_VALUE.fullmatch(value)) and not _PLACEHOLDER.search(value):
                    hint = "replace the credential, and name its environment variable under header_env"
                    field = table.origin.key(f"headers.{name}")
                    message = "holds a literal credential"
                    yield self._outline.located(
                        warning("literal-credential", message, field=field, path=self.path, hint=hint)
                    )

    def _located(self, findings: Iterable[Finding]) -> list[Finding]:
        return [self._outline.located(finding) if finding.field else finding for finding in findings]

    @cached_property
    def _outline(self) -> Outline:
        return Outline(self._file)

    @property
    def _is_project_file(self) -> bool:
        return Path(self.path).parts[-2:] == PROJECT_FILE.parts

    def _place_faults(self, release: Release) -> Iterator[Finding]:
        if self._is_project_file and not self.by_name and "project" not in dialect_of(release).scopes:
            message = f"Relay {release} does not look in {PROJECT_FILE.parent}/, so this file has no effect"
            yield error("project-file-ignored", message, path=self.path, hint="pass the file to relay_compat.activate")

    def _content_faults(self, release: Release) -> list[Finding]:
        return (check_converted if self.through_compat else check_native)(self.config, release)
