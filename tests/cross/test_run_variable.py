"""RELAY_COMPAT_RUN and `run --relay`: the two ways to move a program without touching it or its environment."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.documents import atof, document, events, file_sink, save

RUN = ("-m", "relay_compat", "run")
PROGRAM = Path(__file__).parents[1] / "support/line_programs/which_relay.py"
EMIT = "import nemo_relay; nemo_relay.scope.event({!r}); nemo_relay.subscribers.flush()".format


@pytest.fixture
def newest(release):
    return release("0.11.2")


def seen(done):
    """What each process of the program has found."""
    return [json.loads(line) for line in done.out.splitlines()]


@pytest.mark.parametrize("value", [None, "", "  "])
def test_without_options_nothing_of_ours_acts(newest, value):
    source = "import sys, nemo_relay; print('relay_compat' in sys.modules, 'relay_compat._cli' in sys.modules)"
    done = newest.python("-c", source, env={} if value is None else {"RELAY_COMPAT_RUN": value})
    assert done.out == f"{bool(value)} False\n"


@pytest.mark.parametrize("value", ["--written-for 0.6", '"--written-for 0.6"', "\n--written-for=0.6\r\n"])
def test_the_variable_gives_every_interpreter_its_line(newest, value):
    done = newest.python(PROGRAM, "child", env={"RELAY_COMPAT_RUN": value})
    assert seen(done) == [{"release": "0.11.2", "has_api_of_0_6": True}] * 2


def test_the_variables_document_is_found_from_the_first_folder_and_emptied_once(newest):
    save("a b.toml", document(2, atof=atof(file_sink(mode="overwrite"))))
    Path("out").mkdir()
    Path("out/events.jsonl").write_text('{"name": "stale"}\n')
    source = f"{EMIT('parent')}\nimport subprocess, sys\n"
    source += f"subprocess.run([sys.executable, '-c', {EMIT('child')!r}], cwd='out', check=True)"
    newest.python("-c", source, env={"RELAY_COMPAT_RUN": "--config 'a b.toml'"})
    assert [event["name"] for event in events()] == ["parent", "child"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("--written-for 0.5", "knows 0.6 to"),
        ("--writen-for 0.6", "unrecognized arguments: --writen-for"),
        pytest.param("--config 'a.toml", "No closing quotation", marks=pytest.mark.long),
        pytest.param("--relay new", "write it like 0.7", marks=pytest.mark.long),
        pytest.param("--config missing.toml", "missing.toml", marks=pytest.mark.long),
    ],
)
def test_a_bad_value_stops_only_a_program_that_imports_relay(newest, value, cause):
    env = {"RELAY_COMPAT_RUN": value}
    assert newest.python("-c", "print('fine')", env=env) == (0, "fine\n", "")
    done = newest.python("-c", "try:\n    import nemo_relay\nexcept Exception:\n    pass", env=env, check=False)
    assert done.code != 0
    assert cause in done.err and "Traceback" not in done.err


def test_a_version_check_before_the_import_sees_the_programs_line(newest):
    source = "import importlib.metadata as m, sys; print(m.version('nemo-relay'), 'pydantic' in sys.modules)"
    assert newest.python("-c", source, env={"RELAY_COMPAT_RUN": "--written-for 0.7"}).out == "0.7.3 False\n"


def test_the_flags_of_run_count_for_more_than_the_variable(newest):
    done = newest.python(*RUN, "--written-for", "0.6", PROGRAM, "child", env={"RELAY_COMPAT_RUN": "--written-for 0.11"})
    assert [each["has_api_of_0_6"] for each in seen(done)] == [True, True]


@pytest.mark.parametrize(
    ("words", "variable"),
    [
        ([*RUN, "--relay", "0.7.3"], ""),
        ([*RUN, "--relay", "0.7.3", sys.executable], ""),
        ([], "--relay 0.7.3"),
    ],
    ids=["script", "command", "variable"],
)
def test_the_release_holds_in_children_and_against_the_programs_own_path(release, newest, words, variable):
    release("0.7.3")
    done = newest.python(*words, PROGRAM, "child", "--first", newest.folder, env={"RELAY_COMPAT_RUN": variable})
    assert [each["release"] for each in seen(done)] == ["0.7.3", "0.7.3"]


def test_another_sitecustomize_in_front_of_ours_changes_nothing(newest):
    """As `opentelemetry-instrument` does it."""
    Path("theirs").mkdir()
    Path("theirs/sitecustomize.py").touch()
    launcher = ["sh", "-c", 'PYTHONPATH=theirs:$PYTHONPATH exec "$@"', "sh", sys.executable, PROGRAM]
    assert seen(newest.python(*RUN, "--written-for", "0.6", *launcher))[0]["has_api_of_0_6"]


@pytest.mark.long
def test_the_release_reaches_an_interpreter_that_has_neither_relay_nor_us(release):
    release("0.7.3")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    done = release("0.11.2").python(*RUN, "--relay", "0.7.3", "bare/bin/python", PROGRAM)
    assert seen(done)[0]["release"] == "0.7.3"


def test_the_release_that_judges_a_component_is_not_under_the_variable(newest):
    whole = document(4, atof=atof())
    whole["components"].append({"kind": "pricing", "config": {"sources": "none"}})
    save("a.toml", whole)
    check = ("-m", "relay_compat", "check", "a.toml")
    alone, under = (newest.python(*check, env=env, check=False) for env in ({}, {"RELAY_COMPAT_RUN": "--typo"}))
    assert "error" in alone.out
    assert under.out == alone.out
