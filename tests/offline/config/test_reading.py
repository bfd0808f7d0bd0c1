import json
import pickle
from pathlib import Path

import pytest

import relay_compat
from relay_compat import ConfigError, convert, load
from relay_compat.config import Atof, AtofFile, Config, Endpoint, OpenTelemetry
from support.documents import atof, document, endpoint, save, section, settings, traces

URL = "https://collector.invalid/v1/traces"
HEAD = '[[components]]\nkind = "observability"\n[components.config]\n'


def only_fault(source):
    with pytest.raises(ConfigError) as raised:
        load(source)
    [finding] = raised.value.findings
    return finding


def test_every_kind_of_source_gives_the_same_config():
    whole = document(3, atof=atof(), opentelemetry=traces(endpoint(URL)))
    Path("a.JSON").write_text(json.dumps(whole))

    class RelayObject:
        def to_dict(self):
            return whole

    sources = [save("a.toml", whole), "a.JSON", whole["components"][0], settings(whole), RelayObject(), load(whole)]
    assert [convert(source, "0.7").document for source in sources] == [whole] * len(sources)


@pytest.mark.parametrize("resave", [lambda data: b"\xef\xbb\xbf" + data, lambda data: data.replace(b"\n", b"\r\n")])
def test_a_bom_or_crlf_changes_nothing(resave):
    whole = document(2, opentelemetry=section(URL))
    path = save("a.toml", whole)
    path.write_bytes(resave(path.read_bytes()))
    assert convert(path, "0.6").document == whole


def test_config_built_in_code_takes_paths_and_writes_its_types():
    config = Config(atof=Atof(enabled=True, sinks=[AtofFile(output_directory=Path("out"))]))
    sinks = [{"type": "file", "output_directory": "out"}]
    assert convert(config, "0.6").document == document(2, atof={"enabled": True, "sinks": sinks})


def test_a_loaded_config_can_be_changed_and_keeps_its_defaults():
    config = load(document(2, opentelemetry=section(URL), openinference={"enabled": False, "endpoint": URL + "2"}))
    [only] = config.opentelemetry.endpoints
    assert only.service_name == "nemo-relay"
    only.service_version = "7"
    expected = endpoint(URL, service_name="nemo-relay", service_version="7", instrumentation_scope="nemo-relay-otel")
    assert settings(convert(config, "0.7").document)["opentelemetry"] == traces(expected)


@pytest.mark.parametrize(
    ("fields", "version"),
    [
        ({"atof": {"enabled": True, "filename": "a"}}, 1),
        ({"atof": atof(), "openinference": section(URL)}, 2),
        ({"opentelemetry": section(URL)}, 2),
        ({"opentelemetry": traces(endpoint(URL))}, 4),
        ({"atof": atof()}, 4),
    ],
)
def test_with_no_number_the_newest_fitting_version_is_meant(fields, version):
    assert load(document(None, **fields)).origin.version == version


