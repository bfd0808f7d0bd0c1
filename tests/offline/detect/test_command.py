import sys

import pytest

from support.projects import environment, lock, pyproject, write


@pytest.fixture
def no_relay(monkeypatch):
    monkeypatch.setattr("relay_compat._detect.environments.in_this_interpreter", list)


def test_text_shows_the_verdict_and_the_evidence(scratch, cli):
    write(scratch, {"pyproject.toml": pyproject("nemo-relay>=0.6"), "uv.lock": lock("0.9.4")})
    assert cli("detect", ".") == (
        0,
        "Relay    0.9.4 (exact)\nAdapter  adapters_v09\n\nEvidence\n"
        "  manifest  pyproject.toml:4  nemo-relay  >=0.6\n  lock      uv.lock           nemo-relay  0.9.4\n",
        "",
    )


def test_json_has_the_contract_keys_and_doubt_exits_1(scratch, cli):
    write(scratch, {"pyproject.toml": pyproject("nemo-relay>=0.7"), "uv.lock": lock("0.6.0")})
    outcome = cli("detect", ".", "--format", "json")
    expected = {"schema": 1, "status": "conflict", "version": None, "line": None, "adapter": None}
    assert (outcome.code, {key: outcome.json[key] for key in expected}) == (1, expected)
    assert [item["path"] for item in outcome.json["evidence"]] == ["pyproject.toml", "uv.lock"]
    assert "pyproject.toml:4 has >=0.7, but uv.lock has 0.6.0\n  hint: lock again" in outcome.err


def test_this_interpreter_comes_before_the_current_project(scratch, cli, monkeypatch):
    site = "elsewhere/lib/python3.11/site-packages"
    write(
        scratch, environment("0.8.4", "elsewhere") | {f"{site}/nemo_relay/__init__.py": "1/0", "uv.lock": lock("0.6.0")}
    )
    monkeypatch.delitem(sys.modules, "nemo_relay", raising=False)
    monkeypatch.syspath_prepend(site)
    assert cli("detect", "--format", "json").json["version"] == "0.8.4"


def test_the_current_project_is_found_from_a_subfolder_but_not_past_a_repository(scratch, cli, monkeypatch, no_relay):
    write(scratch, {"uv.lock": lock("0.6.0"), "docs/requirements.txt": "sphinx", "other/.git/HEAD": ""})
    monkeypatch.chdir("docs")
    assert cli("detect", "--format", "json").json["version"] == "0.6.0"
    monkeypatch.chdir("../other")
    assert cli("detect", "--format", "json").json["status"] == "absent"


@pytest.mark.parametrize("project", ["uv.lock", ".venv"])
def test_one_source_can_be_named(scratch, cli, project):
    write(scratch, environment("0.7.3") | {"uv.lock": lock("0.7.3"), "requirements.txt": "nemo-relay==0.6.0"})
    assert cli("detect", project, "--format", "json").json["version"] == "0.7.3"


@pytest.mark.parametrize(
    ("project", "cause"), [("gone", "no such file"), ("a.md", "is not a lockfile"), ("uv.lock", "TOML")]
)
def test_an_unreadable_argument_exits_2(scratch, cli, project, cause):
    write(scratch, {"a.md": "", "uv.lock": "="})
    outcome = cli("detect", project)
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err
