"""Emits large events in several processes: python writers.py NAME COUNT [FORKS]. It waits for a line at each stage."""

import os
import sys

import nemo_relay

import relay_compat


def emit(name, count):
    for _ in range(count):
        with nemo_relay.scope.scope(name, nemo_relay.ScopeType.Agent, input={"text": "x" * 20_000}):
            pass
    nemo_relay.subscribers.flush()


name, count, forks = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 0
with relay_compat.activate("plugins.toml", reliable=not name.startswith("raw")) as activation:
    emit(name, 1)
    activation.flush()
    print("started", flush=True)
    sys.stdin.readline()
    for index in range(forks):
        if not os.fork():
            emit(f"{name}-{index}", count)
            os._exit(0)
    emit(name, count - 1)
    for _ in range(forks):
        os.wait()
print(activation.report.delivery)
