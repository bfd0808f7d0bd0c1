"""The sender runs in Python, where Relay's exporters don't. The host's patches and habits must make no difference."""

import socket
import threading
from pathlib import Path

import pytest

from support.documents import document, endpoint, save, traces

pytestmark = [pytest.mark.on_every_line_alike, pytest.mark.long]
HOSTS = Path(__file__).parents[1] / "support" / "processes" / "rough_hosts.py"


@pytest.mark.parametrize(
    "host",
    [
        "waits_for_its_threads",
        "patches_gevent_late",
        "forbids_sockets",
        "records_its_requests",
        "sends_its_log_to_relay",
    ],
)
def test_the_host_notices_nothing_and_its_span_arrives(relay, receiver, host):
    collector = receiver()
    save("plugins.toml", document(4, opentelemetry=traces(endpoint(collector.url))))
    done = relay.python(HOSTS, host)
    assert (done.out, done.err, collector.span_names) == ("ok\n", "", ["agent"])


def test_a_collector_that_hangs_up_sends_the_host_no_sigpipe(relay):
    def hang_up():
        with server.accept()[0] as connection:
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=hang_up, daemon=True).start()
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        save("plugins.toml", document(4, opentelemetry=traces(endpoint(url, timeout_millis=100))))
        assert relay.python(HOSTS, "dies_of_sigpipe").out == "unknown\n"
