"""The OpenTelemetry Collector's own receivers take each release's data. They run in otel-tui, which embeds them."""

import os
import pty
import re
import socket
import subprocess
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from real.servers import eventually, get

from support.documents import document, endpoint, save, traces

ENDPOINTS = {"http_binary": "http://127.0.0.1:4318", "grpc": "http://127.0.0.1:4317"}
PROJECTIONS = ("full", "openinference", "gen_ai")
PROGRAMS = Path(__file__).parent / "collector_programs.py"
COUNTER = re.compile(r'^otelcol_receiver_accepted_spans\w*\{.*receiver="(\w+)".*transport="(\w+)".*\} (\d+)$', re.M)

pytestmark = pytest.mark.timeout(400)


def accepted():
    """The Collector's own count of spans, by receiver and transport."""
    counters = COUNTER.findall(get("http://127.0.0.1:8888/metrics").decode())
    return Counter({f"{receiver} {transport}": int(number) for receiver, transport, number in counters})


@pytest.fixture(autouse=True)
def collector(monkeypatch):
    screen, terminal = pty.openpty()
    command = ["setsid", "--ctty", "otel-tui", "--host", "127.0.0.1", "--enable-zipkin"]
    monkeypatch.setenv("COLLECTOR_LOGIN", "Bearer made-up")
    env = {**os.environ, "TERM": "xterm", "AUTH_TOKEN": "made-up"}

    def keep_reading():
        with suppress(OSError):
            while os.read(screen, 2**16):
                pass

    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, env=env) as server:
        os.close(terminal)
        threading.Thread(target=keep_reading, daemon=True).start()
        try:
            eventually(lambda: server.poll() is not None or all(map(is_listening, (4317, 4318, 8888, 9411))))
            assert server.poll() is None, "the Collector has exited"
            yield
        finally:
            server.kill()


def is_listening(port):
    socket.create_connection(("127.0.0.1", port)).close()
    return True


def endpoints(transport, *projections, **fields):
    tables = (endpoint(ENDPOINTS[transport], projection, transport=transport, **fields) for projection in projections)
    return save("collector.toml", document(4, opentelemetry=traces(*tables)))


def receiver_of(transport):
    return f"otlp {transport.removesuffix('_binary')}"


@pytest.mark.parametrize("transport", ENDPOINTS)
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_every_projection_is_taken_and_confirmed(run_agents, relays, transport, compression):
    for projection in PROJECTIONS:
        path = endpoints(transport, projection, header_env={"authorization": "COLLECTOR_LOGIN"})
        reports = run_agents(path, env={"OTEL_EXPORTER_OTLP_COMPRESSION": compression})

        assert {report["delivery"] for report in reports.values()} == {"ok"}, reports
    assert accepted() == {receiver_of(transport): 3 * len(PROJECTIONS) * len(relays)}


@pytest.mark.parametrize("transport", ENDPOINTS)
def test_a_wrong_token_is_a_failure(run_agents, transport):
    reports = run_agents(endpoints(transport, "full", headers={"authorization": "Bearer wrong"}))

    assert {report["delivery"] for report in reports.values()} == {"failed"}
    assert accepted().total() == 0


@pytest.mark.parametrize("transport", ENDPOINTS)
def test_a_span_past_its_size_limit_costs_only_itself(relays, transport):
    path = endpoints(transport, "openinference", header_env={"authorization": "COLLECTOR_LOGIN"})
    got = relays[-1].python(PROGRAMS, "with_a_huge_span", path).answer

    assert (got["sent"], got["lost"], accepted()) == (20, 1, {receiver_of(transport): 20})


def test_zipkins_exporter_delivers_a_burst(relays):
    for relay in relays:
        got = relay.python(PROGRAMS, "to_zipkin", "http://127.0.0.1:9411/api/v2/spans").answer

        assert got == {"release": relay.version, "delivery": "ok", "sent": 2001, "lost": 0}
    assert accepted() == {"zipkin http_v2_json": 2001 * len(relays)}
