"""A WSGI application that knows nothing of activation; gunicorn.conf.py does that."""

import asyncio

import nemo_relay

from relay_compat import tools


async def agent() -> int:
    with nemo_relay.scope.scope("request", nemo_relay.ScopeType.Agent):
        return await tools.execute("add", [2, 2], sum)


def app(environ, start_response):
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [str(asyncio.run(agent())).encode()]
