"""A WSGI and an ASGI application, which know nothing of relay-compat. Each answers with its process id."""

import asyncio
import os
import threading

import nemo_relay

# Greenlets share a thread, which runs one asyncio loop at a time. The lock is made in the worker, after gevent's patch.
_locks = {}


async def agent():
    async def model(request):
        return {"process": os.getpid()}

    with nemo_relay.scope.scope("request", nemo_relay.ScopeType.Agent):
        answer = await nemo_relay.llm.execute("model", nemo_relay.LLMRequest({}, {}), model)
    return str(answer["process"]).encode()


def wsgi(environ, start_response):
    start_response("200 OK", [])
    with _locks.setdefault(os.getpid(), threading.Lock()):
        return [asyncio.run(agent())]


async def asgi(scope, receive, send):
    body = await agent()
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})
