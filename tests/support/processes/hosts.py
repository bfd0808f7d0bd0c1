"""Programs that get SIGTERM or end abruptly: python hosts.py HOST [KEYWORDS]. Each prints `ready` for the signal."""

import _thread
import asyncio
import ctypes
import faulthandler
import hashlib
import json
import logging
import multiprocessing
import operator
import os
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import nemo_relay

import relay_compat

KEYWORDS = json.loads(sys.argv[2]) if sys.argv[2:] else {}


def emit(name="agent"):
    with nemo_relay.scope.scope(name, nemo_relay.ScopeType.Agent):
        pass


def start():
    activation = relay_compat.activate("plugins.toml", **KEYWORDS)
    emit()
    return activation


def say(text):
    print(text, flush=True)


def idle(stop=()):
    say("ready")
    while not stop:
        time.sleep(0.01)


def sleeps():
    start()
    idle()


def signal_within(function, *arguments):
    """Gives Python no chance to run a handler between the signal and the call."""
    kill = partial(ctypes.PyDLL(None).kill, os.getpid(), signal.SIGTERM)
    list(map(operator.call, [kill, partial(function, *arguments)]))


def is_in_c():
    start()
    signal_within(hashlib.pbkdf2_hmac, "sha256", b"a", b"b", 2 * 10**9)


def matches_a_pattern():
    start()
    signal_within(re.compile("(a*)*b").match, "a" * 99)


def keeps_the_gil():
    start().flush()
    signal_within(sum, range(10**15))


def holds_a_logging_lock():
    class Slow(logging.Handler):
        def emit(self, record):
            idle()

    start()
    logging.getLogger().addHandler(Slow())
    logging.warning("the signal comes during this call")


def activates_on_a_thread():
    thread = threading.Thread(target=start)
    thread.start()
    thread.join()
    signal_itself()


def signal_itself():
    os.kill(os.getpid(), signal.SIGTERM)
    say("went on")


def signals_itself():
    start()
    signal_itself()


def raises_it_again():
    start()
    stop = []
    found = signal.signal(signal.SIGTERM, lambda *_: stop.append(emit("draining")))
    idle(stop)
    signal.signal(signal.SIGTERM, found)
    signal.raise_signal(signal.SIGTERM)
    say("went on")


def had_an_asyncio_handler():
    async def main():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, print)

    start()
    asyncio.run(main())
    idle()


def chains_or_looks_first():
    def handler(*arguments):
        stop.append(True)
        if callable(found):
            found(*arguments)

    start()
    stop = []
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    found = signal.signal(signal.SIGTERM, handler)
    idle(stop)
    say("checkpoint")


def had_a_handler_before():
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
    start().close()
    start()
    idle()


def ignores_it():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signals_itself()


def dumps_its_stack():
    with Path(os.devnull).open("w") as nowhere:
        faulthandler.register(signal.SIGTERM, nowhere)
        signals_itself()


def dumps_its_stack_after_the_close():
    with start():
        faulthandler.register(signal.SIGTERM, os.open(os.devnull, os.O_WRONLY))
    os.kill(os.getpid(), signal.SIGTERM)
    say("went on")


def exits_in_its_handler():
    start()
    signal.signal(signal.SIGTERM, lambda *_: os._exit(8))
    idle()


def is_signalled_as_it_exits():
    start()

    def signal_once_it_waits():
        while sys._current_frames()[threading.main_thread().ident].f_code.co_name != "wait":
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGUSR1)

    signal.signal(signal.SIGUSR1, lambda *_: sys.exit("went on"))
    _thread.start_new_thread(signal_once_it_waits, ())
    os._exit(9)


def exits_with_a_backlog():
    start()
    nemo_relay.subscribers.register("slow", lambda event: time.sleep(0.01))
    for _ in range(150):
        emit()
    os._exit(9)


def restarts_itself():
    start()
    os.execv(sys.executable, [sys.executable, "-c", "import signal; print(signal.pthread_sigmask(0, []))"])


def becomes_a_command():
    start()
    os.execlpe("echo", "echo", "went on", {"PATH": f"missing{os.pathsep}{os.defpath}"})


def fails_to_become_one():
    start()
    Path("empty").touch(0o700)
    with suppress(OSError):
        os.execv("empty", ["empty"])
    emit("later")
    say("went on")


def has_a_call_in_flight():
    async def model(request):
        say("ready")
        await asyncio.sleep(600)

    async def main():
        start()
        await nemo_relay.llm.execute("model", nemo_relay.LLMRequest({}, {}), model)

    asyncio.run(main())


def is_closing():
    activation = start()
    say("ready")
    activation.close()
    time.sleep(600)


def is_signalled_under_our_lock():
    activation = start()
    activation._session.note_unfinished = partial(os.kill, os.getpid(), signal.SIGTERM)  # a step of the close
    activation.close()
    say("went on")


def terminates_its_children():
    start()
    for _ in range(10):
        child = multiprocessing.get_context("fork").Process(target=sum, args=[range(10**15)])
        child.start()
        child.terminate()
        child.join()
        assert child.exitcode == -signal.SIGTERM
    say("went on")


def is_green():
    import gevent.monkey

    gevent.monkey.patch_all()
    sleeps()


def is_a_containers_first():
    start()
    signal_itself()
    sys.stdin.readline()
    emit("later")


def changes_nothing_for_good():
    def state():
        replaced = (os._exit, os.execv, os.execve)
        return [replaced, os.abort, os.kill, signal.raise_signal, signal.signal, signal.getsignal(signal.SIGTERM)]

    before = state()
    with start():
        assert state()[1:] == before[1:]
    assert state() == before
    idle()


globals()[sys.argv[1]]()
