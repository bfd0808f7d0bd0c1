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


def test_settings_that_the_code_reads_by_itself_may_be_translated(scan):
    files = pinned("0.7.3") | {"app.yml": "relay:\n  version: 2\n  atif: {enabled: true}\n"}
    assert scan(files)["."]["codes"] == ["wrong-config-version"]
    assert scan({"a.py": "import nemo_relay\nsettings = read('conf/app.yml')"})["."]["codes"] == ["unchecked"]


def test_a_look_alike_is_not_changed_through_an_alias(scratch, cli):
    text = f"a:\n  version: 2\n  opentelemetry: &o {{enabled: true}}\nb:\n  {FLAT}\n  opentelemetry: *o\n"
    write(scratch, {"app.yml": text})
    assert "[rewrite-failed]" in cli("migrate", "app.yml", "--to", "0.7", "--write").err
