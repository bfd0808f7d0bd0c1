"""Every finding code, so that `--ignore` can warn of one that doesn't exist."""

_LISTED = """
activation-replaced api-removed api-too-new awaited-guardrail bad-usage blocking-in-async canaries-removed
canary-not-removed cannot-redirect close-timeout code-excludes-target comment-orphaned component-not-started
component-unchecked content-added content-changes content-leaked content-not-filtered content-variable-ignored
credential-unavailable default-written delivery-failed delivery-unconfirmed dependency-excludes-target
destination-collision destination-overridden discarded-activation discovered-file-conflict duplicate-component
duplicate-destination dynamic-plugins environment-changed environment-exporters environment-hidden environment-ignored
exports-nothing file-merged file-replaced flat-atof-config flush-timeout forked-process gateway-mismatch
header-file-read-once ignored-switch include-not-read input-too-deep input-too-large intercept-signature
invalid-header invalid-url invalid-value known-difference layer-not-migrated layers-differ layers-not-compared
literal-credential missing-extra mixed-api mixed-dialects needs-activate needs-migration needs-relay-exporter
no-document no-exporter nonconforming-spans not-checked not-flushed otel-sdk-disabled pin-excludes-target plain-http
plain-http-refused plain-tool-result project-file-ignored redaction-differs redaction-supplied redaction-weaker
refused relay-absent relay-ambiguous relay-conflict relay-diagnostic relay-not-imported relay-patch-drift
relay-refused relay-unavailable relay-unsupported relay-unusable releases-differ report-shape reserved-attribute
rewrite-failed run-failed sanitizer-signature section-not-enabled section-without-destination service-name-changes
setting-dropped setting-lowered setting-rewritten setting-shared several-documents spans-failing spans-missing
spans-moved spans-new start-failed stream-unbounded syntax-error telemetry-dropped telemetry-missing typed-otel-config
unawaited-guardrail unchecked unconfined-path unexpanded-placeholder unfilled-template unfinished-scope unknown-code
unknown-component unknown-config-version unknown-field unreadable-file unsafe-atif-template unset-variable
unsupported-by-release unsupported-spans-as untyped-otel-config unwritable-folder version-contradicts-shape
write-failed wrong-config-version
"""
CODES = frozenset(_LISTED.split())
