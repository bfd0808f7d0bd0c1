"""nemo-fabric 0.1.1, unmodified. It starts Relay in a child interpreter, and uses Relay's deepagents integration."""

import sys
from pathlib import Path

import pytest
from real.on_loopback import RELEASES
from real.programs import ANSWER, line_of, lines_that_ran, model_and_tool_spans, scripted_model

PROGRAM = """
import asyncio, sys
from nemo_fabric import Fabric, FabricConfig

model = {"provider": "openai", "model": "scripted-model", "base_url": sys.argv[1], "api_key_env": "MODEL_KEY"}
config = FabricConfig(
    runtime={"artifacts": "artifacts"}, metadata={"name": "agent"},
    harness={"adapter_id": "nvidia.fabric.langchain.deepagents"}, models={"default": model}
)
observability = {"version": 2, "openinference": {"enabled": True, "endpoint": sys.argv[2]}}
observability["atif"] = {"enabled": True, "filename_template": "atif-{session_id}.json"}
config.enable_relay(output_dir="relay", observability=observability)
result = asyncio.run(Fabric().run(config, input="hi"))
print(result.status, result.output.get("response"))
"""
EXPECTED = [("LLM", 11, 5), ("TOOL", "write_todos"), ("LLM", 11, 5)]


def run_fabric(relay, collector, *start):
    Path("agent.py").write_text(PROGRAM)
    env = {"MODEL_KEY": "none", "ADAPTER_PYTHON": sys.executable}
    with scripted_model("write_todos", {"todos": []}) as url:
        return relay.python(*start, "agent.py", url, f"{collector.url}/v1/traces", env=env).out


@pytest.mark.parametrize("version", RELEASES)
def test_it_delivers_what_it_does_on_its_own_line(version, release, receiver):
    collector = receiver()
    said = run_fabric(release(version), collector, "-m", "relay_compat", "run", "--written-for", "0.6")
    assert said.startswith("succeeded")
    assert ANSWER in said
    assert model_and_tool_spans(collector) == EXPECTED
    assert lines_that_ran(".") == {line_of(version)}


@pytest.mark.parametrize(
    ("version", "status", "expected"), [("0.6.0", "succeeded", EXPECTED), ("0.11.2", "failed", [])]
)
def test_by_itself_it_runs_only_on_its_own_line(version, status, expected, release, receiver):
    collector = receiver()
    assert run_fabric(release(version), collector).startswith(status)
    assert model_and_tool_spans(collector) == expected
    assert lines_that_ran(".") == ({line_of(version)} if expected else set())


POSITIONS = """
relay_compat.written_for("0.11")
from nemo_relay.integrations.deepagents import add_nemo_relay_integration
def order(agent):
    return [each if isinstance(each, str) else "relay" for each in agent["middleware"]]
for position in ("inner", "outer"):
    settings = add_nemo_relay_integration(middleware=["a"], subagents=[{"middleware": ["b"]}], position=position)
    answer([order(settings), order(settings["subagents"][0]), "position" in settings])
"""


@pytest.mark.parametrize("version", RELEASES[:2])  # the integration of 0.11 needs a later Deep Agents than Fabric's
def test_a_program_for_0_11_can_place_the_deep_agents_middleware(version, release):
    assert release(version).run(POSITIONS, fresh=True).answers == [
        [["a", "relay"], ["b", "relay"], False],
        [["relay", "a"], ["relay", "b"], False],
    ]
