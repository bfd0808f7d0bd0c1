"""One activation for an ASGI application's lifespan: RELAY_COMPAT_CONFIG=v3.toml uvicorn asgi_app:app"""

from contextlib import asynccontextmanager

import nemo_relay
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

import relay_compat
from relay_compat import tools


@asynccontextmanager
async def lifespan(app):
    async with relay_compat.activate():
        yield


async def agent(request):
    with nemo_relay.scope.scope("request", nemo_relay.ScopeType.Agent):
        return PlainTextResponse(str(await tools.execute("add", [2, 2], sum)))


app = Starlette(routes=[Route("/", agent)], lifespan=lifespan)
