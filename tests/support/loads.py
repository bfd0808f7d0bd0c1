"""Programs that strain delivery: python loads.py LOAD KEYWORDS. Each makes the same spans whoever sends them."""

import sys

if sys.argv[1].startswith("gevent"):
    from gevent import monkey

    monkey.patch_all()

import json
import threading
import time

from nemo_relay import LLMRequest, ScopeType, llm, scope

import relay_compat


def emit(number, size=0, pause=0.0):
    for _ in range(number):
        scope.pop(scope.push("agent", ScopeType.Agent, input={"text": "x" * size}))
        if pause:
            time.sleep(pause)


def start_busy_threads(number):
    """They go on until the process ends, as a server's do."""

    def spin():
        while True:
            sum(range(100))

    for _ in range(number):
        threading.Thread(target=spin, daemon=True).start()


def burst():
    emit(600, size=50_000)


def burst_of_huge_spans():
    emit(600, size=200_000)


def steady():
    emit(900, size=15_000, pause=0.003)


def busy():
    llm.call_end(llm.call("model", LLMRequest({}, {"model": "m"})), {})  # older lines need our subscriber from here on
    start_busy_threads(8)
    emit(1000, size=10_000)


def beside_one_busy_thread():
    start_busy_threads(1)
    emit(1000)


def one_large_span():
    emit(1, size=400_000)
    time.sleep(1)
    emit(50, pause=0.01)


def gevent():
    emit(2, pause=0.3)


def gevent_that_never_yields():
    for _ in range(500):
        emit(2)
        sum(range(200_000))


with relay_compat.activate("plugins.toml", **json.loads(sys.argv[2])) as activation:
    globals()[sys.argv[1]]()
codes = sorted({each.code for each in activation.report.findings if each.severity != "info"})
outcome = {"release": activation.release, "delivery": activation.report.delivery, "codes": codes}
print("ANSWER", json.dumps(outcome | {"lost": [each.lost for each in activation.status()]}), flush=True)
