"""The merge that `activate` works out. tests/contract/test_discovered_files.py shows that real releases agree."""

import os
from pathlib import Path

import pytest

from relay_compat import load
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.preparing import prepare
from relay_compat._releases import resolve
from support.documents import atif, atof, document, endpoint, file_sink, save, section, traces

USER, PROJECT = "~/.config/nemo-relay/plugins.toml", ".nemo-relay/plugins.toml"
A, B = "https://a.invalid/v1/traces", "https://b.invalid/v1/traces"
BY_RELAY = {"reliable": False, "spans_as": "installed"}
EVERY_LINE = pytest.mark.parametrize("release", ["0.6", "0.7", "0.8", "0.11"])


def merged(release, source=None, **options):
    return prepare(
        [load(source)] if source else [],
        resolve(release),
        Surroundings(dict(os.environ), Path.cwd()),
        Options(**options),
    )


def targets(prepared):
    assert not codes(prepared, "error")
    return sorted(each.target for each in prepared.destinations)


def codes(prepared, severity):
    return {finding.code for finding in prepared.findings if finding.severity == severity}


def disabled(whole):
    whole["components"][0]["enabled"] = False
    return whole


@EVERY_LINE
def test_version_2_layers_replace_and_say_so(release):
    save(USER, document(2, opentelemetry=section(A, headers={"a": "b"}, service_name="shared")))
    prepared = merged(release, document(2, opentelemetry={"endpoint": B}))
    [only] = prepared.destinations
    assert (only.url, only.table.headers, only.table.service_name) == (B, {}, "shared")
    assert "destination-overridden" in codes(prepared, "warning")


@EVERY_LINE
def test_a_version_2_layer_may_only_add_headers(release):
    save(USER, document(None, opentelemetry={"headers": {"a": "b"}}))
    [only] = merged(release, document(2, opentelemetry=section(A))).destinations
    assert (only.url, only.table.headers) == (A, {"a": "b"})


@EVERY_LINE
def test_later_layers_add(release):
    save(USER, document(3, opentelemetry=traces(endpoint(A))))
    assert targets(merged(release, document(4, opentelemetry=traces(endpoint(B))))) == [A, B]


@EVERY_LINE
def test_one_destination_in_two_spellings_stays_one(release):
    save(USER, document(3, atof=atof(file_sink(mode="append")), opentelemetry=traces(endpoint("https://a.invalid"))))
    prepared = merged(release, document(3, atof=atof(), opentelemetry=traces(endpoint(A))))
    assert targets(prepared) == [A, "out/events.jsonl"]
    assert not codes(prepared, "warning")


@EVERY_LINE
@pytest.mark.parametrize(
    "off",
    [document(3, opentelemetry=traces(endpoint(A), enabled=False)), disabled(document(2, opentelemetry=section(A)))],
)
def test_what_a_file_switched_off_is_not_revived(release, off):
    save(USER, off)
    assert targets(merged(release, document(3, opentelemetry=traces(endpoint(B))))) == [B]


@EVERY_LINE
def test_code_can_switch_everything_off(release):
    save(USER, document(3, atif=atif()))
    assert targets(merged(release, disabled(document(3)))) == []


def test_the_order_of_files_is_the_releases_own():
    save(USER, disabled(document(None)))
    save(PROJECT, document(None, atof=atof()))
    assert [len(merged(release).destinations) for release in ("0.6", "0.7", "0.8")] == [0, 1, 0]


@pytest.mark.parametrize(
    ("forced", "field"),
    [
        (document(2, openinference=section(A)), "openinference"),
        (document(3, opentelemetry=traces(endpoint(A), enabled=False)), "opentelemetry.endpoints"),
        (document(3, opentelemetry=traces(endpoint(B, headers={"a": "b"}))), "opentelemetry.endpoints"),
    ],
)
def test_a_project_file_that_cannot_be_made_right_is_named(forced, field):
    path = save(PROJECT, forced).absolute()
    findings = merged("0.7", document(3, opentelemetry=traces(endpoint(B))), **BY_RELAY).findings
    errors = [(each.code, each.path, each.field) for each in findings if each.severity == "error"]
    assert errors == [("discovered-file-conflict", str(path), field)]


@EVERY_LINE
def test_dynamic_plugins_that_will_not_be_loaded_are_a_loss(release):
    whole = document(3, atof=atof()) | {"plugins": {"dynamic": [{"manifest": "m.toml"}]}}
    assert codes(merged(release, whole), "error") == {"dynamic-plugins"}
    assert "plugins" not in merged(release, whole, allow_loss=True).document


def test_a_file_that_relay_must_see_decides_the_name_of_the_list():
    aliased = document(4, opentelemetry={"enabled": True, "traces": [endpoint(A)]})
    save(USER, aliased | {"plugins": {"dynamic": [{"manifest": "m.toml"}]}})
    prepared = merged("0.11", document(4, opentelemetry=traces(endpoint(B, service_name="b"))), **BY_RELAY)
    assert targets(prepared) == [A, B]
    passed = prepared.document["components"][0]["config"]["opentelemetry"]
    assert passed == {"enabled": True, "traces": [endpoint(B, service_name="b")]}


@EVERY_LINE
def test_one_collector_in_two_config_versions_gets_each_span_once(release):
    save(USER, document(2, opentelemetry=section(A)))
    prepared = merged(release, document(3, opentelemetry=traces(endpoint(A, service_name="code"))))
    assert [each.table.service_name for each in prepared.destinations] == ["code"]
    assert codes(prepared, "warning") == {"destination-overridden"}


@EVERY_LINE
def test_only_entries_that_surely_are_one_destination_are_merged(release):
    urls = ["http://127.0.0.1:9/a", "http://127.0.0.2:9/a", "http://x:1@127.0.0.1:9/a", "http://127.0.0.1:9/a/"]
    prepared = merged(release, document(3, atof=atof(*({"type": "stream", "url": url} for url in [*urls, urls[0]]))))
    assert sorted(each.url for each in prepared.destinations) == sorted(urls)
    assert codes(prepared, "warning") == {"duplicate-destination"}


def test_a_destination_that_a_disabled_component_takes_away_is_reported():
    save(USER, disabled(document(None)))
    save(PROJECT, document(2, opentelemetry=section(A)))
    assert "destination-overridden" in codes(merged("0.6", document(2, atof=atof())), "warning")


def test_a_user_file_with_nothing_for_relay_to_load_is_still_converted():
    save(USER, document(2, openinference=section(A)) | {"plugins": {"dynamic": []}, "note": "mine"})
    assert targets(merged("0.11")) == [A]


def test_a_changed_config_keeps_the_meaning_of_its_version(monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", A)
    config = load(document(2, opentelemetry={"enabled": True}))
    config.opentelemetry.endpoints[0].service_name = "changed"
    assert [(each.url, each.table.service_name) for each in merged("0.7", config).destinations] == [(A, "changed")]
    config.opentelemetry.endpoints[0].endpoint = B
    assert targets(merged("0.7", config)) == [B]


@pytest.mark.parametrize(("stronger", "captures"), [({}, False), ({"capture_content": True}, True)])
def test_a_stronger_layer_lets_content_through_only_by_saying_so(stronger, captures):
    save(USER, document(4, opentelemetry=traces(endpoint(A, capture_content=False))))
    prepared = merged("0.11", document(4, opentelemetry=traces(endpoint(A, service_name="mine", **stronger))))
    assert [each.table.capture_content for each in prepared.destinations] == [captures]
