"""The scan's advice agrees with what it knows, and the commands that it prints work."""

import argparse
import os
import shlex
import subprocess
import sys

import pytest

from relay_compat._cli import run
from relay_compat._scan.launchers import SWITCHES, WITH_A_VALUE
from support.projects import entry, environment, installed, lock, pinned, plugins, pyproject, write

OLD = "import nemo_relay\nnemo_relay.tools.call_end(handle, 1)\n"
OPEN = {"pyproject.toml": pyproject("nemo-relay>=0.6")}
OVERRIDE = '[tool.uv]\noverride-dependencies = ["nemo-relay==0.11.2"]\n'
FOR_0_7 = installed("host", "nemo-relay>=0.7.1,<0.8", code=OLD)
OVERRIDDEN = {"pyproject.toml": pyproject("host", more=OVERRIDE)} | environment("0.11.2") | FOR_0_7
CAPPED_BY_AN_EXTRA = installed("host", "nemo-relay>=0.6", 'nemo-relay<0.8; extra == "a"', code=OLD)
CAPPED_BY_AN_EXTRA["requirements.txt"] = "host[a]"
SETTING = 'RELAY_COMPAT_RUN="--written-for 0.7"'
COMMAND = "relay-compat run --written-for 0.7 a.py"
WITH_US = {"requirements-ops.txt": "relay-compat"}


def under(options):
    return WITH_US | {".env": f'RELAY_COMPAT_RUN="{options}"'}


def blockers(project):
    return sorted({finding["code"] for finding in project["upgrade"]["blockers"]})


def gen_ai(version):
    endpoint = '{type = "gen_ai", endpoint = "https://a.invalid/v1/traces", service_name = "a"}'
    return {"plugins.toml": plugins(version, f"opentelemetry = {{enabled = true, endpoints = [{endpoint}]}}")}


@pytest.mark.parametrize(
    ("files", "is_broken"),
    [
        ({}, True),
        (under("--config plugins.toml"), True),
        (under("--written-for 0.6"), True),
        (under("--written-for other=0.7"), True),
        ({".env": 'RELAY_COMPAT_RUN="--written-for auto"'}, True),
        (CAPPED_BY_AN_EXTRA, True),
        (CAPPED_BY_AN_EXTRA | under("--written-for auto"), True),  # which can't know that the extra was asked for
        (CAPPED_BY_AN_EXTRA | under("--written-for host=0.7"), False),
        (installed("host", "nemo-relay>=0.6", "nemo-relay<0.8"), True),
        (installed("host", 'nemo-relay>=0.8; os_name == "posix"', 'nemo-relay<0.8; os_name == "nt"'), False),
        (installed("host", "nemo-relay>=0.6", 'nemo-relay<0.8; os_name == "nt"'), False),
        (under("--written-for auto"), False),
        (under("--written-for 0.7"), False),
        (under("--written-for 0.11 --written-for host=0.7"), False),
        ({"a.py": "import relay_compat\nrelay_compat.written_for('auto')"}, False),
    ],
)
def test_a_dependency_under_an_override_is_broken_until_it_gets_its_line(scan, files, is_broken):
    project = scan(OVERRIDDEN | files, "--to", "0.11")["."]
    assert ("dependency-excludes-relay" in project["codes"]) == is_broken
    assert blockers(project) == ["dependency-excludes-target"] * is_broken


