"""The example's LangGraph agent, traced by Relay's own integration, looks the same on each release."""

from collections import Counter, defaultdict
from pathlib import Path

import pytest
from real.on_loopback import RELEASES

from support.documents import atif, atof, document, endpoint, events, save, traces, trajectories

EXAMPLE = Path(__file__).parents[2] / "examples" / "langgraph_agent.py"


def outline(collector, *keys):
    """In order of their start: each span's name, its parent's name, and those of the attributes that it has."""
    spans = sorted(collector.spans, key=lambda span: span.proto.start_time_unix_nano)
    names = {span.proto.span_id: span.name for span in spans}
    assert len({span.proto.trace_id for span in spans}) == 1
    return [
        (
            span.name,
            names.get(span.proto.parent_span_id),
            *(span.attributes[key] for key in keys if key in span.attributes),
        )
        for span in spans
    ]


@pytest.mark.parametrize("version", RELEASES)
def test_the_graph_its_model_and_its_tool_reach_every_output(version, release, receiver):
    inferred, gen_ai = receiver(), receiver()
    endpoints = traces(endpoint(inferred.url, "openinference"), endpoint(gen_ai.url, "gen_ai"))
    path = save("agent.toml", document(4, atof=atof(), atif=atif(), opentelemetry=endpoints))
    said = release(version).python(EXAMPLE, path).out
    assert said.startswith(f"It is 42.\nRelay {version}, delivery: ")
    assert "failed" not in said

    tokens = ("llm.token_count.prompt", "llm.token_count.completion")
    assert outline(inferred, "openinference.span.kind", "llm.model_name", *tokens, "tool.parameters") == [
        ("calculator", None, "AGENT"),
        ("model", "calculator", "AGENT"),
        ("scripted-model", "model", "LLM", "scripted-model", 12, 5),
        ("tools", "calculator", "AGENT"),
        ("add", "tools", "TOOL", '{"a":19,"b":23}'),
        ("model", "calculator", "AGENT"),
        ("scripted-model", "model", "LLM", "scripted-model", 20, 4),
    ]
    assert outline(gen_ai, "gen_ai.request.model", "gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens") == [
        ("invoke_agent calculator", None),
        ("invoke_agent model", "invoke_agent calculator"),
        ("chat scripted-model", "invoke_agent model", "scripted-model", 12, 5),
        ("invoke_agent tools", "invoke_agent calculator"),
        ("execute_tool add", "invoke_agent tools"),
        ("invoke_agent model", "invoke_agent calculator"),
        ("chat scripted-model", "invoke_agent model", "scripted-model", 20, 4),
    ]
    assert Counter(event["name"] for event in events()) == Counter(2 * inferred.span_names)  # a start and an end
    (trajectory,) = trajectories()
    assert [step["tool_calls"][0]["function_name"] for step in trajectory["steps"]] == ["model", "tools", "model"]


PARALLEL_TOOLS = """
sys.path.append(given["examples"])
from langgraph_agent import AIMessage, NemoRelayCallbackHandler, NemoRelayMiddleware, ScriptedModel, create_agent
async def wait(seconds: float) -> str:
    "Waits."
    await asyncio.sleep(seconds)
    return "done"
def question():
    calls = [{"id": f"call-{index}", "name": "wait", "args": {"seconds": index / 10}} for index in (1, 3, 2)]
    model = ScriptedModel(responses=[AIMessage("", tool_calls=calls), AIMessage("Done.")])
    agent = create_agent(model, [wait], middleware=[NemoRelayMiddleware()], name="waiter")
    return agent.ainvoke({"messages": ["Wait."]}, {"callbacks": [NemoRelayCallbackHandler()]})
async def main():
    async with relay_compat.activate(given["document"]) as activation:
        await question()
        await asyncio.gather(question(), question())
    answer(activation.report.delivery)
asyncio.run(main())
"""


@pytest.mark.parametrize("version", RELEASES)
def test_parallel_tools_and_parallel_graphs_lose_no_span(version, release, receiver):
    collector = receiver()
    whole = document(4, opentelemetry=traces(endpoint(collector.url)))
    done = release(version).run(PARALLEL_TOOLS, examples=EXAMPLE.parent, document=whole, fresh=True)
    assert (done.answer, "not at the top" in done.err) == ("ok", False)
    names = {span.proto.span_id: span.name for span in collector.spans}
    by_trace = defaultdict(Counter)
    for span in collector.spans:
        by_trace[span.proto.trace_id][span.name, names.get(span.proto.parent_span_id)] += 1
    models = {("model", "waiter"): 2, ("scripted-model", "model"): 2}
    assert [*by_trace.values()] == 3 * [{("waiter", None): 1, ("tools", "waiter"): 3, ("wait", "tools"): 3, **models}]
    tools = [span.proto for span in collector.spans if span.name == "wait"]
    assert len({tool.parent_span_id for tool in tools}) == 9
