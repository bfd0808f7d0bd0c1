"""What is said of a redaction policy, and of any other component, with no release to ask."""

from pathlib import Path

import pytest
import regex

from relay_compat import ConfigError, convert, validate
from relay_compat._redaction.actions import DETECTORS, action_of
from relay_compat._redaction.policy import read_policy
from support.components import alone, component, policy, pricing, with_outputs
from support.documents import save

EMAIL = {"action": "redact", "detector": "email"}
GLOBS = EMAIL | {"target_path_globs": ["/rows/*/id"]}
PRESET = {"preset": "trajectory_context"}
PROFILE = "pii_redaction.profiles[0]"
USER, PROJECT = "~/.config/nemo-relay/plugins.toml", ".nemo-relay/plugins.toml"


def found(findings, severity):
    return [(each.code, each.field) for each in findings if each.severity == severity]


def errors(outcome):
    return [each["code"] for each in outcome.json["findings"] if each["severity"] == "error"]


@pytest.mark.parametrize(
    ("part", "last", "first", "field"),
    [
        (policy(EMAIL), "0.6", "0.7.0", "pii_redaction.codec"),
        (policy(EMAIL, codec="openai_chat"), "0.6", "0.7.0", f"{PROFILE}.builtin"),
        (policy(EMAIL, codec="oci_genai"), "0.7", "0.8.0", "pii_redaction.codec"),
        (policy(GLOBS), "0.8.0", "0.8.1", f"{PROFILE}.builtin.target_path_globs"),
        (component("pii_redaction", {"builtin": GLOBS}), "0.7", "0.8.1", "pii_redaction.builtin.target_path_globs"),
        (policy(EMAIL | {"replacement": "$0"}), "0.8.3", "0.8.4", f"{PROFILE}.builtin.replacement"),
        (policy({"action": "mask", "detector": "url"}), "0.8", "0.9.0", f"{PROFILE}.builtin.detector"),
        (policy(PRESET), "0.8", "0.9.0", f"{PROFILE}.builtin.preset"),
    ],
)
def test_what_relay_alone_would_weaken_is_refused_in_a_file_and_run_by_activate(part, last, first, field, cli):
    whole = with_outputs(part)
    with pytest.raises(ConfigError, match="activate can run") as refusal:
        convert(whole, last, allow_loss=True)
    assert ("redaction-weaker", field) in found(refusal.value.findings, "error")
    before = save("plugins.toml", whole).read_text()
    outcome = cli("migrate", "plugins.toml", "--to", last, "--write", "--allow-loss")
    assert (outcome.code, Path("plugins.toml").read_text()) == (1, before)
    assert field in outcome.out + outcome.err
    report = validate(whole, last)
    assert (report.ok, ("redaction-supplied", field) in found(report.findings, "warning")) == (True, True)
    assert convert(whole, first).document["components"][1] == part
    assert "redaction-supplied" not in [finding.code for finding in validate(whole, first).findings]


@pytest.mark.parametrize(
    "part",
    [
        policy(GLOBS) | {"enabled": False},
        component("pii_redaction", {"input": False, "output": False, "builtin": EMAIL}),
    ],
)
def test_a_policy_that_loses_nothing_is_converted(part):
    assert ("component-unchecked", "pii_redaction") in found(convert(with_outputs(part), "0.6").findings, "info")


def test_a_gap_that_the_documents_own_line_had_is_a_warning_but_an_ignored_field_never_is():
    conversion = convert(with_outputs(policy(PRESET, codec="openai_chat"), version=2), "0.7")
    assert ("redaction-weaker", f"{PROFILE}.builtin.preset") in found(conversion.findings, "warning")
    with pytest.raises(ConfigError, match="target_path_globs"):
        convert(with_outputs(policy(GLOBS), version=3), "0.7")


@pytest.mark.parametrize(
    ("builtin", "key"),
    [
        (EMAIL | {"target_paths": ["/a", "card"]}, "target_paths[1]"),
        (EMAIL | {"target_path_globs": ["/~2"]}, "target_path_globs[0]"),
        (EMAIL | {"target_paths": "/a"}, "target_paths"),
        ({"action": "redact", "pattern": r"\<word\>"}, "pattern"),
        ({"action": "redact", "pattern": r"(?U)a+"}, "pattern"),
        ({"action": "redact", "pattern": "("}, "pattern"),
        ({"action": "redact"}, "pattern"),
        ({"action": "redact", "detector": "mail"}, "detector"),
        ({"action": "redcat", "detector": "email"}, "action"),
    ],
)
def test_a_policy_that_we_could_not_run_is_refused_by_field_whatever_relay_is_told_to_ignore(builtin, key):
    whole = with_outputs(policy(builtin, policy={"unsupported_value": "ignore"}))
    assert found(validate(whole, "0.6").findings, "error") == [("invalid-value", f"{PROFILE}.builtin.{key}")]


def test_an_unknown_codec_is_refused_even_where_no_llm_call_is_redacted():
    whole = with_outputs(component("pii_redaction", {"input": False, "output": False, "codec": "x", "builtin": EMAIL}))
    assert found(validate(whole, "0.11").findings, "error") == [("invalid-value", "pii_redaction.codec")]