@pytest.mark.parametrize(
    ("files", "target", "line"),
    [
        (OVERRIDDEN, "0.11", "0.7"),
        (OVERRIDDEN, "0.7", None),
        (OVERRIDDEN, "0.6", "0.7"),
        (OVERRIDDEN | installed("other", "nemo-relay>=0.9,<0.11", code="import nemo_relay"), "0.11", "auto"),
        (OVERRIDDEN | installed("other", "nemo-relay<0.4"), "0.11", None),
        (OVERRIDDEN | {"a.py": "from nemo_relay.plugin import activate"}, "0.11", None),
        (
            OVERRIDDEN | installed("host", "nemo-relay<0.8", code="from nemo_relay import ToolExecutionResult"),
            "0.11",
            None,
        ),
        ({"pyproject.toml": pyproject("nemo-relay>=0.6,<0.8"), "a.py": OLD}, "0.11", "0.7"),
        ({"pyproject.toml": pyproject("nemo-relay<0.8", more=OVERRIDE), "a.py": OLD}, "0.11", "0.7"),
        (OPEN | {"uv.lock": lock("0.7.3"), "a.py": OLD}, "0.11", "0.7"),
        (OVERRIDDEN | CAPPED_BY_AN_EXTRA, "0.11", "0.7"),
    ],
)
def test_the_advised_line_is_the_code_s_own_and_nothing_refutes_it(scan, files, target, line):
    alternative = scan(files, "--to", target)["."]["upgrade"]["alternative"]
    assert (alternative and shlex.split(alternative)[3]) == line


def test_auto_is_judged_as_it_will_be_once_the_lock_has_moved(scan):
    project = scan(OPEN | {"uv.lock": lock("0.7.3"), "a.py": OLD} | under("--written-for auto"), "--to", "0.11")["."]
    assert blockers(project) == ["plain-tool-result"]


def test_under_auto_a_pin_is_to_be_overridden_not_changed(scan):
    files = {"pyproject.toml": pyproject("nemo-relay<0.8"), "uv.lock": lock("0.7.3"), "a.py": OLD}
    [pin] = scan(files | under("--written-for auto"), "--to", "0.11")["."]["upgrade"]["blockers"]
    assert 'override-dependencies = ["nemo-relay==0.11.2"]' in pin["hint"]
    moved = scan({"pyproject.toml": pyproject("nemo-relay<0.8", more=OVERRIDE)}, "--to", "0.11")["."]
    assert moved["upgrade"]["verdict"] == "ready"


@pytest.mark.parametrize(
    "setting",
    [
        {"Dockerfile": 'ENV A=1 RELAY_COMPAT_RUN="--no-spool \\\n  --written-for 0.7"'},
        {"Dockerfile": "ENV RELAY_COMPAT_RUN --written-for=0.7"},
        {"run.sh": "export RELAY_COMPAT_RUN='--written-for 0.7'"},
        {"run.sh": "RELAY_COMPAT_RUN='--written-for 0.7' python a.py"},
        {"run.sh": "RELAY_COMPAT_RUN='--written-for 0.7'\nexport A RELAY_COMPAT_RUN"},
        {"run.sh": "set -ea\nRELAY_COMPAT_RUN='--written-for 0.7'"},
        {"Dockerfile": f"FROM a AS base\nENV {SETTING}\nFROM b AS c\nFROM base"},
        {"Dockerfile": f"FROM a\nARG {SETTING}\nENV RELAY_COMPAT_RUN=$RELAY_COMPAT_RUN"},
        {"compose.yaml": "environment:\n  RELAY_COMPAT_RUN: ${OPTIONS:---written-for 0.7}\n"},
        {"a.service": 'Environment="RELAY_COMPAT_RUN=--written-for 0.7" "A=1"'},
        {"a.service": 'Environment="RELAY_COMPAT_RUN=--written-for 0.7"'},
        {"compose.yaml": "environment:\n  - RELAY_COMPAT_RUN=--written-for 0.7\n"},
        {"pod.yaml": "env:\n- name: RELAY_COMPAT_RUN\n  value: --written-for 0.7\n"},
        {"pod.yaml": "env:\r\n- name: RELAY_COMPAT_RUN\r\n  value: >-\r\n    --written-for\r\n    0.7\r\n"},
        {"pod.yaml": "env: [{name: RELAY_COMPAT_RUN, value: '--written-for 0.7'}]"},
    ],
)
def test_the_variable_counts_once_relay_compat_is_installed(scan, setting):
    idle = scan(OPEN | {"a.py": OLD} | setting, "--to", "0.11")["."]
    assert ("idle-variable" in idle["codes"], blockers(idle)) == (True, ["plain-tool-result"])
    read = scan(WITH_US, "--to", "0.11")["."]
    assert ("idle-variable" in read["codes"], read["upgrade"]["verdict"]) == (False, "ready")


