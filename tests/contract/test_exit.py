"""What is queued is delivered at exit, and the process ends cleanly."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.documents import atof, document, endpoint, events, traces

pytestmark = pytest.mark.exits
SHORT_RUNS = int(os.environ.get("SHORT_RUNS", "4"))


def both_projections(*collectors):
    endpoints = (endpoint(each.url, kind) for each, kind in zip(collectors, ("full", "gen_ai"), strict=False))
    return document(3, atof=atof(), opentelemetry=traces(*endpoints))


def test_an_activation_that_nobody_closed_is_closed_at_exit(relay, receiver):
    collectors = receiver(), receiver()
    done = relay.run(
        "relay_compat.activate(given['whole']); emit(); sys.exit(3)", whole=both_projections(*collectors), check=False
    )
    assert (done.code, [len(each.spans) for each in collectors], len(events())) == (3, [1, 1], 2)


@pytest.mark.timeout(1800)
@pytest.mark.on_every_line_alike
def test_short_runs_under_load_never_crash(relay):
    endings = (
        "with relay_compat.activate(given['whole']):\n    emit()",
        """
        relay_compat.activate(given["whole"])
        async def main():
            await relay_compat.tools.execute("tool", {}, len)
            relay_compat.tools.execute("cancelled", {}, lambda _: asyncio.sleep(60)).cancel()
        asyncio.run(main())
        """,
    )
    scripts = [relay.script(ending, whole=document(3, atof=atof())) for ending in endings]
    with ThreadPoolExecutor(4) as pool:
        codes = pool.map(lambda index: relay.python(scripts[index % 2], check=False).code, range(SHORT_RUNS))
        assert list(codes) == [0] * SHORT_RUNS


@pytest.mark.long
def test_a_thread_that_keeps_emitting_beside_a_hung_call_does_not_hold_up_the_exit(relay, receiver):
    script = """
    import threading
    relay_compat.activate(given["whole"], close_timeout=1)
    has_begun = threading.Event()

    async def hang(arguments):
        has_begun.set()
        await asyncio.sleep(3600)

    async def call():
        await nemo_relay.tools.execute("hung", {}, hang)

    def beat():
        while True:
            nemo_relay.scope.event("beat")
            time.sleep(0.05)

    threading.Thread(target=asyncio.run, args=[call()], daemon=True).start()
    has_begun.wait()
    emit("finished")
    threading.Thread(target=beat, daemon=True).start()
    """
    collector = receiver()
    relay.run(script, whole=document(3, opentelemetry=traces(endpoint(collector.url, "gen_ai"))), timeout=30)

    assert len(collector.spans) == 1
