"""The child process of `verify`: reads a document and payloads on stdin, runs a synthetic agent, prints the report."""

import asyncio
import json
import logging
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from relay_compat import subscribers, tools
from relay_compat._errors import ConfigError
from relay_compat._runtime.activate import activate
from relay_compat._verify import workload

Payloads = dict[str, Any]  # by the names of `canaries.SPOTS`


async def perform(relay: Any, payloads: Payloads, has_metric: bool) -> None:
    def fail(arguments: object) -> object:
        raise ValueError(f"this tool fails on purpose: {payloads['exception text']}")

    with relay.scope.scope(workload.AGENT, relay.ScopeType.Agent):
        await _ask_model(relay, payloads)
        given = {"input": payloads["scope input"], "metadata": payloads["scope metadata"]}
        step = relay.scope.push(workload.STEP, relay.ScopeType.Function, **given)
        await tools.execute(workload.TOOL, payloads["tool arguments"], lambda _: payloads["tool result"])
        relay.scope.pop(step, output=payloads["scope output"])
        with suppress(RuntimeError, ValueError):
            await tools.execute(workload.FAILING_TOOL, {}, fail, data=payloads["failed call's data"])
        relay.scope.event(workload.MARK, data=payloads["mark data"])
        if has_metric:
            count = relay.MetricMeasurement(workload.METRIC, relay.MetricKind.Counter, relay.MetricValueType.U64, 1)
            relay.scope.metric(workload.METRIC, [count])


async def _ask_model(relay: Any, payloads: Payloads) -> None:
    async def model(request: object) -> object:
        reply = {"role": "assistant", "content": payloads["reply"]}
        return {
            "id": "verify-reply",
            "object": "chat.completion",
            "model": workload.MODEL,
            "choices": [{"index": 0, "message": reply, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 6, "completion_tokens": 2, "total_tokens": 8},
        }

    messages = [{"role": "user", "content": payloads["prompt"]}]
    question = {"model": workload.MODEL, "messages": messages, "user": payloads["end user"]}
    request = relay.LLMRequest({workload.HEADER: payloads["request header"]}, question)
    codec = relay.codecs.OpenAIChatCodec()
    await relay.llm.execute(
        workload.MODEL, request, model, model_name=workload.MODEL, codec=codec, response_codec=codec
    )


def main() -> None:
    logging.getLogger("relay_compat").disabled = True
    given, events = json.load(sys.stdin), []
    try:
        with activate(given["document"], close_timeout=60) as activation:
            # What a policy left in the events is known only here, since a projection may leave out more.
            subscribers.register(workload.AGENT, lambda event: events.append(event.to_json()))
            asyncio.run(perform(import_module("nemo_relay"), given["payloads"], given["has_metric"]))
            subscribers.flush(60)
        findings = activation.report.findings
    except ConfigError as problem:
        findings = problem.findings
    print(json.dumps({"findings": [finding.to_dict() for finding in findings], "events": events}))


if __name__ == "__main__":
    main()
