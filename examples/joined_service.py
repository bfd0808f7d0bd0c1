"""A FastAPI service that knows nothing of relay-compat. A chain of them gives one trace, whichever Relay each has.

    export RELAY_COMPAT_RUN="--written-for 0.8 --join-traces --config plugins.toml"
    NEXT_SERVICE=http://127.0.0.1:8002 opentelemetry-instrument uvicorn joined_service:app --port 8001

Send the SDK's spans and Relay's to the same backend. The last service of the chain has no NEXT_SERVICE.
"""

import os

import httpx
from fastapi import FastAPI
from nemo_relay import LLMRequest, ScopeType, ToolExecutionResult, llm, scope, tools

app = FastAPI()


async def model(request: LLMRequest) -> dict:
    """Needs no key and no network. Call your provider in its place."""
    return {"choices": [{"message": {"role": "assistant", "content": "Ask the next one."}}]}


async def ask_next(arguments: dict) -> ToolExecutionResult:
    if "NEXT_SERVICE" not in os.environ:
        return ToolExecutionResult({"services": 0})
    async with httpx.AsyncClient(timeout=60) as client:
        response = await client.post(f"{os.environ['NEXT_SERVICE']}/ask", params=arguments)
    return ToolExecutionResult(response.raise_for_status().json())


@app.post("/ask")
async def ask(question: str) -> dict:
    with scope.scope("agent", ScopeType.Agent):
        await llm.execute("chat", LLMRequest({}, {"messages": [{"role": "user", "content": question}]}), model)
        asked = await tools.execute("ask_next", {"question": question}, ask_next)
    return {"services": asked.result["services"] + 1}
