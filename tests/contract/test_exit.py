"""What is queued is delivered however the process ends, and it ends cleanly."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.documents import atof, document, endpoint, events, traces

pytestmark = pytest.mark.exits
SHORT_RUNS = int(os.environ.get("SHORT_RUNS", "4"))
HANDLERS = {
    "none": ("", -signal.SIGTERM, 1),
    "exits": ("signal.signal(15, lambda *_: sys.exit(7))", 7, 1),
    "ends abruptly": ("signal.signal(15, lambda *_: os._exit(8))", 8, 1),
    "raises it again": ("signal.signal(15, lambda *_: [signal.signal(15, signal.SIG_DFL), os.kill(pid, 15)])", -15, 1),
    "drains": ("signal.signal(15, lambda *_: stop.append(emit()))", 0, 2),
}


def both_projections(*collectors):
    endpoints = (endpoint(each.url, kind) for each, kind in zip(collectors, ("full", "gen_ai"), strict=False))
    return document(3, atof=atof(), opentelemetry=traces(*endpoints))


def terminated(relay, script, **given):
    with relay.start(relay.script(script, **given)) as child:
        assert child.stdout.readline() == "ready\n", child.stderr.read()
        child.terminate()
        return child.wait(60)


def test_an_activation_that_nobody_closed_is_closed_at_exit(relay, receiver):
    collectors = receiver(), receiver()
    done = relay.run(
        "relay_compat.activate(given['whole']); emit(); sys.exit(3)", whole=both_projections(*collectors), check=False
    )
    assert (done.code, [len(each.spans) for each in collectors], len(events())) == (3, [1, 1], 2)


@pytest.mark.parametrize("handler", HANDLERS)
@pytest.mark.on_every_line_alike
def test_sigterm_delivers_and_chains(relay, receiver, handler):
    collector, (install, code, spans) = receiver(), HANDLERS[handler]
    script = f"""
    import signal
    stop, pid = [], os.getpid()
    {install}
    relay_compat.activate(given["whole"], handle_sigterm=True)
    emit()
    print("ready", flush=True)
    while not stop:
        time.sleep(0.01)
    """
    assert terminated(relay, script, whole=both_projections(collector)) == code
    assert (len(collector.spans), len(events())) == (spans, 2 * spans)


def test_sigterm_delivers_with_a_managed_call_in_flight(relay, receiver):
    collector = receiver()
    script = """
    async def tool(arguments):
        print("ready", flush=True)
        await asyncio.sleep(600)
    async def main():
        with relay_compat.activate(given["whole"], handle_sigterm=True, close_timeout=600):
            emit()
            await relay_compat.tools.execute("slow", {}, tool)
    asyncio.run(main())
    """
    assert terminated(relay, script, whole=both_projections(collector)) == -signal.SIGTERM
    assert "agent" in collector.span_names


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


@pytest.mark.on_every_line_alike
def test_sigterm_ends_the_process_while_the_interrupted_code_holds_a_logging_lock(relay, receiver):
    script = """
    import logging
    class Slow(logging.Handler):
        def emit(self, record):
            print("ready", flush=True)
            while True:
                time.sleep(0.01)
    logging.getLogger().addHandler(Slow())
    relay_compat.activate(given["whole"], handle_sigterm=True, close_timeout=0.5)
    emit()
    nemo_relay.subscribers.flush()
    logging.warning("the signal comes during this call")
    """
    assert terminated(relay, script, whole=both_projections(receiver("down"), receiver("down"))) == -signal.SIGTERM


@pytest.mark.on_every_line_alike
def test_closing_puts_back_what_sigterm_handling_changed(relay):
    script = """
    import signal
    def state():
        return [os._exit, os.abort, os.kill, signal.raise_signal, signal.signal, id(signal.getsignal(15))]
    before = state()
    with relay_compat.activate(given["whole"], handle_sigterm=True) as activation:
        os.kill(os.getpid(), 0)  # this ends nothing, so it closes nothing
        emit()
    answer(state() == before)
    """
    assert (relay.run(script, whole=document(3, atof=atof())).answer, len(events())) == (True, 2)
