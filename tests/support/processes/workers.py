"""A program with worker processes, which knows nothing of relay-compat: python workers.py POOL METHOD"""

import asyncio
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import nemo_relay

JOBS = range(4)


def job(number):
    async def ask():
        await nemo_relay.llm.execute("model", nemo_relay.LLMRequest({}, {}), lambda request: {"text": "x" * 20_000})

    with nemo_relay.scope.scope(f"job-{number}", nemo_relay.ScopeType.Agent):
        asyncio.run(ask())
    return number


def pool(context):
    with context.Pool(2) as workers:
        return workers.map(job, JOBS)


def recycling_pool(context):
    with context.Pool(1, maxtasksperchild=1) as workers:
        return workers.map(job, JOBS, chunksize=1)


def executor(context):
    with ProcessPoolExecutor(2, context) as workers:
        return list(workers.map(job, JOBS))


if __name__ == "__main__":
    print(globals()[sys.argv[1]](multiprocessing.get_context(sys.argv[2])))
    names = []
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # it has just ended
            names.append((thread / "comm").read_text())
    print([name for name in names if name.startswith(("tokio", "nemo"))])
