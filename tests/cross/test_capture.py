"""`testing.capture`, and the noxfile with which users run their own suite."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from relay_compat import RelayCompatError
from relay_compat.testing import capture
from support.documents import atof, document, events, save

ROOT = Path(__file__).parents[2]
INSTALLER_ENVIRONMENT = dict(os.environ)  # as it was before each test got its own
WORKLOAD = """
    import contextlib, dataclasses
    from relay_compat.testing import capture
    reply = {"model": "m-1", "choices": [], "usage": {"prompt_tokens": 6, "completion_tokens": 2}}
    async def agent():
        codec = nemo_relay.codecs.OpenAIChatCodec()
        question = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
        request = nemo_relay.LLMRequest({"x-tenant": "t", "authorization": "secret"}, question)
        with capture(given["projection"]) as seen:
            with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent, metadata={"team": "a"}):
                await nemo_relay.llm.execute("chat", request, lambda _: reply, codec=codec, response_codec=codec)
                so_far = len(seen.spans), len(seen.events)
                with contextlib.suppress(Exception):
                    await relay_compat.tools.execute("fail", {"a": 1}, lambda _: {}["k"])
                nemo_relay.scope.event("mark", data={"n": 1})
        return seen, so_far
    emit("before")
    seen, so_far = asyncio.run(agent())
    emit("after")
    without_ids = lambda table: {k: v for k, v in table.items() if not k.endswith(("uuid", "_id", "timestamp"))}
    answer({
        "so far": so_far,
        "events": [without_ids(dataclasses.asdict(each)) for each in seen.events],
        "spans": [[each.name, each.parent, each.marks, each.failed] for each in seen.spans],
        "attributes": [sorted(each.attributes) for each in seen.spans],
    })
"""


@pytest.mark.parametrize("projection", ["full", pytest.param("gen_ai", marks=pytest.mark.long)])
def test_a_block_looks_the_same_on_every_release(release, projection):
    hostile = {"OTEL_SDK_DISABLED": "true", "OTEL_TRACES_SAMPLER": "always_off"}
    versions = ("0.11.2", "0.6.0", "0.7.3", "0.8.4")
    newest, *older = (release(each).run(WORKLOAD, projection=projection, env=hostile).answer for each in versions)
    assert older == [newest] * 3
    assert newest["so far"] == [1, 3]
    assert [each["name"] for each in newest["events"]] == ["agent", "chat", "chat", "fail", "fail", "mark", "agent"]
    assert newest["events"][1]["data"]["headers"] == {"x-tenant": "t"}
    assert [each["failed"] for each in newest["events"]].index(True) == 4
    if projection == "full":
        spans = [["agent", None, ["mark"], False], ["chat", "agent", [], False], ["fail", "agent", [], True]]
        assert newest["spans"] == spans


def test_the_manuals_example(release):
    (block,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / "verify.md").read_text())
    assert release("0.7.3").run(f"{block}answer(len(seen.events))").answer == 3


def test_an_unknown_projection_is_refused():
    with pytest.raises(RelayCompatError, match="one of full, gen_ai"), capture("genai"):
        pass


def test_captures_nest_beside_an_activation_and_under_verify(release, cli):
    source = """
        from relay_compat.testing import capture
        with relay_compat.activate(given["path"]), capture() as outer:
            emit("one")
            with capture() as inner:
                emit("two")
        assert [[span.name for span in each.spans] for each in (outer, inner)] == [["one", "two"], ["two"]]
    """
    relay, path = release("0.6.0"), save("a.toml", document(4, atof=atof()))
    outcome = cli("verify", "--relay=0.6.0", "--format=json", "--", relay.script(source, path=path))
    assert (outcome.code, [each["kind"] for each in outcome.json["runs"][0]["destinations"]]) == (0, ["atof"])
    relay.run(source, path=path)
    assert len(events()) == 4


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "lines", [["0.6"], pytest.param(["0.7", "0.8", "0.9", "0.10", "0.11"], marks=pytest.mark.long)]
)
def test_the_example_noxfile(lines):
    shutil.copytree(ROOT / "examples" / "own_tests", ".", dirs_exist_ok=True)
    environ = INSTALLER_ENVIRONMENT | {"RELAY_COMPAT_PACKAGE": str(ROOT)}
    done = subprocess.run([sys.executable, "-m", "nox", "-t", *lines], env=environ, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("1 passed")) == (0, len(lines)), done.stdout + done.stderr
    installed = Path(".nox").glob("*/lib/*/site-packages/nemo_relay-*.dist-info")
    assert sorted(each.name.split("-")[1].rsplit(".", 2)[0] for each in installed) == sorted(lines)