@pytest.mark.parametrize(
    "files",
    [
        WITH_US | {"Dockerfile": f"FROM a AS test\nENV {SETTING}\nFROM a"},
        WITH_US | {"Dockerfile": f"FROM a\nARG {SETTING}"},
        WITH_US | {"Dockerfile": f"FROM a\nRUN {COMMAND}"},
        WITH_US | {"run.sh": f"{SETTING}\npython a.py"},
        WITH_US | {"run.sh": f'python a.py || echo "failed; try {COMMAND}"'},
        WITH_US | {".env.example": SETTING},
        WITH_US | {".github/workflows/a.yml": f"steps:\n- run: {COMMAND}", "Procfile": "web: relay-compat run a.py"},
        {".env": SETTING, "requirements-dev.txt": "relay-compat", "conftest.py": "import relay_compat"},
        {".env": SETTING, "uv.lock": lock("0.11.2", more=entry("relay-compat"))}
        | {"pyproject.toml": pyproject("nemo-relay", more='[dependency-groups]\ndev = ["relay-compat"]')},
        {"Dockerfile": f"FROM a\nCMD {COMMAND}"},
    ],
)
def test_a_start_that_may_not_reach_the_program_is_unchecked_if_the_program_needs_it(scan, files):
    files = OPEN | pinned("0.11.2") | files
    assert scan(files | {"a.py": OLD}, "--to", "0.11")["."]["upgrade"]["verdict"] == "unchecked"
    assert scan({})["."]["codes"] == ["unchecked"]
    assert scan({"a.py": "import nemo_relay"}, "--to", "0.11")["."]["upgrade"]["verdict"] == "ready"


@pytest.mark.parametrize(
    ("line", "needy", "healthy"),
    [
        ("relay-compat run a.py --written-for 0.7", "person", "ready"),
        ("relay-compat run --written-for 0.7 --confg a a.py", "person", "unchecked"),
        ("relay-compat run --written-for 0.7 --written-for 0.6 a.py", "person", "unchecked"),
        ("relay-compat run --written-for 0.1 a.py", "person", "unchecked"),
        ("export RELAY_COMPAT_RUN=1", "person", "unchecked"),
        ("relay-compat run $MORE --spool 'a b' --written-for=0.7 -m a --own", "ready", "ready"),
        (f"echo 'starting' && relay-compat run b.py; {COMMAND}", "ready", "ready"),
    ],
)
def test_options_are_read_as_run_reads_them(scan, line, needy, healthy):
    for code, verdict in ((OLD, needy), ("import nemo_relay", healthy)):
        project = scan(OPEN | WITH_US | {"run.sh": line, "a.py": code}, "--to", "0.11")["."]
        assert project["upgrade"]["verdict"] == verdict


def test_the_scan_knows_each_option_of_run():
    parser = argparse.ArgumentParser(add_help=False)
    run.configure(parser)
    is_switch = {flag: action.nargs == 0 for action in parser._actions for flag in action.option_strings}
    assert is_switch == dict.fromkeys(SWITCHES, True) | dict.fromkeys(WITH_A_VALUE, False)


@pytest.mark.parametrize("line", ["RELAY_COMPAT_RUN=", "unset RELAY_COMPAT_RUN A", "echo $RELAY_COMPAT_RUN a"])
def test_a_variable_that_is_empty_or_only_named_starts_nothing(scan, line):
    files = OPEN | WITH_US | {"run.sh": f"{line}\npython a.py", "plugins.toml": plugins(2)}
    assert scan(files, "--to", "0.11")["."]["upgrade"]["verdict"] == "migrate"


