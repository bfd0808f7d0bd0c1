from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from relay_compat import convert, load, validate
from relay_compat._document.blocks import Sign
from relay_compat._document.yaml_search import search
from relay_compat._findings import error
from support.documents import atif, atof, document, endpoint, file_sink, save, section, traces

URL = "https://collector.invalid/v1/traces"


def one(**more):
    return {"opentelemetry": traces(endpoint(more.pop("url", URL), **more))}


def stream(**more):
    return {"type": "stream", "url": URL, **more}


def found(report, severity):
    return {(finding.code, finding.field) for finding in report.findings if finding.severity == severity}


AT = "opentelemetry.endpoints[0]"


@pytest.mark.parametrize(
    ("fields", "code", "field"),
    [
        (one(enabled=False), "ignored-switch", f"{AT}.enabled"),
        (one(url=" "), "invalid-url", f"{AT}.endpoint"),
        (one(url="localhost:4318"), "invalid-url", f"{AT}.endpoint"),
        (one(url="https://a.invalid:port"), "invalid-url", f"{AT}.endpoint"),
        (one(headers={"A": "1", "a": "2"}), "invalid-header", f"{AT}.headers.a"),
        (one(headers={"a": "1"}, header_env={"A": "HOME"}), "invalid-header", f"{AT}.header_env.A"),
        (one(headers={"a": "1\n"}), "invalid-header", f"{AT}.headers.a"),
        (one(semantic_selector="all"), "invalid-value", f"{AT}.semantic_selector"),
        (one(max_queue_size=8, max_export_batch_size=9), "invalid-value", f"{AT}.max_export_batch_size"),
        (one(promote_metadata_prefixes=["a.*"]), "invalid-value", f"{AT}.promote_metadata_prefixes"),
        (one(attribute_mappings=[{"key": "a", "alias": " "}]), "invalid-value", f"{AT}.attribute_mappings"),
        (one(tls={"private_key": __file__}), "invalid-value", f"{AT}.tls"),
        (one(typo=1) | {"policy": {"unknown_field": "error"}}, "unknown-field", f"{AT}.typo"),
        (one() | {"insecure_http_hosts": ["a.invalid:80"]}, "invalid-value", "insecure_http_hosts[0]"),
        ({"opentelemetry": traces()}, "section-without-destination", "opentelemetry.endpoints"),
        (
            {"opentelemetry": traces(logs={"enabled": True})},
            "section-without-destination",
            "opentelemetry.logs.endpoints",
        ),
        ({"atof": atof(file_sink("a/"))}, "invalid-value", "atof.sinks[0].filename"),
        (one(promote_metadata_prefixes=["é"]), "invalid-value", f"{AT}.promote_metadata_prefixes"),
        (
            {
                "opentelemetry": traces(
                    file_sinks=[{"output_directory": "a"}, {"output_directory": "a", "type": "gen_ai"}]
                )
            },
            "duplicate-destination",
            "opentelemetry.file_sinks[1]",
        ),
        (
            {"opentelemetry": traces(file_sinks=[{"output_directory": "a", "filename": "b/c"}])},
            "invalid-value",
            "opentelemetry.file_sinks[0].filename",
        ),
        ({"atof": {"enabled": True}}, "section-without-destination", "atof.sinks"),
        ({"atof": atof(stream(transport="websocket"))}, "invalid-url", "atof.sinks[0].url"),
        ({"atof": atof(stream(name="a"), stream(name="a", url=URL + "2"))}, "invalid-value", "atof.sinks"),
        ({"atof": atof(stream(url="http://a.invalid", headers={"a": "b"}))}, "plain-http", "atof.sinks[0].url"),
        ({"atif": atif(filename_template="same.json")}, "unsafe-atif-template", "atif.filename_template"),
        ({"atif": atif(filename_template="/{session_id}")}, "unsafe-atif-template", "atif.filename_template"),
        (
            {"atif": atif(filename_template="{metadata.a:-..}/{session_id}")},
            "unsafe-atif-template",
            "atif.filename_template",
        ),
        ({"atif": atif(storage=[{"type": "s3", "bucket": ""}])}, "invalid-value", "atif.storage[0].bucket"),
    ],
)
def test_errors(fields, code, field):
    assert found(validate(document(4, **fields), "0.11"), "error") == {(code, field)}


