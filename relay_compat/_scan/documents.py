"""Judges a project's plugin documents. This machine's own config and environment play no part."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from relay_compat._document import stored
from relay_compat._document.blocks import Sign
from relay_compat._document.models import Config, Remote
from relay_compat._document.reading import from_data
from relay_compat._findings import Finding, error, has_errors, warning
from relay_compat._plan.checking import check_converted, check_move, check_native
from relay_compat._plan.conversion import plan_whole
from relay_compat._plan.dialect import dialect_of
from relay_compat._plan.layers import PROJECT_FILE
from relay_compat._releases import Release
from relay_compat._scan.findings import NEW_CONTENT
from relay_compat._scan.startup import Startup
from relay_compat._secrets import is_literal_credential


class ProjectDocument:
    """A document in one of a project's files."""

    def __init__(self, document: stored.Document) -> None:
        self._located = document.located
        self.path, self.config = document.path, document.config

    def faults(self, release: Release, startup: Startup) -> list[Finding]:
        return self._each_located([*self._place_faults(release, startup), *self._content_faults(release, startup)])

    def upgrade_faults(
        self, current: Sequence[Release], target: Release, startup: Startup, gateway: Release | None
    ) -> list[Finding]:
        """As `faults`, but with one `needs-migration` in place of the errors that `migrate` would fix."""
        faults = self._content_faults(target, startup)
        if not has_errors(faults):
            line, is_converted = startup.written_for.line, startup.converts(self.path)
            faults += check_move(self.config, current, target, through_compat=is_converted, line=line)
        else:
            conversion = plan_whole(self.config, target)
            accepted = [each for each in conversion.findings if each.code == NEW_CONTENT]  # by a flag of `migrate`
            after = [each for each in conversion.findings if each.code != NEW_CONTENT]
            if not has_errors(after):
                migrated = from_data(conversion.document, self.path)
                after += check_native(migrated, target)
            if not has_errors(after):
                faults = [*after, error("needs-migration", f"must be rewritten for Relay {target}", path=self.path)]
                faults += accepted
                refusals = self._refusals(migrated, gateway, "this document once it is migrated")
                faults += (replace(refusal, severity="error") for refusal in refusals)
            elif not startup.converts(self.path):
                faults = after
        # `migrate` itself lists each setting that it rewrites.
        worth_telling = (fault for fault in faults if fault.severity != "info")
        return self._each_located([*self._place_faults(target, startup), *worth_telling])

    def gateway_faults(self, gateway: Release | None, startup: Startup) -> list[Finding]:
        """A file that the program loads through relay-compat isn't the gateway's, unless it lies where that looks."""
        if startup.converts(self.path) and not self._is_project_file:
            return []
        return self._each_located(self._refusals(self.config, gateway, "this document"))

    def _refusals(self, config: Config, gateway: Release | None, what: str) -> list[Finding]:
        errors = [fault for fault in check_native(config, gateway) if fault.severity == "error"] if gateway else []
        hint = "give the gateway a document of its own, or pin it to the library's line"
        return [
            warning(
                "gateway-mismatch", f"the {gateway} gateway refuses {what} ({fault.message})", path=self.path, hint=hint
            )
            for fault in errors[:1]
        ]

    def credentials(self) -> list[Finding]:
        return self._each_located(_credentials(self.config))

    def _each_located(self, findings: Iterable[Finding]) -> list[Finding]:
        return [self._located(finding) for finding in findings]

    @property
    def _is_project_file(self) -> bool:
        return Path(self.path).parts[-2:] == PROJECT_FILE.parts

    def _place_faults(self, release: Release, startup: Startup) -> Iterator[Finding]:
        lookers = filter(None, (release, startup.written_for.line))
        is_found = startup.names_project_file or any("project" in dialect_of(each).scopes for each in lookers)
        if self._is_project_file and not is_found:
            message = f"Relay {release} does not look in {PROJECT_FILE.parent}/, so this file has no effect"
            yield error("project-file-ignored", message, path=self.path, hint="pass the file to relay_compat.activate")

    def _content_faults(self, release: Release, startup: Startup) -> list[Finding]:
        return (check_converted if startup.converts(self.path) else check_native)(self.config, release)


def read_documents(
    paths: Iterable[str], loaded: Collection[str], names_in_code: Collection[str]
) -> tuple[list[ProjectDocument], list[Finding]]:
    """Gives the documents that can be read, and the reason for each that can't.

    Settings in YAML are surely Relay's in a file that relay-compat has `loaded`. They needn't be if code opens it.
    """

    def least_sign(path: str) -> Sign:
        if path in loaded:
            return Sign.SECTIONS
        return Sign.COMPONENT if Path(path).name in names_in_code else Sign.VERSION

    files = [stored.read_file(path, least_sign=least_sign(path)) for path in paths]
    documents = [ProjectDocument(document) for file in files for document in file.documents]
    return documents, [finding for file in files for finding in file.findings]


def _credentials(config: Config) -> Iterator[Finding]:
    hint = "replace the credential, and name its environment variable under header_env"
    for table in config.tables():
        for name, value in table.headers.items() if isinstance(table, Remote) else ():
            if is_literal_credential(name, value):
                field, path = table.origin.key(f"headers.{name}"), config.origin.path
                yield warning("literal-credential", "holds a literal credential", field=field, path=path, hint=hint)
