"""Files that Relay merges are migrated together; others are not."""

from pathlib import Path

import pytest
import tomli

from support.documents import atif, atof, document, endpoint, file_sink, save, section, settings, traces

PROJECT, USER, SYSTEM = ".nemo-relay/plugins.toml", "~/.config/nemo-relay/plugins.toml", "etc/nemo-relay/plugins.toml"
TEAM, MINE = "https://team.example/v1/traces", "https://mine.example/v1/traces"
TEAM_V2 = document(2, opentelemetry=section(TEAM))
OPT_OUT = document(2, opentelemetry={"enabled": False})
HEADERS_ONLY = document(2, opentelemetry={"headers": {"authorization": "s3cret"}})


def read(path):
    return settings(tomli.loads(path.read_text()))


def said(outcome, severity):
    findings = (finding for entry in outcome.json["files"] for finding in entry["findings"])
    return [f"{finding['code']}: {finding['message']}" for finding in findings if finding["severity"] == severity]


@pytest.fixture
def migrate(cli):
    return lambda *words, to="0.7": cli("migrate", *words, "--to", to, "--write", "--format", "json")


def priced(whole, currency):
    return whole | {"components": [*whole["components"], {"kind": "pricing", "config": {"currency": currency}}]}


@pytest.mark.parametrize(
    ("project", "user", "to", "expected"),
    [
        (TEAM_V2, OPT_OUT, "0.7", f"full to {TEAM} would start to be exported"),
        (TEAM_V2, TEAM_V2 | {"components": [TEAM_V2["components"][0] | {"enabled": False}]}, "0.7", "would start"),
        (TEAM_V2, document(2, opentelemetry=section(MINE)), "0.7", f"full to {TEAM} would start"),
        (TEAM_V2, TEAM_V2, "0.7", "would be exported twice"),
        (TEAM_V2, HEADERS_ONLY, "0.7", "would get other values of headers"),
        (document(2, atof=atof()), document(2, atof=atof()), "0.7", "atof to out/events.jsonl would be exported twice"),
        (document(2, atif=atif(agent_name="a")), document(2, atif={"agent_name": "b"}), "0.7", "values of agent_name"),
        (document(3, atof=atof()), document(3, atif=atif()), "0.8", "doesn't read the project file"),
        (document(3, atof=atof()), document(3, atof=atof(file_sink("b"))), "0.6", "events.jsonl would no longer be"),
        (document(4, atof=atof()), document(4, atif=atif()), "0.7", "atof to out/events.jsonl would start"),
        (priced(TEAM_V2, "EUR"), priced(document(2), "USD"), "0.7", "the pricing component would come out"),
    ],
)
def test_a_different_merge_is_a_loss(migrate, project, user, to, expected):
    paths = save(PROJECT, project), save(USER, user)
    before = [path.read_bytes() for path in paths]
    outcome = migrate(*paths, to=to)
    assert outcome.code == 1
    assert any(error.startswith("layers-differ") and expected in error for error in said(outcome, "error"))
    assert [path.read_bytes() for path in paths] == before
    assert "s3cret" not in outcome.out + outcome.err


def test_layers_that_merge_the_same_are_written_together(migrate):
    paths = save(PROJECT, TEAM_V2), save(USER, document(2, atof=atof())), save(SYSTEM, document(1, atif=atif()))
    assert migrate(*paths).code == 0
    assert [read(path)["version"] for path in paths] == [3, 3, 3]
    assert [entry["changed"] for entry in migrate(*paths).json["files"]] == [False] * 3


def test_a_system_file_gains_the_upper_hand(migrate):
    outcome = migrate(save(SYSTEM, OPT_OUT), save(USER, TEAM_V2), to="0.9")
    assert f"layers-differ: full to {TEAM} would no longer be exported" in said(outcome, "error")[0]


def test_a_half_migrated_stack_is_compared_with_how_it_last_ran(migrate):
    project = save(PROJECT, document(3, opentelemetry=traces(endpoint(TEAM))))
    outcome = migrate(project, save(USER, document(2, opentelemetry=section(MINE))))
    assert f"full to {TEAM} would start" in said(outcome, "error")[0]


@pytest.mark.parametrize("to", ["0.6", "0.7"])
def test_a_layer_may_hold_only_a_switch(migrate, to):
    project = save(PROJECT, document(2, opentelemetry={"endpoint": TEAM}))
    outcome = migrate(project, save(USER, document(None, opentelemetry={"enabled": True})), to=to)
    assert (outcome.code, [entry["changed"] for entry in outcome.json["files"]]) == (0, [to != "0.6", False])


