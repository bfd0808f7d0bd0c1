"""The variables that hide content, on the shapes that providers and frameworks give it."""

import json
import re

import pytest

from relay_compat._plan.differences import SPANS
from support.documents import document, endpoint, traces

pytestmark = pytest.mark.on_every_line_alike


def said(role, content):
    return {"role": role, "content": content}


def in_langchain(kind, content, **more):
    return {"type": "message", "message": [{"type": kind, "data": {"type": kind, "content": content, **more}}]}


def asking(*parts):
    return {"messages": [said("user", list(parts))]}


# A canary is <KIND_place>. A HISTORY is a reply that has become an input, and no variable here names what is OTHER.
PICTURE = {"type": "image_url", "image_url": {"url": "https://example.com/<IMAGE_state>"}}
STATE = [
    in_langchain("human", [{"type": "text", "text": "<PROMPT_state>"}, PICTURE]),
    in_langchain("ai", "<HISTORY_state>"),
    {"type": "tool_message", "tool_call": {"name": "f", "tool_call_id": "c", "content": "<PROMPT_result>"}},
    in_langchain("ai", "<REPLY_state>"),
]
CITING = said("assistant", [{"type": "text", "text": "<REPLY_text>", "citations": [{"cited_text": "<QUOTE_cited>"}]}])
FORMAT = {"format": {"type": "json_schema", "schema": {"description": "<PARAMETER_schema>"}}}
# Type, input, output
SCOPES = [
    ("Agent", {"messages": [["user", "<PROMPT_pair>"], "<PROMPT_bare>"]}, {"messages": STATE, "step": "<OTHER_step>"}),
    ("Agent", {"messages": "<PROMPT_alone>"}, [{"command": {"update": {"messages": STATE[-1:]}}}]),
    ("Function", said("user", '{"<PROMPT_key>": 1}'), said("assistant", "<REPLY_whole>")),
    ("Function", {"system": "<PROMPT_system>", "messages": [said("assistant", "<HISTORY_given>")]}, CITING),
    ("Function", json.dumps([said("user", "<PROMPT_json>")]), {"role": "user", "email": "<OTHER_account>"}),
    ("Tool", {"history": [said("user", "<PROMPT_argument>")]}, said("tool", "<OTHER_result>")),
    ("Tool", {"messages": ["<OTHER_argument>"]}, {"type": {}, "content": "<OTHER_page>", "images": ["<OTHER_image>"]}),
]
MARKS = [{"messages": [said("user", "<PROMPT_mark>"), said("assistant", "<REPLY_mark>")]}, said("user", "<PROMPT_one>")]
BLOBS = {"image/png": "<IMAGE_gemini>", "text/plain": "<PROMPT_gemini>"}
# Codec, request, reply. A call without a reply fails.
CALLS = [
    (None, asking({"image": {"format": "png", "source": {"bytes": "<IMAGE_bedrock>"}}}), {}),
    (None, {"messages": [said("user", "<PROMPT_ollama>") | {"images": ["<IMAGE_ollama>"]}]}, {}),
    (None, {"contents": [{"parts": [{"inlineData": {"mimeType": k, "data": v}} for k, v in BLOBS.items()]}]}, {}),
    (None, {"messages": [in_langchain("tool", [{"name": "<PROMPT_row>"}], artifact={"name": "<PROMPT_kept>"})]}, {}),
    ("OpenAIChatCodec", asking({"type": "file", "file": {"file_data": "<PROMPT_file>"}}), {"choices": []}),
    ("AnthropicMessagesCodec", asking({"type": "text", "text": "<PROMPT_text>"}), CITING),
    (
        "OpenAIResponsesCodec",
        {
            "input": [{"type": "image_generation_call", "id": "i", "result": "<IMAGE_generated>"}],
            "prompt": {"id": "p", "variables": {"name": "<PROMPT_variable>", "type": "<PROMPT_type>"}},
            "text": FORMAT,
        },
        {"output": [], "text": FORMAT},
    ),
    (None, {"model": "text-embedding-3-small", "input": "<EMBEDDED_named>"}, None),
    (None, {"model": "bge-m3", "input": ["<EMBEDDED_list>"]}, None),
    (None, {"model": "bge-m3", "input": "<EMBEDDED_text>"}, None),
    (None, {"model": "bge-m3", "input": "<EMBEDDED_done>"}, {"data": [{"embedding": [0.5]}]}),
    (None, {"input": "<PROMPT_answered>"}, {"output": []}),
    (None, {"input": [said("user", "<PROMPT_failed>")]}, None),
]
PROGRAM = """
    import asyncio, contextlib
    from nemo_relay import LLMRequest, ScopeType, codecs, llm, scope

    async def main():
        async with relay_compat.activate(given["document"]):
            with scope.scope("agent", ScopeType.Agent):
                for kind, taken, made in given["scopes"]:
                    scope.pop(scope.push("step", getattr(ScopeType, kind), input=taken), output=made)
                for data in given["marks"]:
                    scope.event("note", data=data)
                for name, content, reply in given["calls"]:
                    codec = name and getattr(codecs, name)()
                    request = LLMRequest({}, {"model": "asked", **content})
                    with contextlib.suppress(*[Exception] if reply is None else []):
                        await llm.execute("call", request, lambda _: {**reply}, codec=codec, response_codec=codec)

    asyncio.run(main())
"""
INPUT_TEXT = {"PROMPT", "HISTORY", "QUOTE", "EMBEDDED"}
# By variable: the kinds that must go, and the kinds or canaries that may go with them.
CASES = {
    "INPUTS": ({*INPUT_TEXT, "IMAGE"}, {"PARAMETER", "OTHER_argument", "REPLY_mark"}),
    "INPUT_MESSAGES": ({*INPUT_TEXT, "IMAGE"}, set()),
    "INPUT_TEXT": (INPUT_TEXT, set()),
    "INPUT_IMAGES": ({"IMAGE"}, set()),
    "OUTPUT_MESSAGES": ({"REPLY", "HISTORY", "QUOTE"}, {"PARAMETER"}),
    "OUTPUT_TEXT": ({"REPLY", "HISTORY", "QUOTE"}, {"PARAMETER"}),
    "LLM_INVOCATION_PARAMETERS": ({"PARAMETER"}, set()),
    "EMBEDDINGS_TEXT": ({"EMBEDDED"}, set()),
}


