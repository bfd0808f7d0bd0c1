"""The child process of `verify`: reads a document on stdin, runs a synthetic agent under it, prints the report."""

import asyncio
import json
import logging
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from relay_compat import tools
from relay_compat._errors import ConfigError
from relay_compat._runtime.activation import activate
from relay_compat._verify import workload

_QUESTION = {"model": workload.MODEL, "messages": [{"role": "user", "content": "What is two and two?"}]}
_ANSWER = {
    "id": "verify-reply",
    "object": "chat.completion",
    "model": workload.MODEL,
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "Four."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 6, "completion_tokens": 2, "total_tokens": 8},
}


async def perform(relay: Any) -> None:
    async def model(request: object) -> object:
        return _ANSWER

    def fail(arguments: object) -> object:
        raise ValueError("this tool fails on purpose")

    codec = relay.codecs.OpenAIChatCodec()
    with relay.scope.scope(workload.AGENT, relay.ScopeType.Agent):
        request = relay.LLMRequest({}, _QUESTION)
        await relay.llm.execute(
            workload.MODEL, request, model, model_name=workload.MODEL, codec=codec, response_codec=codec
        )
        with relay.scope.scope(workload.STEP, relay.ScopeType.Function):
            await tools.execute(workload.TOOL, {"a": 2, "b": 2}, lambda arguments: {"sum": sum(arguments.values())})
        with suppress(RuntimeError, ValueError):
            await tools.execute(workload.FAILING_TOOL, {}, fail)
        relay.scope.event(workload.MARK, data={"checked": True})
        if "--metric" in sys.argv:
            count = relay.MetricMeasurement(workload.METRIC, relay.MetricKind.Counter, relay.MetricValueType.U64, 1)
            relay.scope.metric(workload.METRIC, [count])


def main() -> None:
    logging.getLogger("relay_compat").disabled = True
    try:
        with activate(json.load(sys.stdin), close_timeout=60) as activation:
            asyncio.run(perform(import_module("nemo_relay")))
        findings, release = activation.report.findings, activation.release
    except ConfigError as problem:
        findings, release = problem.findings, None
    print(json.dumps({"release": release, "findings": [finding.to_dict() for finding in findings]}))


if __name__ == "__main__":
    main()
