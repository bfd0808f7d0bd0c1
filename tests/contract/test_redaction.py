"""Whatever the newest release removes by itself is removed on every release, under `activate`."""

import json
import random
import re
import textwrap
from functools import cache
from pathlib import Path

import pytest

from relay_compat._redaction.actions import DETECTORS
from relay_compat._redaction.gaps import GAPS
from relay_compat._releases import known_releases
from support import redaction_workload
from support.components import alone, policy, with_outputs
from support.documents import atif, atof, endpoint, events, save, traces
from support.redaction_workload import EMAIL, POLICIES, PRESET

NEWEST = known_releases()[-1].version
USER, PROJECT = "~/.config/nemo-relay/plugins.toml", ".nemo-relay/plugins.toml"
# A release can't decode these calls, or gives their data to no sanitizer, so less is sent.
MAY_SEND_LESS = re.compile("own start|silent end|bare(gemini|anthropic)")
TOOL_CALLS = """
from relay_compat import subscribers, tools
seen = []
subscribers.register("seen", lambda event: seen.append(event.data))
def exported(payload):
    tools.call_end(tools.call("lookup", payload), {})
    subscribers.flush()
    return seen[-2]
"""


def skip_unless_we_run_globs(relay):
    if relay.since("0.8.1"):
        pytest.skip("Relay runs this policy itself")


def with_tool_calls(script):
    return TOOL_CALLS + textwrap.dedent(script)


def events_under(relay, policies, raw=False):
    Path("given.json").write_text(json.dumps({"policies": policies, "raw": raw}))
    return relay.warm_python(redaction_workload.__file__, "given.json").answer


@cache
def expected_events(newest):
    return events_under(newest, POLICIES, raw=True)


def canaries(event):
    return set(re.findall(r"CANARY[\w.]*", json.dumps(event)))


def test_every_policy_removes_what_it_does_on_the_newest_release_and_little_else(relay, release):
    expected, found = expected_events(release(NEWEST)), events_under(relay, POLICIES)
    assert len(canaries(expected["tools only"])) > 500
    leaked, lost = {}, {}
    for name, by_place in found.items():
        for place, event in by_place.items():
            ours, theirs = canaries(event), canaries(expected[name][place])
            leaked[name, place] = ours - theirs
            if not MAY_SEND_LESS.match(place):
                lost[name, place] = {each for each in theirs - ours if not re.search("header|annotation", each)}
        assert by_place["tool start"]["data"] == expected[name]["tool start"]["data"], name
    assert {key: value for key, value in leaked.items() if value} == {}
    assert {key: value for key, value in lost.items() if value} == {}
    assert bool(found["detector"]["chat start"]["data"]["headers"]) == relay.since("0.7")
    for name in ("preset", "globs"):
        usage = found[name]["chat end"]["category_profile"]["annotated_response"]["usage"]
        assert (usage["prompt_tokens"], usage["completion_tokens"]) == (7, 3)


def test_every_detector_and_action_gives_the_newest_releases_very_text(relay, release):
    skip_unless_we_run_globs(relay)
    chance = random.Random(0)
    pieces = [each.sample for each in DETECTORS.values()] + list(" \n.:-/@é٣a0") + ["::1", "a@b.cc", "http://", "task-"]
    texts = ["".join(chance.choices(pieces, k=chance.randint(1, 5))) for _ in range(150)]
    actions = [{"action": "redact"}, {"action": "hash"}, {"action": "mask", "mask_char": "#"}]
    builtins = [action | {"detector": name} for name in DETECTORS for action in actions]
    builtins += [
        {"action": "mask", "unmasked_prefix": 2, "unmasked_suffix": 30},
        {"action": "regex_replace", "pattern": r"(?i)(?P<l>[\p{L}--[a-c]]+)(\d)?", "replacement": "$2$$${l}$l_$0 $"},
    ]
    script = """
    for whole in given["documents"]:
        with relay_compat.activate(whole):
            answer(exported(given["texts"]))
    """
    documents = [alone(policy(each | {"target_path_globs": ["/*"]})) for each in builtins]
    script = with_tool_calls(script)
    expected, found = (each.run(script, documents=documents, texts=texts).answers for each in (release(NEWEST), relay))
    for builtin, ours, theirs in zip(builtins, found, expected, strict=True):
        assert ours == theirs != texts, builtin