def canaries(collector):
    return set(re.findall(r"<([A-Z]+_[a-z]+)>", collector.bytes.decode(errors="replace")))


def among(found, names):
    return {canary for canary in found if {canary, canary.partition("_")[0]} & names}


@pytest.mark.parametrize("variable", CASES)
def test_what_a_variable_names_is_gone_in_any_shape_and_the_rest_stays(relay, receiver, variable):
    forms = [*((kind, "inherit") for kind in SPANS), ("openinference", "tool")]
    obeying, exempt = ({form: receiver() for form in forms} for _ in range(2))
    endpoints = [
        endpoint(each.url, kind, mark_projection=marks, **more)
        for collectors, more in ((obeying, {}), (exempt, {"capture_content": True}))
        for (kind, marks), each in collectors.items()
    ]
    whole = document(4, opentelemetry=traces(*endpoints))
    env = {f"OPENINFERENCE_HIDE_{variable}": "true"}
    relay.run(PROGRAM, env=env, document=whole, scopes=SCOPES, marks=MARKS, calls=CALLS)

    named, in_one_piece = CASES[variable]
    assert canaries(exempt["full", "inherit"]) == set(re.findall(r"<(\w+)>", json.dumps([SCOPES, MARKS, CALLS])))
    for kind, marks in forms:
        everything, left = canaries(exempt[kind, marks]), canaries(obeying[kind, marks])
        assert among(left, named) == set(), kind
        if kind == "full":  # the others keep a whole request in one value
            assert everything - left - among(everything, named | in_one_piece) == set()


@pytest.mark.parametrize("variable", ["INPUT_MESSAGES", pytest.param("OUTPUT_TEXT", marks=pytest.mark.long)])
def test_the_messages_in_a_mark_are_gone_from_its_log_record_too(relay, receiver, variable):
    if not relay.since("0.8"):
        pytest.skip("logs came with 0.8")
    collector, marks = receiver(), [*MARKS, {"step": "<OTHER_step>"}]
    whole = document(4, opentelemetry=traces(endpoint(f"{collector.url}/v1/traces"), logs={"enabled": True}))
    env = {f"OPENINFERENCE_HIDE_{variable}": "true"}
    relay.run(PROGRAM, env=env, document=whole, scopes=[], marks=marks, calls=[])

    collector.requests[:] = [request for request in collector.requests if "logs" in request.path]
    kept = {"REPLY_mark"} if variable == "INPUT_MESSAGES" else {"PROMPT_mark", "PROMPT_one"}
    assert canaries(collector) == {*kept, "OTHER_step"}
