"""Programs that work beside Relay's native threads, whatever ours do: python rough_hosts.py HOST."""

import logging
import signal
import socket
import sys
import threading
import time
from pathlib import Path
from unittest import mock

import nemo_relay

import relay_compat


def emit(name="agent", size=0):
    with nemo_relay.scope.scope(name, nemo_relay.ScopeType.Agent, input={"text": "x" * size}):
        pass


def waits_for_its_threads(activation):
    emit()
    activation.flush()
    deadline = time.monotonic() + 10
    while threading.active_count() > 1 and time.monotonic() < deadline:
        time.sleep(0.01)
    assert threading.enumerate() == [threading.main_thread()]


def patches_gevent_late(activation):
    import gevent.monkey

    emit()
    activation.flush()
    gevent.monkey.patch_all(ssl=False)


def dies_of_sigpipe(activation):
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    emit(size=8_000_000)  # more than a socket takes at once
    activation.flush(3)
    assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == set()


def forbids_sockets(activation):
    class Guarded(socket.socket):  # as pytest-socket's
        def __new__(cls, family=socket.AF_INET, *arguments, **keywords):
            if family != socket.AF_UNIX:
                raise RuntimeError("a test tried to use a socket")
            return super().__new__(cls)

    with mock.patch("socket.socket", Guarded):
        emit()
        assert activation.flush().delivery == "ok"


def records_its_requests(activation):
    import vcr

    with vcr.use_cassette("cassette.yaml"):
        emit()
        assert activation.flush().delivery == "ok"
    assert not Path("cassette.yaml").exists()


def sends_its_log_to_relay(activation):
    handler = logging.Handler()
    handler.emit = lambda record: emit("log")
    handler.addFilter(lambda record: record.name != "asyncio")
    logging.basicConfig(level=logging.DEBUG, handlers=[handler])
    emit()
    activation.flush()


with relay_compat.activate("plugins.toml") as running:
    globals()[sys.argv[1]](running)
print(running.report.delivery)