@pytest.mark.parametrize(
    ("text", "code", "field"),
    [
        ("version = 9", "unknown-config-version", "version"),
        ('version = "3"', "unknown-config-version", "version"),
        ("version = true", "unknown-config-version", "version"),
        ("version = 3\nopeninference.enabled = false", "version-contradicts-shape", "openinference"),
        ("version = 3\nopentelemetry.logs.enabled = true", "version-contradicts-shape", "opentelemetry.logs"),
        ("atof = {filename = 'a', sinks = []}", "mixed-dialects", "atof.filename"),
        ("version = 2\nopentelemetry.type = 'gen_ai'", "mixed-dialects", "opentelemetry.type"),
        ("atof.enabled = 'true'", "invalid-value", "atof.enabled"),
        ("atof.sinks = {type = 'file'}", "invalid-value", "atof.sinks"),
        ("atof.sinks = [{filename = 'a'}]", "invalid-value", "atof.sinks[0]"),
        ("atof.sinks = [{type = 'file', mode = 'add'}]", "invalid-value", "atof.sinks[0].mode"),
        ("atof.endpoints = [{url = 5}]", "invalid-value", "atof.endpoints[0].url"),
        ("openinference.timeout_millis = '5'", "invalid-value", "openinference.timeout_millis"),
        ("openinference.enabled = 'no'", "invalid-value", "openinference.enabled"),
        ("openinference = 5", "invalid-value", "openinference"),
        ("opentelemetry.traces = [{type = 'full'}]", "invalid-value", "opentelemetry.traces[0].endpoint"),
        ("opentelemetry = {traces = [], endpoints = []}", "invalid-value", "opentelemetry"),
        ("atif.output_directory = '@@DIR@@/a'", "unfilled-template", "atif.output_directory"),
        ('[[components]]\nkind = "observability"', "duplicate-component", "components"),
        ("[[components]]\nenabled = true", "invalid-value", "components[1].kind"),
    ],
)
def test_a_bad_document_names_its_file_and_field(text, code, field):
    Path("bad.toml").write_text(HEAD + text)
    finding = only_fault("bad.toml")
    assert (finding.code, finding.field, finding.path) == (code, field, "bad.toml")


@pytest.mark.parametrize(
    ("content", "code", "line"),
    [
        (b"version = 1\nkind = @@KIND@@\n", "syntax-error", 2),
        (b"version = 1\n# caf\xe9\n", "unreadable-file", 2),
        (b"#" * (2**20 + 1), "input-too-large", None),
        (b"a = " + b"[" * 5000 + b"]" * 5000, "input-too-deep", None),
        (b"a." * 100 + b"b = 1", "input-too-deep", None),
    ],
    ids=["hole", "latin-1", "large", "deep-list", "deep-key"],
)
def test_an_unreadable_file_is_refused(content, code, line):
    Path("bad.toml").write_bytes(content)
    finding = only_fault("bad.toml")
    assert (finding.code, finding.line) == (code, line)


def test_sources_that_are_no_document():
    cycle = {}
    cycle["components"] = [cycle]
    sources = {
        "missing.toml": "unreadable-file",
        ".": "unreadable-file",
        5: "invalid-value",
        "a = 1\n": "invalid-value",
    }
    assert {source: only_fault(source).code for source in sources} == sources
    assert only_fault(cycle).code == "input-too-deep"


def test_no_repr_or_error_shows_a_secret():
    secret = Endpoint(type="full", endpoint="https://me:CANARY@a.invalid?k=CANARY", headers={"a": "CANARY"}, x="CANARY")
    config = Config(opentelemetry=OpenTelemetry(enabled=True, endpoints=[secret]))
    wrong = [{"headers": "CANARY"}, {"headers": {"Authorization: CANARY": "x"}}, {"header_env": {"a": "Bearer CANARY"}}]
    reports = [relay_compat.validate(document(3, opentelemetry=traces(endpoint(URL, **bad))), "0.7") for bad in wrong]
    assert not any(report.ok for report in reports)
    assert "CANARY" not in f"{config!r} {config} {convert(config, '0.7')!r} {reports!r}"


def test_an_error_survives_the_trip_from_a_worker_process():
    with pytest.raises(ConfigError) as raised:
        load({"version": 9})
    assert pickle.loads(pickle.dumps(raised.value)).findings == raised.value.findings


def test_a_section_added_in_code_keeps_the_other_components():
    config = load({"components": [{"kind": "pricing"}]})
    config.atof = Atof(enabled=True, sinks=[AtofFile()])
    assert [part["kind"] for part in convert(config, "0.7").document["components"]] == ["pricing", "observability"]


def test_text_that_is_not_unicode_is_refused():
    Path("a.json").write_text(json.dumps(document(3, atif={"output_directory": "\ud800"})))
    assert only_fault("a.json").code == "invalid-value"