def test_each_detector_matches_its_sample():
    assert [name for name, each in DETECTORS.items() if not regex.fullmatch(each.pattern, each.sample)] == []


def test_a_long_word_doesnt_stall_the_email_detector():
    [profile] = read_policy({"builtin": EMAIL}).profiles
    assert action_of(profile)("f" * 10**6 + " a@b.cc1x@d.ee").endswith("f [REDACTED][REDACTED]")


def test_an_ignored_project_file_with_a_policy_is_an_error_for_relay_alone(cli):
    save(PROJECT, with_outputs(policy(EMAIL)))
    assert errors(cli("check", PROJECT, "--relay", "0.11", "--raw", "--format", "json")) == ["project-file-ignored"]
    assert cli("migrate", PROJECT, "--to", "0.11", "--allow-loss", "--write").code == 1
    assert cli("check", PROJECT, "--relay", "0.11").code == 0


def test_an_ignored_project_file_may_not_replace_the_users_policy(cli):
    save(USER, with_outputs(component("pii_redaction", {"builtin": EMAIL})))
    save(PROJECT, alone(component("pii_redaction", {"builtin": {"target_paths": ["/nothing"]}})))
    assert errors(cli("check", "--effective", "--relay", "0.11", "--format", "json")) == ["redaction-weaker"]


@pytest.mark.parametrize(("text", "code"), [("kind = 'pii_redaction", 2), ("kind = 'observability", 0)])
def test_a_broken_project_file_stops_the_start_if_it_may_hold_a_policy(text, code, cli):
    save(USER, with_outputs())
    save(PROJECT, {}).write_text(text)
    assert cli("check", "--effective", "--relay", "0.11").code == code


def test_a_policy_that_is_off_may_not_narrow_one_that_relay_06_runs(cli):
    save(PROJECT, alone(component("pii_redaction", {"builtin": {"target_paths": ["/a"]}}, enabled=False)))
    save("a.toml", with_outputs(component("pii_redaction", {"input": False, "output": False, "builtin": EMAIL})))
    said = [
        errors(cli("check", "a.toml", "--effective", "--relay", line, "--format", "json")) for line in ("0.6", "0.7")
    ]
    assert said == [["discovered-file-conflict"], []]


def test_migrating_layers_never_drops_a_policy(cli):
    tools_only = {"input": False, "output": False, "builtin": EMAIL}
    save(PROJECT, with_outputs(component("pii_redaction", tools_only), version=3))
    user = save(USER, with_outputs(component("pii_redaction", tools_only | {"mark": False}, enabled=False), version=3))
    outcome = cli("migrate", ".", user, "--to", "0.6", "--allow-loss", "--write")
    assert (outcome.code, "pii_redaction" in outcome.out + outcome.err) == (1, True)


def test_each_component_that_went_unchecked_is_named_and_nothing_is_installed(cli, scratch):
    save("plugins.toml", with_outputs(pricing(), component("adaptive"), component("acme_pricing")))
    outcome = cli("check", "plugins.toml", "--relay", "0.11", "--format", "json")
    findings = outcome.json["findings"]
    assert [(each["code"], each["field"]) for each in findings] == [
        ("component-unchecked", kind) for kind in ("pricing", "adaptive", "acme_pricing")
    ]
    assert "relay-compat verify FILE --relay 0.11.2" in findings[0]["hint"]
    assert (outcome.code, (scratch.parent / "cache").exists()) == (0, False)


@pytest.mark.parametrize(
    ("kind", "hint"),
    [
        ("pii-redaction", "'pii_redaction'"),
        ("Pricing", "'pricing'"),
        ("resource_metrics", "0.10"),
        ("switchyard", "gateway"),
    ],
)
def test_a_kind_that_the_release_lacks_is_an_error_unless_it_is_off(kind, hint):
    [finding] = validate(with_outputs(component(kind)), "0.9").findings
    assert (finding.code, finding.severity, hint in finding.hint) == ("unknown-component", "error", True)
    assert validate(with_outputs(component(kind, enabled=False)), "0.9").findings == ()


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [("0.6", 0, "component-unchecked"), ("0.7", 0, "component-unchecked"), ("0.8", 1, "unknown-component")],
)
def test_a_gateway_s_file_migrates_to_the_lines_whose_gateway_has_its_component(cli, line, code, said):
    path = save("gateway.toml", with_outputs(component("switchyard")))
    migrated = cli("migrate", path, "--to", line, "--write")
    assert (migrated.code, f"[{said}]: switchyard" in migrated.out + migrated.err) == (code, True)
    assert cli("check", path, "--raw", "--relay", line).code == code
    assert not validate(path, line).ok  # `activate` runs the Python package


def test_a_dynamic_plugin_may_have_any_name(cli):
    save(USER, with_outputs(component("switchyard")) | {"plugins": {"dynamic": [{"manifest": "m.toml"}]}})
    outcome = cli("check", "--effective", "--relay", "0.11")
    assert (outcome.code, "[component-unchecked]: switchyard" in outcome.out) == (0, True)
