"""With the release at hand, every command agrees with the start, whatever components and layers there are."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relay_compat import validate
from support.components import alone, component, component_lists, pricing, with_outputs
from support.documents import save

COUNTS = pytest.mark.parametrize("count", [24, pytest.param(400, marks=pytest.mark.long)])
START = """
def starts(source):
    try:
        relay_compat.activate(source).close()
    except relay_compat.ConfigError:
        return False
    return True
async def starts_alone(path):
    import tomllib
    with open(path, "rb") as file:
        whole = tomllib.load(file)
    try:
        async with (getattr(nemo_relay.plugin, "activate", None) or nemo_relay.plugin.plugin)(whole):
            return True
    except (OSError, RuntimeError, ValueError):
        return False
"""


def examples(strategy, count):
    drawn = []

    @settings(max_examples=count)
    @given(strategy)
    def collect(value):
        drawn.append(value)

    collect()
    return drawn


def passes(outcome):
    return outcome.code == 0


@COUNTS
def test_check_validate_scan_and_activate_agree_and_what_is_migrated_starts(relay, cli, count):
    drawn = examples(st.tuples(component_lists, st.integers(2, 4)), count)
    paths, migrated = [], []
    for index, (components, version) in enumerate(drawn):
        whole = with_outputs(*components, version=version)
        paths.append(str(save(f"projects/{index:03}/plugins.toml", whole)))
        Path(paths[-1]).with_name("requirements.txt").write_text(f"nemo-relay=={relay.version}\nrelay-compat\n")
        Path(paths[-1]).with_name("app.py").write_text("import relay_compat\nrelay_compat.activate('plugins.toml')\n")
        outcome = cli("migrate", copy := save(f"copies/{index}.toml", whole), "--to", relay.version, "--write")
        if passes(outcome) and "only in a gateway" not in outcome.out + outcome.err:
            migrated.append(copy)
    script = START + (
        "answer([starts(path) for path in given['paths']])\n"
        "answer([relay_compat.validate(path).ok for path in given['paths']])\n"
        "answer([asyncio.run(starts_alone(path)) for path in given['migrated']])\n"
        "time.sleep(0.05)  # Relay's threads may crash an interpreter that ends at once\n"
    )
    started, validated, started_alone = relay.run(script, paths=paths, migrated=migrated).answers
    checked = [
        each["ok"] for each in cli("check", *paths, "--relay", relay.version, "--format", "json").json["results"]
    ]
    projects = cli("scan", "projects", "--format", "json").json["projects"]
    scanned = [all(each["severity"] != "error" for each in project["findings"]) for project in projects]
    from_afar = [validate(path, relay.version).ok for path in paths]
    assert 2 < sum(started) < count - 2
    for verdicts in (checked, validated, from_afar, scanned):
        assert [each for each, ours, real in zip(drawn, verdicts, started, strict=True) if ours != real] == []
    assert len(migrated) > 1
    assert all(started_alone)


@COUNTS
def test_check_and_activate_agree_on_layers(relay, cli, monkeypatch, count):
    drawn = examples(st.tuples(component_lists, component_lists | st.just([]), component_lists | st.just([])), count)
    folders, checked = [], []
    for index, (project, user, source) in enumerate(drawn):
        folders.append(folder := Path(str(index)).absolute())
        save(folder / ".nemo-relay/plugins.toml", alone(*project))
        save(folder / "config/nemo-relay/plugins.toml", alone(*user))
        save(folder / "source.toml", with_outputs(*source))
    for folder in folders:
        monkeypatch.chdir(folder)
        monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        checked.append(passes(cli("check", "source.toml", "--effective", "--relay", relay.version)))
    script = START + (
        "for folder in given['folders']:\n"
        "    os.chdir(folder)\n"
        "    os.environ['XDG_CONFIG_HOME'] = folder + '/config'\n"
        "    answer(starts('source.toml'))\n"
    )
    started = relay.run(script, folders=folders).answers
    assert 1 < sum(started) < count - 1
    assert [each for each, ours, real in zip(drawn, checked, started, strict=True) if ours != real] == []


@pytest.mark.long
def test_verify_agrees_with_the_start(relay, cli):
    drawn = examples(component_lists, 30)
    paths = [save(f"{index}.toml", with_outputs(*components)) for index, components in enumerate(drawn)]
    started = relay.run(START + "answer([starts(path) for path in given['paths']])", paths=paths).answer
    verified = [passes(cli("verify", path, "--relay", relay.version)) for path in paths]
    assert [each for each, ours, real in zip(drawn, verified, started, strict=True) if ours != real] == []


def test_a_kind_that_the_application_registers_is_known_once_it_has(relay, cli):
    script = """
    class Audit:
        def validate(self, config): return []
        def register(self, config, context): pass
    def verdicts(path):
        try:
            relay_compat.activate(path).close()
            return [codes(relay_compat.validate(path)), "starts"]
        except relay_compat.ConfigError as problem:
            return [codes(relay_compat.validate(path)), str(problem)]
    answer(verdicts("own.toml"))
    nemo_relay.plugin.register("acme_audit", Audit())
    answer(verdicts("own.toml"))
    answer(verdicts("typo.toml"))
    """
    save("own.toml", with_outputs(component("acme_audit")))
    save("typo.toml", with_outputs(component("pricng")))
    before, after, typo = relay.run(script).answers
    assert (before[0], after, typo[0]) == (["unknown-component"], [[], "starts"], ["unknown-component"])
    assert "plugin.register" in before[1]
    assert "did you mean 'pricing'?" in typo[1]
    outcome = cli("check", "own.toml", "--relay", relay.version)
    assert (outcome.code, "[component-unchecked]: acme_audit" in outcome.out) == (0, True)


def test_relays_verdict_on_repeats_on_unused_kinds_and_on_a_misplaced_secret(relay):
    strict = with_outputs(component("switchyard", enabled=False)) | {"policy": {"unknown_component": "error"}}
    secret = with_outputs(component("nemo_guardrails", {"remote": {"headers": "key CANARY"}}))
    documents = [with_outputs(pricing(), pricing()), strict, secret]
    reports = [validate(whole, relay.version) for whole in documents]
    assert [report.ok for report in reports] == [False] * 3
    assert "CANARY" not in str(reports)


def test_a_pricing_file_is_read_from_the_working_directory_each_time(relay, cli):
    save("plugins.toml", with_outputs(component("pricing", {"sources": [{"type": "file", "path": "prices.json"}]})))
    said = []
    for catalog in (None, {"version": 1, "entries": []}, {"version": 1, "entries": 1}):
        if catalog:
            Path("prices.json").write_text(json.dumps(catalog))
        commands = (("check", "--relay"), ("migrate", "--to"))
        outcomes = [cli(name, "plugins.toml", flag, relay.version, "--format", "json") for name, flag in commands]
        said.append([[code in each.out for code in ('"error"', "component-unchecked")] for each in outcomes])
    assert said == [[[True, False], [False, True]], [[False, False]] * 2, [[True, False]] * 2]