def test_no_output_gets_what_is_redacted(relay, receiver):
    collectors = {kind: receiver() for kind in ("full", "openinference", "gen_ai")}
    otlp = traces(*(endpoint(each.url, kind) for kind, each in collectors.items()))
    globs = EMAIL | {"target_path_globs": ["/*", "/headers/*", "/messages/*/content"]}
    script = """
    from relay_compat import tools
    async def work():
        codec = nemo_relay.codecs.OpenAIChatCodec()
        request = nemo_relay.LLMRequest({"x-user": "ann@a.bc"}, {"messages": [{"role": "user", "content": "ann@a.bc"}]})
        reply = {"choices": [{"message": {"role": "assistant", "content": "ann@a.bc"}}]}
        with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent, input={"to": "ann@a.bc"}):
            await nemo_relay.llm.execute("chat", request, lambda _: reply, codec=codec, response_codec=codec)
            assert await tools.execute("mail", {"to": "ann@a.bc"}, lambda args: args) == {"to": "ann@a.bc"}
            nemo_relay.scope.event("last", data={"to": "ann@a.bc"})
    async def main():
        for whole in given["documents"]:
            with relay_compat.activate(whole) as activation:  # this close blocks the loop that made the events
                await work()
            answer(activation.report.ok)
    asyncio.run(main())
    """
    documents = [with_outputs(policy(each), atof=atof(), atif=atif(), opentelemetry=otlp) for each in (globs, PRESET)]
    assert relay.run(script, documents=documents).answers == [True, True]
    files = [path.read_text() for path in Path().glob("*/*.json*")]
    assert len(files) == 3
    for text in (*files, *(str(each.spans) for each in collectors.values())):
        assert "ann@" not in text
        assert "mail" in text


def test_our_sanitizers_are_there_only_when_needed_and_only_while_active(relay):
    script = """
    try:
        relay_compat.activate(given["refused"])
    except relay_compat.ConfigError:
        answer(exported({"to": "ann@a.bc"}))
    with relay_compat.activate(given["globs"]) as activation:
        answer([exported({"to": "ann@a.bc"}), "redaction-supplied" in codes(activation.report)])
    answer([exported({"to": "ann@a.bc"}), "regex" in sys.modules])
    """
    globs = policy(EMAIL | {"target_path_globs": ["/*"]})
    refused = with_outputs(globs, {"kind": "pricing", "config": {"sources": 1}})
    said = relay.run(with_tool_calls(script), globs=alone(globs), refused=refused).answers
    is_ours = not relay.since("0.8.1")
    assert said == [{"to": "ann@a.bc"}, [{"to": "[REDACTED]"}, is_ours], [{"to": "ann@a.bc"}, is_ours]]


def test_a_pattern_that_takes_too_long_leaves_the_payload_out(relay):
    skip_unless_we_run_globs(relay)
    script = """
    from relay_compat._redaction import actions
    actions.MATCH_SECONDS = 0.01
    with relay_compat.activate(given["whole"]):
        answer([exported({"a": "SECRET" + "ab" * 40 + "!"}), exported({"a": "ab"})])
    """
    slow = {"action": "redact", "pattern": "(a|b|ab)+$", "target_path_globs": ["/*"]}
    done = relay.run(with_tool_calls(script), whole=alone(policy(slow)))
    assert done.answer == [None, {"a": "[REDACTED]"}]
    assert "TimeoutError" in done.err
    assert "SECRET" not in done.err


def test_the_policies_of_all_layers_add_up(relay):
    def hides(key, paths="target_paths"):
        return policy({"action": "redact", "pattern": ".+", paths: [f"/{key}"]})

    script = """
    for project, source in given["cases"]:
        os.replace(project, ".nemo-relay/plugins.toml")
        with relay_compat.activate(source, allow_loss=True):
            kept = exported(dict.fromkeys(("user", "project", "code"), "SECRET"))
        answer([key for key in kept if kept[key] == "SECRET"])
    """
    save(USER, alone(hides("user")))
    cases = [
        (save(".nemo-relay/1.toml", alone(hides("project", "target_path_globs"))), with_outputs()),
        (save(".nemo-relay/2.toml", alone(hides("project"))), with_outputs(hides("code"))),
        (save(".nemo-relay/3.toml", alone(hides("project") | {"enabled": False})), with_outputs(hides("code"))),
        (save(".nemo-relay/4.toml", with_outputs(hides("project"), version=3)), PROJECT),
    ]
    said = relay.run(with_tool_calls(script), cases=cases).answers
    assert said == [["code"], [], ["project"], ["code"]]


def test_a_program_that_starts_relay_itself_is_redacted_under_written_for(relay):
    script = """
    relay_compat.written_for("0.11")
    async def main():
        async with nemo_relay.plugin.activate(given["whole"]):
            nemo_relay.scope.event("sent", data={"rows": [{"to": "ann@a.bc"}], "from": "bob@a.bc"})
    asyncio.run(main())
    """
    relay.run(script, whole=with_outputs(policy(EMAIL | {"target_path_globs": ["/rows/*/to"]})))
    assert [event["data"] for event in events()] == [{"rows": [{"to": "[REDACTED]"}], "from": "bob@a.bc"}]


@pytest.mark.long
def test_relay_alone_falls_short_on_just_the_releases_that_the_table_says(relay, release):
    by_key = {
        "builtin": "detector, codec",
        "builtin.target_path_globs": "globs",
        "builtin.replacement": "dollar",
        "builtin.detector": "url",
        "builtin.preset": "preset",
    }
    policies = {name: POLICIES[name] | {"codec": "openai_chat"} for name in by_key.values()}
    expected, found = (events_under(each, policies, raw=True) for each in (release(NEWEST), relay))
    leaks = {name for name in found for at in found[name] if canaries(found[name][at]) - canaries(expected[name][at])}
    gaps = {by_key[gap.key] for gap in GAPS if gap.key in by_key and not relay.since(gap.since)}
    assert leaks == gaps
