"""Keeps the manual true: its support table, its finding codes, its links, and the matrix's list."""

import re
import tomllib
from pathlib import Path

from relay_compat import load
from relay_compat._document import models as document_models
from relay_compat._document.models import Table
from relay_compat._plan.checking import check_converted
from relay_compat._plan.conversion import plan
from relay_compat._releases import LINES, known_releases
from support.documents import atif, atof, document, endpoint, traces

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
URL, LOCAL = "https://collector.invalid", "http://localhost"


def otlp(*more, outputs=None, **settings):
    return {"opentelemetry": traces(endpoint(settings.pop("url", URL), **settings), *more, **(outputs or {}))}


SIGNALS = {"logs": {"enabled": True}, "metrics": {"enabled": True}}
LOG_PREFIXES = {
    "logs": {"enabled": True, "endpoints": [{"endpoint": URL, "promote_resource_metadata_prefixes": ["a"]}]}
}
FEATURES = {
    "ATOF files and streams; ATIF on disk, HTTP and S3": {"atof": atof(), "atif": atif()},
    "one `full` and one `openinference` endpoint, HTTP or gRPC": otlp(
        endpoint(f"{URL}:2", "openinference"), url=LOCAL, transport="grpc"
    ),
    "a further endpoint of one type, HTTP": otlp(endpoint(f"{URL}:2")),
    "a further `full` or `openinference` endpoint, gRPC": otlp(
        endpoint(f"{LOCAL}:2", transport="grpc"), url=LOCAL, transport="grpc"
    ),
    "gRPC with TLS": otlp(transport="grpc"),
    "`capture_content = false`": otlp(capture_content=False),
    "`..` in an output's path": {"atif": atif(output_directory="../a")},
    "`gen_ai`": otlp(type="gen_ai"),
    "`header_env` on an endpoint": otlp(header_env={"a": "A"}),
    "`header_file`": otlp(header_file={"a": "a"}),
    "`max_queue_size`, `max_export_batch_size`, `scheduled_delay_millis`": otlp(
        max_queue_size=9, max_export_batch_size=9, scheduled_delay_millis=9
    ),
    "`completed_span_context_ttl_millis`": otlp(completed_span_context_ttl_millis=9),
    "`promote_metadata_prefixes`": otlp(promote_metadata_prefixes=["a"]),
    "`promote_resource_metadata_prefixes`": otlp(promote_resource_metadata_prefixes=["a"]),
    "`enable_full_payloads`": {"atof": atof(), "enable_full_payloads": True},
    "`logs`, `metrics`": otlp(outputs=SIGNALS),
    "`promote_resource_metadata_prefixes` for logs": otlp(outputs=LOG_PREFIXES),
    "`file_sinks`": otlp(outputs={"file_sinks": [{"output_directory": "a"}]}),
    "`tls`": otlp(tls={"certificate": "a"}),
    "plain HTTP to another host, with `insecure_http_hosts`": otlp(url="http://a.invalid")
    | {"insecure_http_hosts": ["a.invalid"]},
    "a `telemetry.sdk.*` resource attribute": otlp(resource_attributes={"telemetry.sdk.name": "a"}),
    "`{metadata...}` in ATIF's `filename_template`": {"atif": atif(filename_template="{metadata.a}{session_id}")},
    "ATIF's `include_observed_events`, `include_llm_requests`": {
        "atif": atif(include_observed_events=False, include_llm_requests=False)
    },
}


def verdict(findings):
    if any(finding.severity == "error" for finding in findings):
        return "refused"
    return (
        "dropped" if any((each.code, each.severity) == ("setting-dropped", "warning") for each in findings) else "yes"
    )


def cell(config, line):
    patches = {}
    for release in (release for release in known_releases() if release.line == line):
        in_a_file, activated = verdict(plan(config, release).findings), verdict(check_converted(config, release))
        patches.setdefault("activate" if activated == "yes" != in_a_file else activated, release.version)
    (last, since), *earlier = reversed(patches.items())
    return f"{last} from {since}" if earlier else last


def test_the_support_table_is_what_the_code_does():
    rows = [
        ["", *LINES],
        ["---"] * (len(LINES) + 1),
        ["config version", *(str(line.writes) for line in LINES.values())],
    ]
    for name, fields in FEATURES.items():
        rows.append([name, *(cell(load(document(4, **fields)), line) for line in LINES.values())])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    assert table in PAGES[ROOT / "docs" / "support.md"], f"docs/support.md should hold:\n{table}"


def test_the_support_table_has_every_field_that_some_release_lacks():
    models = [model for model in vars(document_models).values() if isinstance(model, type) and issubclass(model, Table)]
    assert {name for model in models for name in model.introduced() if f"`{name}`" not in "".join(FEATURES)} == set()


def test_every_link_leads_somewhere():
    links = [(path, link) for path, page in PAGES.items() for link in re.findall(r"\]\((?!https?:)([^)#]+)", page)]
    assert links
    assert [(path.name, link) for path, link in links if not (path.parent / link).exists()] == []


def test_every_link_to_a_heading_finds_it():
    def headings(page):
        titles = re.findall(r"(?m)^#+ (.*)", page)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    links = [(path, *link) for path, page in PAGES.items() for link in re.findall(r"\]\(([\w./-]*)#([^)]+)", page)]
    targets = [(path.parent / name if name else path, heading) for path, name, heading in links]
    assert [(path.name, heading) for path, heading in targets if heading not in headings(path.read_text())] == []


def test_the_matrix_runs_every_known_release_and_the_newest_patch_of_each_line_quickly():
    listed = tomllib.loads((ROOT / "matrix" / "releases.toml").read_text())
    assert sorted(listed["quick"] + listed["other_patches"]) == sorted(release.version for release in known_releases())
    assert {f"{line.name}.{line.patches[-1]}" for line in LINES.values()} <= set(listed["quick"])