@pytest.mark.parametrize(
    "files",
    [
        {"Dockerfile": "FROM a\nRUN pip install -r requirements.txt\nRUN pip install --no-deps nemo-relay==0.11.2"},
        {"Dockerfile": "RUN poetry install && poetry run pip install --no-deps nemo-relay==0.11.2"}
        | {"poetry.lock": lock("0.7.3")},
        {"Dockerfile": "RUN pip install nemo-relay==0.7.3 && pip install -U --no-deps nemo-relay==0.11.2"},
        {"overrides.txt": "nemo-relay==0.11.2"},
    ],
)
def test_an_override_as_the_hint_gives_it_makes_the_project_ready(scan, files):
    old = {"requirements.txt": "nemo-relay>=0.7,<0.8", "a.py": OLD}
    project = scan(old | files | under("--written-for auto"), "--to", "0.11")["."]
    assert (project["detection"]["version"], project["codes"], project["upgrade"]["verdict"]) == ("0.11.2", [], "ready")


def test_a_forced_install_breaks_a_locked_dependency(scan):
    host = entry("host", more='[package.dependencies]\nnemo-relay = "^0.7"')
    files = {"poetry.lock": lock("0.7.3", more=host), "Dockerfile": "RUN pip install --no-deps nemo-relay==0.11.2"}
    assert scan(files)["."]["codes"] == ["dependency-excludes-relay"]


def test_an_install_after_the_forced_one_may_undo_it(scan):
    lines = "FROM a\nRUN pip install --no-deps nemo-relay==0.11.2\nRUN pip install nemo-relay==0.7.3"
    assert scan({"Dockerfile": lines})["."]["detection"]["status"] == "ambiguous"


def test_relay_compat_in_a_ci_job_is_not_installed_in_the_project(scan):
    files = {".env": "RELAY_COMPAT_RUN=--no-spool", "ci.yml": "run: pip install relay-compat && relay-compat scan ."}
    assert "idle-variable" in scan(OPEN | files)["."]["codes"]


def test_verify_gets_the_options_that_the_project_starts_with(scan):
    files = OPEN | {
        "uv.lock": lock("0.7.3"),
        "relay/plugins.toml": plugins(3),
        "a.py": "import nemo_relay\nuse(nemo_relay)",
    }
    upgrade = scan(files | under("--written-for 0.7 --config /app/relay/plugins.toml"), "--to", "0.11")["."]["upgrade"]
    options = "--relay 0.7.3 --relay 0.11.2 --written-for 0.7 --config relay/plugins.toml"
    assert upgrade["verify"] == f"relay-compat verify {options} -- PROGRAM"


def test_a_release_in_the_variable_is_not_the_pinned_one(scan):
    assert scan(OPEN | under("--relay 0.7"), "--to", "0.11")["."]["upgrade"]["verdict"] == "unchecked"


def test_the_config_variable_alone_converts_nothing(scan):
    files = OPEN | WITH_US | {"plugins.toml": plugins(2), "Dockerfile": "ENV RELAY_COMPAT_CONFIG=plugins.toml"}
    project = scan(files, "--to", "0.11")["."]
    assert ("idle-variable" in project["codes"], project["upgrade"]["verdict"]) == (True, "migrate")


def test_new_content_needs_a_person_and_the_command_accepts_it(scan, cli):
    project = scan(OPEN | {"uv.lock": lock("0.7.3")} | gen_ai(3), "--to", "0.11")["."]
    assert (project["upgrade"]["verdict"], blockers(project)) == ("person", ["new-content"])
    assert "to accept the new content: relay-compat migrate" in cli("scan", ".", "--to", "0.11").out
    assert cli(*shlex.split(project["upgrade"]["command"])[1:]).code == 0
    assert scan({}, "--to", "0.11")["."]["upgrade"]["verdict"] == "ready"


