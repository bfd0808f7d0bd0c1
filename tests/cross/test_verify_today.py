"""`verify` compares tomorrow with today, and agrees with `run`."""

import sys
from pathlib import Path

import pytest

from relay_compat._cli import _parser
from support.documents import atof, document, save

PROGRAMS = Path(__file__).parents[1] / "support" / "verified_programs"
LINE_PROGRAMS = PROGRAMS.with_name("line_programs")
long = pytest.mark.long


@pytest.fixture
def verify(cli, release):
    def run(versions, options, *words):
        releases = (f"--relay={release(each).version}" for each in versions.split())
        return cli("verify", *releases, *options.split(), "--format=json", "--", *words)

    return run


def codes(outcome, severity="error"):
    return [finding["code"] for finding in outcome.json["findings"] if finding["severity"] == severity]


@pytest.mark.parametrize(
    ("versions", "line", "baselines"),
    [
        ("0.7.3 0.11.2", "0.7", [True, False]),
        ("0.7.3", "auto", [True, False]),
        pytest.param("0.6.0 0.11.2", "0.7", [False, False], marks=long),
        pytest.param("0.11.2 0.7.3", "auto", [False, False], marks=long),
    ],
)
def test_a_first_release_of_the_programs_line_runs_without_us(verify, versions, line, baselines):
    outcome = verify(versions, f"--written-for={line}", PROGRAMS / "tells_if_adapted.py")
    assert (outcome.code, [run["baseline"] for run in outcome.json["runs"]]) == (0, baselines)
    assert ("attributes-new" in codes(outcome, "info")) == baselines[0]


@pytest.mark.parametrize(
    ("options", "module", "leaks"),
    [
        ("", "sys", [True]),
        pytest.param("", "relay_compat", [False], marks=long),
        pytest.param("", "relay_compat.guardrails", [False], marks=long),
        pytest.param("--written-for=0.6", "sys", [True, False], marks=long),
        pytest.param("--written-for=auto", "sys", [True, False], marks=long),
    ],
)
def test_relay_is_mended_only_under_options_or_for_a_program_that_imports_us(verify, options, module, leaks):
    runs = verify("0.6.0", options, PROGRAMS / "broken_sanitizer.py", module).json["runs"]
    assert [(run["exit_code"], run["destinations"][0]["content"]) for run in runs] == [(0, each) for each in leaks]


@long
@pytest.mark.parametrize("versions", ["0.6.0 0.7.3", "0.7.3 0.6.0"])
@pytest.mark.parametrize(("cancelled", "code"), [("always", 0), ("from 0.7", 1)])
def test_a_cancellation_is_known_only_if_both_runs_had_it(verify, versions, cancelled, code):
    outcome = verify(versions, "", PROGRAMS / "cancels.py", cancelled)
    assert (outcome.code, "known-difference" in codes(outcome, "info")) == (code, not code)


def test_a_rollback_that_loses_tokens_fails(verify):
    lost = verify("0.10.4 0.7.3", "--written-for=0.10 --spans-as=installed", PROGRAMS / "costed_reply.py")
    assert (lost.code, codes(lost)) == (1, ["usage-missing", "content-missing", "attributes-missing"])
    assert "gen_ai.usage.input_tokens" in lost.out
    assert "PAYLOAD" not in lost.out + lost.err


@long
@pytest.mark.parametrize(
    "options", ["", "--spans-as=installed --ignore=usage-missing,content-missing,attributes-missing"]
)
def test_the_default_spans_or_ignore_make_that_rollback_pass(verify, options):
    outcome = verify("0.10.4 0.7.3", f"--written-for=0.10 {options}", PROGRAMS / "costed_reply.py")
    assert (outcome.code, codes(outcome)) == (0, [])


def test_a_program_with_only_a_plugin_is_judged_by_its_events_and_our_warnings_are_shown(verify):
    outcome = verify("0.10.4", "--written-for=0.11", PROGRAMS / "own_plugin.py", "fail")
    assert (outcome.code, codes(outcome, "warning")) == (0, ["logged-warning", "exports-nothing"])
    assert "unknown-config-version" in outcome.out
    assert outcome.json["runs"][0]["destinations"][0]["received"] == 2


def test_children_are_reached_and_the_programs_own_environments_stay_as_they_are(verify):
    outcome = verify("0.7.3", "", PROGRAMS / "own_children.py")
    (events,) = outcome.json["runs"][0]["destinations"]
    assert (outcome.code, [each["path"] for each in events["tree"]]) == (
        0,
        [["popen"], ["spawn"], ["system"], ["exec"]],
    )


@long
def test_run_inside_verify_is_still_redirected_and_no_spool_is_touched(verify, receiver, monkeypatch):
    real = receiver()
    monkeypatch.setenv("XDG_STATE_HOME", str(state := Path("state").absolute()))
    run = [sys.executable, "-m", "relay_compat", "run", "--written-for=0.7"]
    outcome = verify("0.11.2", "", *run, LINE_PROGRAMS / "for_0_7.py", f"{real.url}/v1/traces")
    received = {each["kind"]: each["received"] for each in outcome.json["runs"][0]["destinations"]}
    assert (outcome.code, received["openinference"]) == (0, 6)
    assert (real.requests, state.exists(), list(Path.home().rglob("*spool*"))) == ([], False, [])


def test_verify_takes_every_option_of_run():
    def flags(command):
        (commands,) = _parser([command])._subparsers._group_actions
        return set(commands.choices[command]._option_string_actions)

    assert flags("run") - flags("verify") == {"-m"}  # which comes after the dashes


@pytest.mark.parametrize(
    ("program", "version", "options", "works"),
    [
        (LINE_PROGRAMS / "for_0_11.py", "0.11.2", "--config=a.toml", True),
        *(
            pytest.param(path, version, f"--written-for={path.stem[4:].replace('_', '.')}", True, marks=long)
            for path in sorted(LINE_PROGRAMS.glob("for_0_*.py"))
            for version in ("0.6.0", "0.11.2")
        ),
        pytest.param(LINE_PROGRAMS / "for_0_6.py", "0.11.2", "--config=a.toml", False, marks=long),
        pytest.param(LINE_PROGRAMS / "for_0_11.py", "0.7.3", "--written-for=0.6", False, marks=long),
        pytest.param(PROGRAMS / "own_plugin.py", "0.11.2", "--written-for=0.11", True, marks=long),
        pytest.param(PROGRAMS / "own_plugin.py", "0.7.3", "--no-reliable", False, marks=long),
    ],
    ids=lambda value: getattr(value, "stem", None),
)
def test_verify_passes_just_where_run_works(verify, release, receiver, program, version, options, works):
    save("a.toml", document(4, atof=atof()))
    words = [program, f"{receiver().url}/v1/traces"]
    ran = release(version).python("-m", "relay_compat", "run", options, *words, check=False)
    outcome = verify(version, options, *words)
    assert (ran.code == 0, outcome.code == 0) == (works, works), outcome.json["findings"]
