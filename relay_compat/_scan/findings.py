"""The scan's findings: their codes, those about what it couldn't check, and those that the user has switched off."""

import re
from collections.abc import Collection, Iterable

from relay_compat._detect.parsing import text_if_readable
from relay_compat._findings import Finding, info

UNCHECKED = "unchecked"
NEW_CONTENT = "new-content"
_LISTED = """
activation-replaced api-removed api-too-new attributes-missing attributes-new awaited-guardrail bad-usage
blocking-in-async canaries-removed canary-not-removed cannot-redirect close-timeout code-excludes-target
comment-orphaned component-not-started component-unchecked content-added content-changes content-leaked content-missing
content-not-filtered content-variable-unclear credential-unavailable default-written delivery-failed
delivery-unconfirmed dependency-excludes-relay dependency-excludes-target destination-collision destination-overridden
discarded-activation discovered-file-conflict duplicate-component duplicate-destination dynamic-plugins
environment-changed environment-exporters environment-hidden environment-ignored exports-nothing file-merged
flat-atof-config flush-timeout forked-process gateway-mismatch header-file-read-once idle-variable ignored-switch
include-not-read input-too-deep input-too-large intercept-signature invalid-header invalid-url invalid-value
known-difference layer-not-migrated layers-differ layers-not-compared literal-credential logged-warning mixed-api
mixed-dialects needs-activate needs-migration needs-relay-exporter new-content no-document no-exporter
nonconforming-spans not-checked not-flushed not-installed not-mended otel-sdk-disabled pin-excludes-target plain-http
plain-http-refused plain-tool-result project-file-ignored redaction-differs redaction-supplied redaction-weaker refused
relay-absent relay-ambiguous relay-conflict relay-diagnostic relay-not-imported relay-patch-drift relay-refused
relay-unavailable relay-unsupported relay-unusable releases-differ report-shape reserved-attribute rewrite-failed
run-failed sanitizer-signature section-not-enabled section-without-destination service-name-changes setting-dropped
setting-lowered setting-rewritten setting-shared several-documents spans-failing spans-missing spans-moved spans-new
spool-expired spool-unusable spooled start-failed status-missing stream-unbounded syntax-error telemetry-dropped
telemetry-missing typed-otel-config unawaited-guardrail unchecked unconfined-path unexpanded-placeholder
unfilled-template unfinished-scope unknown-code unknown-component unknown-config-version unknown-field unreadable-file
unsafe-atif-template unset-variable unsupported-by-release unsupported-spans-as untyped-otel-config unwritable-folder
usage-changed usage-missing version-contradicts-shape write-failed wrong-config-version
"""
CODES = frozenset(_LISTED.split())
_COMMENT = re.compile(r"#\s*relay-compat:\s*ignore(-file)?\s*\[([^][]*)\]")


def unchecked(message: str, path: str, line: int | None = None, hint: str | None = None) -> Finding:
    """Makes a finding about what the scan couldn't check. It keeps a project from `ready`, and fails no scan."""
    return info(UNCHECKED, message, path=path, line=line, hint=hint)


def is_unchecked(finding: Finding) -> bool:
    return finding.code in (UNCHECKED, "component-unchecked")


class Silencer:
    """Leaves out the findings that `--ignore`, or a comment in their file, switches off."""

    def __init__(self, codes: Collection[str]) -> None:
        self._codes = codes
        self._comments: dict[str, dict[str, set[int | None]]] = {}

    def __call__(self, findings: Iterable[Finding]) -> list[Finding]:
        """Gives those that remain, each once."""
        return [each for each in dict.fromkeys(findings) if each.code not in self._codes and not self._in_file(each)]

    def _in_file(self, finding: Finding) -> bool:
        if finding.path is None:
            return False
        if finding.path not in self._comments:
            self._comments[finding.path] = _silenced_in(finding.path)
        lines = self._comments[finding.path].get(finding.code, set())
        return bool(lines) and (finding.line is None or None in lines or finding.line in lines)


def _silenced_in(path: str) -> dict[str, set[int | None]]:
    """Reads a file's comments: each code with its lines, or with None for the whole file.

    A comment that stands alone is about the next line.
    """
    found: dict[str, set[int | None]] = {}
    for number, line in enumerate(text_if_readable(path).split("\n"), 1):
        for whole_file, codes in _COMMENT.findall(line):
            for code in codes.split(","):
                found.setdefault(code.strip(), set()).add(
                    None if whole_file else number + line.lstrip().startswith("#")
                )
    return found
