"""The synthetic agent: the program that `verify` runs to try a document. Its argument is a JSON file of its input."""

import asyncio
import json
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from relay_compat import tools

AGENT = "verify-agent"
STEP = "verify-step"
MODEL = "verify-model"
TOOL = "verify-tool"
FAILING_TOOL = "verify-failing-tool"
MARK = "verify-mark"
METRIC = "verify.runs"
HEADER = "x-verify-header"

Payloads = dict[str, Any]  # by the names of `canaries.SPOTS`


async def perform(relay: Any, payloads: Payloads, has_metric: bool) -> None:
    def fail(arguments: object) -> object:
        raise ValueError(f"this tool fails on purpose: {payloads['exception text']}")

    with relay.scope.scope(AGENT, relay.ScopeType.Agent):
        await _ask_model(relay, payloads)
        given = {"input": payloads["scope input"], "metadata": payloads["scope metadata"]}
        step = relay.scope.push(STEP, relay.ScopeType.Function, **given)
        await tools.execute(TOOL, payloads["tool arguments"], lambda _: payloads["tool result"])
        relay.scope.pop(step, output=payloads["scope output"])
        with suppress(RuntimeError, ValueError):
            await tools.execute(FAILING_TOOL, {}, fail, data=payloads["failed call's data"])
        relay.scope.event(MARK, data=payloads["mark data"])
        if has_metric:
            count = relay.MetricMeasurement(METRIC, relay.MetricKind.Counter, relay.MetricValueType.U64, 1)
            relay.scope.metric(METRIC, [count])


async def _ask_model(relay: Any, payloads: Payloads) -> None:
    async def model(request: object) -> object:
        reply = {"role": "assistant", "content": payloads["reply"]}
        return {
            "id": "verify-reply",
            "object": "chat.completion",
            "model": MODEL,
            "choices": [{"index": 0, "message": reply, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 6, "completion_tokens": 2, "total_tokens": 8},
        }

    messages = [{"role": "user", "content": payloads["prompt"]}]
    question = {"model": MODEL, "messages": messages, "user": payloads["end user"]}
    request = relay.LLMRequest({HEADER: payloads["request header"]}, question)
    codec = relay.codecs.OpenAIChatCodec()
    await relay.llm.execute(MODEL, request, model, model_name=MODEL, codec=codec, response_codec=codec)


if __name__ == "__main__":
    asyncio.run(perform(import_module("nemo_relay"), **json.loads(Path(sys.argv[1]).read_bytes())))
