import re
import sys

import pytest

from support.projects import lock, pinned, plugins, write

FLEET = (
    pinned("0.10.4", "api")
    | {"billing/uv.lock": lock("0.6.0"), "billing/plugins.toml": plugins(2)}
    | {"search/requirements.txt": "nemo-relay>=0.6\nnemo-relay-cli-bin==0.9.4"}
)
HOSTILE = "::error::a\x1b[2J\n::stop-commands::b|<img src=x>[c](d),%0A##[group]`\u202e"


@pytest.fixture
def hostile(scratch):
    document = plugins(3, '"' + "".join(f"\\u{ord(char):04x}" for char in HOSTILE) + '" = 1')
    write(
        scratch,
        pinned("0.7.3", HOSTILE) | {f"{HOSTILE}/plugins.toml": document, f"{HOSTILE}/b/plugins.toml": plugins(2)},
    )


def test_text_ends_with_an_aligned_table_and_counts(scratch, cli):
    write(scratch, FLEET)
    outcome = cli("scan", ".", "--to", "0.10")
    assert (outcome.code, outcome.err) == (1, "")
    assert "  run: relay-compat migrate billing/plugins.toml --to 0.10.4 --write\n" in outcome.out
    assert outcome.out.endswith(
        "Project  Relay   Status     Gateway  Errors  Warnings  To 0.10.4\n"
        "api      0.10.4  exact               0       0         ready\n"
        "billing  0.6.0   exact               1       0         fixed by migrate\n"
        "search   ?       ambiguous  0.9.4    0       1         ready\n\n"
        "3 projects: 1 on 0.6, 1 on 0.10, 1 undetermined.\n1 error, 1 warning.\n"
        "To 0.10.4: ready: 2, fixed by migrate: 1, needs a person: 0.\n"
    )


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("", 0),
        ("--fail-on warning", 1),
        ("--fail-on warning --ignore a,relay-ambiguous --ignore b", 0),
        ("--to 0.10 --fail-on never", 0),
        ("--to 1.0", 2),
        ("gone", 2),
        ("api/requirements.txt", 2),
    ],
)
def test_exit_code(scratch, cli, options, code):
    write(scratch, FLEET)
    assert cli("scan", ".", *options.split()).code == code


def test_an_empty_fleet_says_so(cli):
    assert cli("scan", ".") == (0, "No project uses Relay.\n", "")


def test_colour_is_for_a_terminal_without_no_color(scratch, cli, monkeypatch):
    write(scratch, FLEET)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b[33mwarning [relay-ambiguous]\x1b[0m" in cli("scan", ".").out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in cli("scan", ".").out


def test_a_long_run_shows_progress_on_stderr(scratch, cli, monkeypatch):
    write(scratch, FLEET)
    monkeypatch.setattr("relay_compat._cli.scan._SECONDS_BETWEEN_PROGRESS", 0)
    outcome = cli("scan", ".", "--format", "json")
    assert (len(outcome.json["projects"]), outcome.err.splitlines()[-1]) == (3, "checked 3 projects...")


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_scanned_text_commands_neither_terminal_nor_runner(hostile, cli, form):
    lines = cli("scan", ".", "--to", "0.8", "--format", form).out.split("\n")
    assert all(line.isprintable() and not line.lstrip().startswith("::") and "##[" not in line for line in lines)
    assert sum("stop-commands" in line for line in lines) >= 4


def test_scanned_text_is_no_markdown(hostile, cli):
    markup = re.sub(r"\\.", "", cli("scan", ".", "--format", "markdown").out)
    assert {line.count("|") for line in markup.splitlines() if "|" in line} == {6}
    assert not set("<[") & set(markup)


def test_github_gets_one_annotation_for_each_finding(hostile, cli):
    findings = cli("scan", ".", "--format", "json").json["projects"][0]["findings"]
    *annotations, _, _ = cli("scan", ".", "--format", "github").out.splitlines()
    titles = [re.match(r"::\w+ file=[^:,]+(?:,line=\d+)?,title=([a-z-]+)::", line)[1] for line in annotations]
    assert titles == [finding["code"] for finding in findings]
    assert "%0A" not in "".join(annotations)
