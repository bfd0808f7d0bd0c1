"""An application's own YAML settings may look like Relay's. They get no error, and are never rewritten."""

import pytest

from relay_compat import load
from support.projects import pinned, write

FLAT = "atof: {enabled: true, output_directory: traces, filename: a.jsonl}"
TYPED = "opentelemetry: {enabled: true, endpoints: [{type: full, endpoint: 'https://a.invalid'}]}"
LOOK_ALIKES = [
    f"service:\n  relay:\n    observability:\n      {FLAT}\n",
    f"service:\n  relay:\n    observability:\n      {FLAT}\n      {TYPED}\n",
    f"{FLAT}\n",
    "relay:\n  version: '2'\n  opentelemetry: {enabled: true}\n",
    f"version: 1\n{FLAT}\n{TYPED}\n",
    f"tracing:\n  version: 2\n  {FLAT}\n  sample_rate: 0.5\n",
    "telemetry:\n  version: 2\n  opentelemetry: {enabled: true, sample_rate: 0.1, url: 'http://a.invalid'}\n",
    "telemetry:\n  version: 2\n  opentelemetry: {enabled: true, timeout: 5}\n",
    "components:\n- {kind: pricing, config: {currency: EUR}}\n- {kind: cart}\n",
    "components: [{kind: database}, {kind: observability}]\n",
    "services:\n- {kind: observability, config: {version: 2, dashboards: true}}\n",
    "layout: {kind: adaptive, config: {columns: 3}}\n",
]


@pytest.mark.parametrize("text", LOOK_ALIKES)
def test_scan_says_unchecked_and_migrate_writes_nothing(scratch, scan, cli, text):
    project = scan(pinned("0.7.3") | {"app.yml": text}, "--to", "0.7")["."]
    assert (project["codes"], project["upgrade"]["verdict"]) == (["unchecked"], "unchecked")
    done = cli("migrate", "app.yml", "--to", "0.7", "--write")
    assert (done.code, "[unchecked]" in done.err, (scratch / "app.yml").read_text()) == (2, True, text)


def test_check_takes_settings_with_no_version_only_as_a_whole_file(scratch, cli):
    write(scratch, {"nested.yml": LOOK_ALIKES[0], "whole.yml": LOOK_ALIKES[2]})
    assert [cli("check", name, "--relay", "0.7").code for name in ("nested.yml", "whole.yml")] == [2, 0]


def test_a_file_that_relay_compat_loads_is_a_document(scan):
    loader = {"a.py": "import relay_compat\nrelay_compat.activate('app.yml')"}
    assert scan(pinned("0.7.3") | loader | {"app.yml": LOOK_ALIKES[0]})["."]["codes"] == []
    assert load("app.yml").atof.enabled
    assert scan({"app.yml": LOOK_ALIKES[1]})["."]["codes"] == ["mixed-dialects"]


def test_settings_that_the_code_reads_by_itself_may_be_translated(scan, cli):
    files = pinned("0.7.3") | {"app.yml": "relay:\n  version: 2\n  atif: {enabled: true}\n"}
    assert scan(files)["."]["codes"] == ["wrong-config-version"]
    assert scan({"a.py": "import nemo_relay\nsettings = read('conf/app.yml')"})["."]["codes"] == ["unchecked"]
    assert cli("migrate", "app.yml", "--to", "0.7").code == 2
    scan({"a.py": "import nemo_relay, relay_compat\nrelay_compat.activate('app.yml')"})
    assert cli("migrate", "app.yml", "--to", "0.7").code == 0


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("a: {version: 2, opentelemetry: {enabled: true, servce_name: a}}", "wrong-config-version"),
        ("components: [{kind: observability, config: {version: 2}}]", "wrong-config-version"),
        ("components: [{kind: pricing, config: {sources: []}}, {kind: cart}]", "component-unchecked"),
    ],
)
def test_a_mistake_doesn_t_make_a_document_a_look_alike(scan, text, code):
    assert code in scan(pinned("0.7.3") | {"app.yml": text})["."]["codes"]


def test_a_look_alike_is_not_changed_through_an_alias(scratch, cli):
    text = f"a:\n  version: 2\n  opentelemetry: &o {{enabled: true}}\nb:\n  {FLAT}\n  opentelemetry: *o\n"
    write(scratch, {"app.yml": text})
    assert "[rewrite-failed]" in cli("migrate", "app.yml", "--to", "0.7", "--write").err