@pytest.mark.parametrize(
    ("fields", "codes"),
    [
        (one(), set()),
        (one(headers={"a": ""}) | {"atif": atif(agent_version=None)}, set()),
        (one(typo=1) | {"policy": {"unknown_field": "ignore"}}, set()),
        ({}, {"exports-nothing"}),
        ({"opentelemetry": {"endpoints": [endpoint(URL)]}}, {"exports-nothing", "section-not-enabled"}),
        (one(url="https://me:pw@a.invalid"), {"invalid-url"}),
        (one(header_env={"a": "UNSET"}), {"credential-unavailable"}),
        (one(header_file={"a": "missing"}), {"credential-unavailable"}),
        (one(headers={"a": "${TOKEN}"}), {"unexpanded-placeholder"}),
        ({"atof": atof(file_sink(), file_sink(mode="overwrite"))}, {"duplicate-destination"}),
    ],
)
@pytest.mark.parametrize("release", ["0.6", "0.7", "0.11"])
def test_warnings_are_the_same_on_every_release(fields, codes, release):
    report = validate(document(4, **fields), release)
    assert report.ok
    assert {code for code, _ in found(report, "warning")} == codes


def test_an_outer_policy_is_checked_too():
    whole = document(4, **one()) | {"policy": {"unknown_field": "fail"}}
    assert found(validate(whole, "0.11"), "error") == {("invalid-value", "policy.unknown_field")}


def test_logs_that_can_follow_only_some_trace_endpoints_are_warned_of():
    otlp = traces(endpoint("https://a.invalid"), endpoint("https://b.invalid/custom"), logs={"enabled": True})
    expected = {("section-without-destination", "opentelemetry.logs.endpoints")}
    assert found(validate(document(4, opentelemetry=otlp), "0.11"), "warning") == expected


def test_renaming_the_traces_alias_is_said():
    aliased = document(4, opentelemetry={"enabled": True, "traces": [endpoint(URL)]})
    assert found(convert(aliased, "0.11"), "info") == {("setting-rewritten", "opentelemetry.traces")}


def test_a_finding_about_another_file_gets_no_line_of_this_one():
    [block] = search(yaml.safe_dump(document(4, **one())), "a.yaml", Sign.SECTIONS).blocks
    lines = [block.located(error("invalid-value", "", field=AT, path=path)).line for path in ("a.yaml", "b.toml")]
    assert lines[0] and lines[1] is None


def test_a_document_that_needs_converting_passes_with_a_warning_and_fails_raw(cli):
    path = save("a.toml", document(2, opentelemetry=section(URL)))
    through_us = cli("check", path, "--relay", "0.6", "--relay", "0.7", "--format", "json")
    assert (through_us.code, through_us.json["schema"], through_us.json["ok"]) == (0, 1, True)
    assert [(each["code"], each["severity"]) for each in through_us.json["findings"]] == [
        ("wrong-config-version", "warning")
    ]
    raw = cli("check", path, "--relay", "0.6", "--relay", "0.7", "--raw")
    assert raw.code == 1
    assert raw.out.splitlines()[-2:] == ["a.toml: ok on Relay 0.6.0", "a.toml: fails on Relay 0.7.3"]


def test_an_unnumbered_version_3_file_fails_raw_on_0_6(cli):
    assert cli("check", save("a.toml", document(None, **one())), "--relay", "0.6", "--raw").code == 1


