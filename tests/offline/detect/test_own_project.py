"""With no release flag, a file is judged by its own project."""

from pathlib import Path

import pytest
import tomli

from support.documents import atof, document, save, settings
from support.projects import pinned, pyproject, write

FILES = ["plugins.toml", "old/config/plugins.toml", "new/plugins.toml", "docs/plugins.toml"]
USER_FILE = "home/.config/nemo-relay/plugins.toml"


@pytest.fixture(autouse=True)
def monorepo(scratch, monkeypatch):
    monkeypatch.setattr("relay_compat._installed.in_interpreter", lambda name: [("0.7.1", "site")])
    write(scratch, pinned("0.7.3") | pinned("0.6.0", "old") | pinned("0.9.4", "new") | {".git/HEAD": ""})
    for name in FILES:
        save(name, document(2, atof=atof()))


def releases(cli, *files):
    return [each["release"] for each in cli("check", *files, "--format", "json").json["results"]]


def test_migrate_writes_each_file_for_its_own_release(cli):
    report = cli("migrate", *FILES, "--write", "--format", "json").json
    assert [settings(tomli.loads(Path(name).read_text()))["version"] for name in FILES] == [3, 2, 4, 3]
    assert (report["release"], {each["path"]: each["release"] for each in report["files"]}[FILES[1]]) == (None, "0.6.0")


def test_check_does_too(cli):
    assert releases(cli, *FILES) == ["0.7.3", "0.6.0", "0.9.4", "0.7.3"]


def test_the_interpreter_speaks_for_a_silent_project_and_settles_only_the_current_ones_range(scratch, cli):
    write(scratch, {"requirements.txt": "nemo-relay>=0.6", "docs/pyproject.toml": pyproject("sphinx")})
    assert releases(cli, "plugins.toml", "docs/plugins.toml") == ["0.7.1", "0.7.1"]
    write(scratch, {"new/requirements.txt": "nemo-relay>=0.9"})
    refused = cli("migrate", *FILES, "--write")
    assert (refused.code, "new/requirements.txt" in refused.err, "--to" in refused.err) == (1, True, True)


def test_a_project_whose_pin_is_unreadable_is_not_guessed_at(scratch, cli):
    write(scratch, {"docs/pyproject.toml": "["})
    assert "not valid TOML" in cli("check", "docs/plugins.toml").err


def test_a_user_file_goes_with_the_projects_and_cant_serve_two_releases(cli):
    save(USER_FILE, document(2, atof=atof()))
    assert cli("migrate", USER_FILE, FILES[2], "--format", "json").json["release"] == "0.9.4"
    assert "serves projects on Relay 0.6.0 and 0.9.4" in cli("migrate", USER_FILE, *FILES[1:3]).err
