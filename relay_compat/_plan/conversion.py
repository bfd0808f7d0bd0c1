"""Writes a document as a release takes it from a file, with no help from `activate`, and says what that changes."""

from dataclasses import dataclass, field, replace
from typing import Any

from relay_compat._document import envelope, urls, versions
from relay_compat._document.destinations import Destination, destinations
from relay_compat._document.models import AtofFile, Config, Endpoint, Resource, SpanFile
from relay_compat._document.reading import to_plain_data
from relay_compat._findings import Finding
from relay_compat._plan.components import Reach, judge
from relay_compat._plan.content import refuse_content_switch, report_content_changes
from relay_compat._plan.dialect import dialect_of, follows_environment, narrow
from relay_compat._plan.draft import Draft
from relay_compat._plan.placeholders import literal_placeholders
from relay_compat._plan.rules import check_outputs, check_tables, check_unknown_keys
from relay_compat._releases import Release, meaning, newest_writer

PID = "{pid}"


def describe_changes(draft: Draft) -> None:
    config, target = draft.config, draft.release.line.writes
    settings = envelope.settings(config._document)
    if settings.get("version", target) != target:
        draft.note("info", "setting-rewritten", config, "version", f"becomes {target}, for Relay {draft.release}")
    if config.opentelemetry and "traces" in (settings.get("opentelemetry") or ()):
        message = "is renamed, since Relay can't merge `traces` with another layer's `endpoints`"
        draft.note("info", "setting-rewritten", config.opentelemetry, "traces", message)
    for destination in destinations(config):
        table = destination.table
        if destination.kind == "atof" and table.origin.version == 1:
            draft.note("info", "setting-rewritten", table, "", f"becomes a {table.type} entry of atof.sinks")
        if isinstance(table, AtofFile | SpanFile) and PID in (table.filename or ""):
            message = f"only relay_compat.activate fills in {PID}; Relay alone takes it literally"
            draft.note("warning", "needs-activate", table, "filename", message)
        if isinstance(table, Endpoint) and destination.has_entry:
            _describe_endpoint(draft, destination, meaning(target).has_typed_endpoints)
        if isinstance(table, Resource) and table._is_unnamed and destination.is_enabled and destination.has_entry:
            _describe_service_name(draft, table)


def _describe_endpoint(draft: Draft, destination: Destination, to_typed: bool) -> None:
    endpoint: Endpoint = destination.table
    if (endpoint.origin.meaning.has_typed_endpoints) == to_typed:
        return
    new = (
        f"the {endpoint.type} entry of opentelemetry.endpoints"
        if to_typed
        else f"[{versions.LEGACY_SECTIONS[endpoint.type]}]"
    )
    draft.note("info", "setting-rewritten", endpoint, "", f"becomes {new}")
    for key in ("service_name", "instrumentation_scope"):
        if key not in endpoint.model_fields_set:
            message = f"is written out as '{getattr(endpoint, key)}', since the default changes"
            draft.note("info", "default-written", endpoint, key, message)
    url = endpoint.endpoint if "endpoint" in endpoint.model_fields_set else None
    if url and to_typed and url == versions.legacy_url(endpoint.type, dict(endpoint.origin.written)):
        url = endpoint.origin.written.get("endpoint")
    if not url:
        message = (
            f"is written out as Relay's default, {endpoint.endpoint}; OTEL_EXPORTER_OTLP_ENDPOINT no longer applies"
        )
        draft.note("warning", "default-written", endpoint, "endpoint", message, "put the collector's URL here")
    elif url != destination.url:
        message = f"becomes {destination.target}, since the path of a bare origin changes"
        hint = f"most collectors listen at {urls.TRACES_PATH}" if to_typed else None
        draft.note("warning" if to_typed else "info", "default-written", endpoint, "endpoint", message, hint)
    if endpoint.transport != "grpc" and url and urls.PLACEHOLDER.fullmatch(url):
        message = f"if it expands to a bare origin, version 2 posts to / and later versions to {urls.TRACES_PATH}"
        draft.note("warning", "unexpanded-placeholder", endpoint, "endpoint", message, "give its value a path")


def _describe_service_name(draft: Draft, table: Resource) -> None:
    if follows_environment(draft.release) and not table.origin.meaning.names_service_from_environment:
        message = f"is unset; on Relay {draft.release} that means OTEL_SERVICE_NAME, else unknown_service:<executable>"
        draft.note("warning", "service-name-changes", table, "service_name", message, "name the service")


@dataclass
class Conversion:
    """What `convert` gives.

    `document` is the whole document as plain data, ready for that release's `plugin.initialize` or to be saved.
    `findings` says what was rewritten, left out or not checked; none of them is an error.
    """

    document: dict[str, Any] = field(repr=False)
    findings: tuple[Finding, ...]
    _kept: frozenset[str] = field(default=frozenset(), repr=False, compare=False)  # the source's tables, by field


def plan(
    config: Config,
    release: Release,
    allow_loss: bool = False,
    *,
    is_layer: bool = False,
    allow_new_content: bool = True,
) -> Conversion:
    """Converts the observability settings. With an error among the findings, the result must not be used.

    A layer needn't be complete.
    """
    draft = Draft(config.model_copy(deep=True), release, allow_loss)
    check(draft, is_layer=is_layer)
    refuse_content_switch(draft)
    narrow(draft)
    document = write(draft)
    describe_changes(draft)
    report_content_changes(draft, allow_new=allow_new_content, is_layer=is_layer)
    kept = frozenset(table.origin.field for table in draft.config.tables())
    return Conversion(to_plain_data(document), tuple(dict.fromkeys(draft.findings)), kept)


def check(draft: Draft, *, is_layer: bool = False) -> None:
    """The rules that hold on every release."""
    check_unknown_keys(draft)
    check_tables(draft)
    if not is_layer:
        check_outputs(draft)


def write(draft: Draft) -> envelope.Document:
    """Applies the release's own limits, and spells the result its way."""
    dialect = dialect_of(draft.release)
    for step in dialect.steps:
        step(draft)
    settings = {"version": draft.release.line.writes, **dialect.write(draft)}
    return envelope.with_component(draft.config._document, config=settings)


def plan_whole(
    config: Config,
    release: Release,
    allow_loss: bool = False,
    *,
    is_layer: bool = False,
    allow_new_content: bool = False,
    reach: Reach = Reach.RELEASE,
) -> Conversion:
    """As `plan`, and judges the other components, for which allowing a loss excuses nothing. Placeholders stay."""
    conversion = plan(config, release, allow_loss, is_layer=is_layer, allow_new_content=allow_new_content)
    others = judge_for_relay_alone(config, release, reach)
    if is_layer:  # another layer may complete what Relay finds lacking in this one
        others = [replace(each, severity="warning") if _is_incomplete(each) else each for each in others]
    return replace(conversion, findings=(*conversion.findings, *others, *literal_placeholders(config, "warning")))


def judge_for_relay_alone(config: Config, release: Release, reach: Reach) -> list[Finding]:
    document, findings = config._document, list[Finding]()
    if part := envelope.find_component(document, envelope.REDACTION):
        from relay_compat._redaction.gaps import weaknesses

        findings += weaknesses(part, release, newest_writer(config.origin.version))
    findings += [*judge(document, release, reach, known=findings, may_be_gateway=True)]
    return [replace(finding, path=config.origin.path) for finding in findings]


def _is_incomplete(finding: Finding) -> bool:
    return finding.code == "relay-diagnostic" and any(word in finding.message for word in ("require", "missing field"))