@pytest.mark.parametrize(
    ("release", "files", "codes"),
    [
        ("0.8.4", gen_ai(4), ["new-content"]),
        ("0.8.4", gen_ai(4) | under("--config plugins.toml"), ["new-content"]),
        ("0.8.4", gen_ai(4) | under("--written-for 0.8"), []),
        ("0.7.3", gen_ai(3) | under("--config plugins.toml"), []),
        ("0.9.4", gen_ai(4), []),
    ],
)
def test_a_document_that_needs_no_change_may_still_send_more(scan, release, files, codes):
    assert blockers(scan(OPEN | {"uv.lock": lock(release)} | files, "--to", "0.11")["."]) == codes


def test_a_migration_that_would_be_refused_is_not_advised(scan):
    shared = "relay:\n  version: 2\n  opentelemetry: &a {enabled: true, endpoint: 'https://a.invalid'}\nsidecar: *a\n"
    project = scan(OPEN | {"values.yaml": shared}, "--to", "0.11")["."]
    assert (project["upgrade"]["command"], blockers(project)) == (None, ["rewrite-failed"])
    assert "rewrite-failed" in project["codes"]


def test_a_migration_that_would_break_the_gateway_is_not_advised(scan):
    files = {"requirements.txt": "nemo-relay>=0.6\nnemo-relay-cli-bin==0.6.0", "plugins.toml": plugins(2)}
    assert scan(files, "--to", "0.11")["."]["upgrade"]["command"] is None


def test_a_move_down_to_where_a_failing_sanitizer_leaks_is_unchecked(scan):
    code = "from nemo_relay import guardrails\nguardrails.register_tool_sanitize_request('a', 1, lambda name, args: {})"
    files = OPEN | {"a.py": code}
    assert scan(files | {"uv.lock": lock("0.7.3")}, "--to", "0.6")["."]["upgrade"]["verdict"] == "unchecked"
    assert scan(files | {"uv.lock": lock("0.6.0")}, "--to", "0.7")["."]["upgrade"]["verdict"] == "ready"


HARMLESS_NAMES = ["日本語\u3000版", "a\u00a0b", "a\u200cb", "-it's $(a) `b` *", " a "]
NAMES = [*HARMLESS_NAMES, "a\nb\t\x1b[2J", "##[group]", "a\u202eb", os.fsdecode(b"caf\xe9")]


@pytest.mark.parametrize("form", ["text", "markdown", "github"])
def test_the_printed_command_names_the_real_file(scratch, cli, form):
    for name in NAMES:
        write(scratch, pinned("0.6.0", name) | {f"{name}/plugins.toml": plugins(2)})
    lines = cli("scan", ".", "--to", "0.11", "--format", form).out.split("\n")
    commands = [line.partition("relay-compat migrate ")[2] for line in lines if line.endswith("--write")]
    script = "".join(f'set -- {command}; test -f "$1" && echo found\n' for command in commands)
    done = subprocess.run(["bash"], input=script.encode(sys.getfilesystemencoding()), capture_output=True, check=False)
    assert done.stdout.split() == [b"found"] * len(NAMES)


@pytest.mark.parametrize("command", ["verify", "alternative"])
def test_a_program_is_to_run_in_its_own_folder_and_environment(scan, command):
    code = "import nemo_relay\nif __name__ == '__main__': use(nemo_relay)"
    files = OPEN | environment("0.7.3") | {".venv/bin/python": "", "src/a.py": code}
    projects = scan({f"{name}/{path}": text for name in NAMES for path, text in files.items()}, "--to", "0.11")
    script = 'relay-compat() { test -f src/a.py && echo "${@: -2}"; }\n'
    script += "".join(f"({project['upgrade'][command]})\n" for project in projects.values())
    done = subprocess.run(["bash"], input=os.fsencode(script), capture_output=True, check=False)
    assert done.stdout.splitlines() == [b".venv/bin/python src/a.py"] * len(NAMES)


@pytest.mark.parametrize("name", HARMLESS_NAMES)
def test_an_annotation_names_the_real_file(scratch, cli, name):
    write(scratch, pinned("0.7.3", name) | {f"{name}/plugins.toml": plugins(2)})
    assert f"::error file={name}/plugins.toml," in cli("scan", ".", "--format", "github").out
