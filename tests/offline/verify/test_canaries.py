"""What is planted for a policy, and what is made of where it turns up."""

import json
import re

import pytest

from relay_compat import load
from relay_compat._document.destinations import enabled_destinations
from relay_compat._redaction.policy import read_policy
from relay_compat._releases import resolve
from relay_compat._verify.canaries import Sightings, found_in, judge, plant, sample_of
from support.documents import document, endpoint, traces


def planted_for(**builtin):
    return plant(read_policy({"builtin": {"action": "redact", **builtin}}).profiles)


def run(version, planted, kept, **settings):
    """A run whose events and one destination have the canaries that `kept` is true of."""
    config = load(document(4, opentelemetry=traces(endpoint("https://a.invalid", **settings))))
    left = set(filter(kept, planted.canaries))
    return Sightings(resolve(version), planted, left, [(enabled_destinations(config)[0], left)])


@pytest.mark.parametrize(
    "pattern",
    [r"SECRET-[a-z]+", r"^\d{3}-\d{2}-\d{4}$", r"(?i)\b(?:acct|iban)[ :#]*[^\s,]{8,}", r"[^a-z]\W.x?", r"(ab|c){2}\.é"],
)
def test_a_sample_matches_its_pattern(pattern):
    assert re.search(pattern, sample_of(pattern, 1))


@pytest.mark.parametrize("pattern", [r"\p{L}+", "[[:alpha:]]+", "(", "((a{999}){999}){999}", "", "[α-ω]+"])  # noqa: RUF001
def test_a_pattern_beyond_us_is_named_as_untested(pattern):
    assert sample_of(pattern, 1) is None
    assert not pattern or planted_for(pattern=pattern).untested == ["pii_redaction"]


def test_canaries_lie_at_a_policys_paths_and_nowhere_else():
    planted = planted_for(detector="email", target_paths=["/a~1b", "/message"], target_path_globs=["/rows/*/id"])
    arguments = planted.payloads["tool arguments"]
    assert "@" in arguments["a/b"]
    assert "@" in arguments["rows"]["0"]["id"]
    assert "@" in planted.payloads["reply"]
    assert "@" not in arguments["content"] + planted.payloads["prompt"] + planted.payloads["request header"]


def test_an_anchored_pattern_gets_a_text_of_its_own():
    planted = planted_for(pattern=r"^ID\d+$")
    texts = [each.text for each in planted.canaries if each.profile]
    assert len(set(texts)) == len(texts) > 4
    assert any(re.match(r"^ID\d+$", value) for value in planted.payloads["tool result"].values())


def test_a_canary_is_found_inside_nested_json():
    canaries = [each for each in planted_for(pattern='"key":"x"').canaries if each.spot == "reply"]
    assert found_in(canaries, [json.dumps(json.dumps(canaries[1].text)).encode()]) == {canaries[1]}


def test_a_release_fails_for_what_another_removes():
    planted = planted_for(detector="email")
    strict = run("0.11.2", planted, lambda each: not each.profile)
    leaky = run("0.6.0", planted, lambda each: not each.profile or each.spot == "request header")
    differs, removed = judge([leaky, strict])
    assert (differs.severity, differs.code, removed.code) == ("error", "redaction-differs", "canaries-removed")
    alone = [("warning", "canary-not-removed"), ("info", "canaries-removed")]
    assert "Relay 0.6.0 lets a canary through in the request header; 0.11.2" in differs.message
    assert [(each.severity, each.code) for each in judge([leaky])] == alone


def test_a_spot_is_called_clean_only_if_all_its_canaries_are_gone():
    planted = planted_for(detector="email", target_paths=["/a", "/b"])
    kept = next(each for each in planted.canaries if each.profile and each.spot == "tool result")
    _, removed = judge([run("0.11.2", planted, lambda each: each == kept)])
    assert ("tool arguments" in removed.message, "tool result" in removed.message) == (True, False)


def test_content_at_a_destination_that_asked_for_none_fails():
    planted = plant([])
    leaky = run("0.11.2", planted, lambda each: each.spot == "exception text", capture_content=False)
    assert [(each.severity, each.code) for each in judge([leaky])] == [("error", "content-leaked")]
    assert list(judge([run("0.11.2", planted, bool)])) == []