def test_an_allowed_loss_leaves_one_of_two_copies(migrate):
    project, user = save(PROJECT, TEAM_V2), save(USER, TEAM_V2)
    assert migrate(project, user, "--allow-loss").code == 0
    assert read(project)["opentelemetry"] == {"endpoints": []}
    assert [each["endpoint"] for each in read(user)["opentelemetry"]["endpoints"]] == [TEAM]


@pytest.mark.parametrize("user", [OPT_OUT, HEADERS_ONLY])
def test_an_allowed_loss_never_sends_more_or_without_its_header(migrate, user):
    paths = save(PROJECT, TEAM_V2), save(USER, user)
    outcome = migrate(*paths, "--allow-loss")
    assert outcome.code == 0
    assert any("left out" in warning for warning in said(outcome, "warning"))
    assert [read(path)["opentelemetry"].get("endpoints", []) for path in paths] == [[], []]


def test_a_folder_brings_in_the_user_file(migrate):
    project = save(f"app/{PROJECT}", TEAM_V2)
    save(USER, OPT_OUT)
    assert migrate("app").code == 1
    assert read(project)["version"] == 2


def test_a_user_file_is_written_only_when_named(migrate):
    project, user = save(PROJECT, TEAM_V2), save(USER, document(2, atof=atof()))
    outcome = migrate(".")
    assert (outcome.code, read(project)["version"], read(user)["version"]) == (0, 3, 2)
    assert "layer-not-migrated: this user file needs migrating too" in said(outcome, "warning")[0]
    assert (migrate(".", user).code, read(user)["version"]) == (0, 3)


def test_an_unnamed_file_that_would_stop_relay_is_a_loss(migrate):
    project, user = save(PROJECT, document(2, atof=atof())), save(USER, TEAM_V2)
    assert said(migrate("."), "error")[0].startswith("layer-not-migrated")
    assert read(project)["version"] == 2
    assert (migrate(".", "--allow-loss").code, read(project)["version"], read(user)["version"]) == (0, 3, 2)


def test_an_unreadable_layer_stops_the_folder(migrate, file):
    project = save(PROJECT, TEAM_V2)
    file("[broken", USER)
    assert (migrate(".").code, read(project)["version"]) == (2, 2)


def test_a_folder_loses_its_project_file_from_0_8(migrate):
    project = save(PROJECT, TEAM_V2)
    assert "doesn't read the project file" in said(migrate(".", to="0.8"), "error")[0]
    assert (migrate(".", "--allow-loss", to="0.8").code, read(project)["version"]) == (0, 4)
    again = migrate(".", to="0.8")
    assert again.code == 0
    assert said(again, "warning")[0].startswith("project-file-ignored")


def test_a_named_project_file_is_migrated_whatever_the_machine_has(migrate):
    project = save(PROJECT, TEAM_V2)
    save(USER, OPT_OUT)
    outcome = migrate(project)
    assert (outcome.code, read(project)["opentelemetry"]["enabled"]) == (0, True)
    assert said(outcome, "info")[-1].startswith("layers-not-compared")


def test_unrelated_files_are_not_layers(migrate):
    names = (f"a/{PROJECT}", f"a/b/{PROJECT}", "deploy/plugins.toml", "docs/nemo-relay/plugins.toml")
    outcome = migrate(*(save(name, TEAM_V2) for name in names))
    assert (outcome.code, said(outcome, "warning")) == (0, [])


def test_the_user_file_may_be_where_xdg_says(migrate, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(Path("xdg").absolute()))
    assert migrate(save(PROJECT, TEAM_V2), save("xdg/nemo-relay/plugins.toml", OPT_OUT)).code == 1


def test_a_folder_without_a_project_file_is_named(cli):
    outcome = cli("migrate", ".", "--to", "0.7")
    assert outcome.code == 2
    assert "no .nemo-relay/plugins.toml" in outcome.err


def test_allowing_losses_does_not_excuse_another_redaction(migrate):
    def redacting(detector):
        config = {"version": 1, "builtin": {"action": "remove", "detector": detector}}
        return document(2) | {"components": [*document(2)["components"], {"kind": "pii_redaction", "config": config}]}

    outcome = migrate(save(PROJECT, redacting("email")), save(USER, redacting("phone")), "--allow-loss")
    assert any(error.startswith("layers-differ: the pii_redaction") for error in said(outcome, "error"))
