import os

import pytest

from relay_compat import convert, validate
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.placeholders import load_source
from relay_compat._plan.preparing import prepare
from relay_compat._releases import resolve
from support.components import component, policy, with_outputs
from support.documents import atif, atof, document, endpoint, file_sink, save, section, traces

URL = "https://a.invalid"
EXPANDING = Options(expand_variables=True)
CATALOG = component("pricing", {"sources": [{"type": "file", "path": "~/prices.json"}]})


def reported(findings):
    return [(each.severity, each.field) for each in findings if each.code == "unexpanded-placeholder"]


def expanded(whole, **environ):
    config = load_source(whole, EXPANDING, environ)
    return prepare([config], resolve("0.11"), Surroundings(environ), EXPANDING)


@pytest.mark.parametrize(
    ("whole", "severity", "field"),
    [
        (document(4, atof=atof(file_sink(output_directory="${DIR}"))), "error", "atof.sinks[0].output_directory"),
        (document(4, atof=atof(file_sink("$HOSTNAME.jsonl"))), "error", "atof.sinks[0].filename"),
        (document(1, atof={"enabled": True, "output_directory": "a/${DIR}"}), "error", "atof.output_directory"),
        (document(4, atif=atif(output_directory="~/atif")), "error", "atif.output_directory"),
        (document(2, atif=atif(output_directory="~")), "error", "atif.output_directory"),
        (document(4, atif=atif(storage=[{"type": "s3", "bucket": "${B}"}])), "error", "atif.storage[0].bucket"),
        (with_outputs(CATALOG), "error", "pricing.sources[0].path"),
        (document(2, opentelemetry=section(URL, service_name="${S}")), "warning", "opentelemetry.service_name"),
        (with_outputs(policy({"action": "redact", "pattern": "a", "replacement": "${R}"})), "warning", "pii_redaction"),
    ],
)
def test_a_placeholder_is_reported_wherever_it_would_be_taken_literally(whole, severity, field):
    [(said, where)] = reported(validate(whole, "0.11").findings)
    assert (said, where[: len(field)]) == (severity, field)
    assert reported(convert(whole, "0.11").findings) == [("warning", where)]


@pytest.mark.parametrize(
    "whole",
    [
        document(4, atif=atif(output_directory="a~/b$c", filename_template="{metadata.a:-b}{session_id}")),
        document(4, atof=atof(), atif={"output_directory": "${OFF}"}),
        with_outputs(policy({"action": "regex_replace", "pattern": "(?<a>b)", "replacement": "${a}"})),
    ],
)
def test_what_only_looks_like_one_is_not(whole):
    assert reported(validate(whole, "0.11").findings) == []


def test_variables_are_filled_in_once_and_before_the_values_are_checked():
    names = {"service_name": "${A}-${B:-b}-${EMPTY:-e}${EMPTY}${NONE:-}", "service_version": "${NESTED}"}
    groups = policy({"action": "regex_replace", "pattern": "(?<a>${A})", "replacement": "${a}"})
    whole = with_outputs(groups, opentelemetry=traces(endpoint("${URL}/v1", "${TYPE}", **names)))
    prepared = expanded(whole, A='a"\nb = 1', EMPTY="", NESTED="${A}", URL=URL, TYPE="gen_ai")
    [filled] = (each.table for each in prepared.destinations if each.kind == "gen_ai")
    assert filled.endpoint == f"{URL}/v1"
    assert (filled.service_name, filled.service_version) == ('a"\nb = 1-b-e', "${A}")
    builtin = prepared.components[0]["config"]["profiles"][0]["builtin"]
    assert (builtin["pattern"], builtin["replacement"]) == ('(?<a>a"\nb = 1)', "${a}")


def test_each_unset_variable_is_an_error_that_names_it_and_its_field():
    report = validate(document(4, atif=atif(output_directory="${DIR}/${SUB}")), "0.11", expand_variables=True)
    assert [(each.code, each.field) for each in report.findings] == [("unset-variable", "atif.output_directory")] * 2
    assert ("DIR" in report.findings[0].message, "SUB" in report.findings[1].message) == (True, True)


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("release", ["0.6", "0.11"])
def test_no_value_is_printed(cli, monkeypatch, form, release):
    values = {"DIR": "out/./CANARY/", "URL": "http://CANARY.invalid:9/CANARY?k=v", "NAME": "a CANARY"}
    monkeypatch.setattr(os, "environ", {**os.environ, **values})
    twice = endpoint("${URL}", service_name="${NAME}")
    save("~/.config/nemo-relay/plugins.toml", document(4, atif=atif(output_directory="${DIR}")))
    save("a.toml", with_outputs(component("acme", {"name": "${NAME}"}), opentelemetry=traces(twice, twice)))
    outcome = cli("check", "a.toml", "--effective", "--expand-variables", "--relay", release, "--format", form)
    assert "duplicate-destination" in outcome.out
    assert "***" in outcome.out and "${NAME}" not in outcome.out
    assert "canary" not in (outcome.out + outcome.err).lower()
    assert "CANARY" not in repr(load_source("a.toml", EXPANDING, os.environ))
