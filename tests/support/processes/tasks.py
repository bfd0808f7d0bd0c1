"""A Celery application, which knows nothing of relay-compat. Its broker is a folder."""

import asyncio
import os
from pathlib import Path

import nemo_relay
from celery import Celery

app = Celery("tasks", broker="filesystem://")
folders = dict.fromkeys(("data_folder_in", "data_folder_out"), "queue")
app.conf.broker_transport_options = folders | {"control_folder": "control", "polling_interval": 0.05}


@app.task
def turn(number):
    async def ask():
        await nemo_relay.llm.execute("model", nemo_relay.LLMRequest({}, {}), lambda request: {"text": "x" * 20_000})

    with nemo_relay.scope.scope(f"turn-{number}", nemo_relay.ScopeType.Agent):
        asyncio.run(ask())
    Path("done", str(number)).write_text(f"{os.getpid()} {nemo_relay.__file__}\n")
