"""Programs for test_collector.py. The first argument names one."""

import json
import sys

from nemo_relay import ScopeType, scope

import relay_compat


def step(text):
    with scope.scope("step", ScopeType.Function, input=text):
        pass


def with_a_huge_span(path):
    with relay_compat.activate(path, close_timeout=60) as activation:
        for number in range(21):
            step("x" * 12_000_000 if number == 10 else "small")
    return activation


def to_zipkin(url):
    from opentelemetry.exporter.zipkin.json import ZipkinExporter

    exporter = relay_compat.open_exporter(ZipkinExporter(endpoint=url), projection="openinference")
    with scope.scope("agent", ScopeType.Agent):
        for _ in range(2000):
            step("small")
    exporter.close(60)
    return exporter


if __name__ == "__main__":
    closed = globals()[sys.argv[1]](sys.argv[2])
    [status] = closed.status()
    outcome = {"release": closed.release, "delivery": closed.report.delivery, "sent": status.sent, "lost": status.lost}
    print("ANSWER", json.dumps(outcome))