def test_a_project_file_is_judged_where_it_lies(cli):
    path = save(".nemo-relay/plugins.toml", document(2, openinference=section(URL)))
    assert "error [discovered-file-conflict]" in cli("check", path, "--relay", "0.7").out
    assert "warning [project-file-ignored]" in cli("check", path, "--relay", "0.8").out


def test_an_unreadable_file_exits_2_and_the_others_are_still_checked(cli):
    Path("bad.toml").write_text("a = \x1b[31m")
    outcome = cli("check", "bad.toml", save("good.toml", document(3, atof=atof())), "--relay", "0.7")
    assert outcome.code == 2
    assert "bad.toml:1: error [syntax-error]" in outcome.out
    assert "good.toml: ok" in outcome.out
    assert "\x1b" not in outcome.out


@pytest.mark.skipif(bool(find_spec("nemo_relay")), reason="needs an interpreter with no Relay")
def test_with_no_release_to_detect_it_asks_for_the_flag(cli):
    outcome = cli("check", save("a.toml", document(3, atof=atof())))
    assert outcome.code == 1
    assert "--relay" in outcome.err


def test_effective_shows_the_merge_and_its_origins_with_no_secret(cli):
    secrets = {"headers": {"a": "CANARY"}, "header_env": {"b": "CANARY-1"}, "haeders": {"c": "CANARY"}}
    user = save("~/.config/nemo-relay/plugins.toml", document(3, **one(url=f"{URL}?k=CANARY", **secrets)))
    whole = document(3, atof=atof())
    whole["components"].append(
        {
            "kind": "other",
            "config": {
                "api_key": "CANARY",
                "pwd": "CANARY",
                "args": ["--token", "CANARY"],
                "dsn": "a=b;Password=CANARY",
            },
        }
    )
    save("a.toml", whole)
    [merged] = cli("check", "a.toml", "--effective", "--relay", "0.7", "--format", "json").json["effective"]
    assert [(each["kind"], each["path"]) for each in merged["destinations"]] == [
        ("atof", "a.toml"),
        ("full", str(user)),
    ]
    assert "CANARY" not in str(merged)
    text = cli("check", "--effective", "--relay", "0.6").out
    assert str(user) in text
    assert 'a = "***"' in text


def test_signal_settings_may_be_in_any_case_as_relay_takes_them():
    signals = {"logs": {"enabled": True, "minimum_severity": "INFO"}, "metrics": {"temporality": "Delta"}}
    whole = document(4, opentelemetry=traces(endpoint(URL), **signals))
    assert convert(whole, "0.11").document == whole


@pytest.mark.parametrize(
    "fields",
    [
        one(url="https://me:a'CANARY@a.invalid/"),
        one(url="https://a.invalid/?a='x'&key=CANARY"),
        one(url="${BASE}/v1/traces?key=CANARY"),
        one(url="me:CANARY@a.invalid:4318"),
        one(url="https://me:a CANARY@a.invalid"),
        one(tls={"private_key": "-----BEGIN\nCANARY", "client_certificate": "a"}),
        one(header_env={"authorization": "sk-live-CANARY"}),
        one(header_file={"authorization": "Bearer CANARY"}),
        one(header_env={"Authorization: Bearer CANARY": "UNSET"}),
        {"atif": atif(storage=[{"type": "s3", "bucket": "b", "session_token_var": "aCANARY"}])},
    ],
)
def test_a_secret_in_the_wrong_form_or_field_is_not_shown(cli, fields):
    path = save("a.toml", document(4, **fields))
    outcome = cli("check", path, "--effective", "--relay", "0.11", "--relay", "0.6")
    assert "a.toml" in outcome.out
    assert "CANARY" not in f"{outcome} {load(path)!r}"


def test_a_queue_that_would_abort_the_process_is_lowered():
    whole = document(4, **one(max_queue_size=2**31))
    assert [found(validate(whole, release), "warning") for release in ("0.7", "0.11")] == [
        {("setting-lowered", f"{AT}.max_queue_size")},
        set(),
    ]
