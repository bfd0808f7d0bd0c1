"""The same document, program and collector, with Relay's own exporter and with the sender: we never deliver less."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from relay_compat._sender import wire
from support.children import Finished
from support.collectors import Reply
from support.documents import atof, document, endpoint, events, file_sink, save, traces

PROGRAM = Path(__file__).parents[1] / "support" / "loads.py"
RELAYS_OWN = {"reliable": False, "spans_as": "installed"}
PATIENT = {"close_timeout": 90}  # other tests may be taking the processor

pytestmark = [pytest.mark.on_every_line_alike, pytest.mark.timeout(300)]


class Counting:
    """A collector that keeps only the ids of what it takes."""

    def __init__(self, receiver, delay=0, longest_request=None):
        self.ids, self._delay, self._longest = [], delay, longest_request
        self._server = receiver("scripted http_binary", reply=self._reply)
        self.url = self._server.url

    def _reply(self, request):
        self._server.requests.clear()
        if self._longest and len(request.body) > self._longest:
            return Reply(0)
        self.ids += [wire.span_head(span).span_id for span in wire.unpack(request.body)]
        time.sleep(self._delay)
        return Reply()


def run(relay, load, keywords, **sections):
    save("plugins.toml", document(4, **sections))
    outcome = relay.python(PROGRAM, load, json.dumps(keywords | PATIENT), timeout=140).answer
    assert outcome["release"] == relay.version
    return outcome


@pytest.mark.parametrize(
    ("load", "behaviour", "made"),
    [
        ("burst", {}, 600),
        pytest.param("burst_of_huge_spans", {}, 600, marks=pytest.mark.long),
        pytest.param("steady", {"delay": 0.3}, 900, marks=pytest.mark.long),
        pytest.param("busy", {}, 1001, marks=pytest.mark.long),
        pytest.param("gevent", {}, 2, marks=pytest.mark.long),
    ],
)
def test_every_span_arrives_once(relay, receiver, load, behaviour, made):
    relays, ours = Counting(receiver, **behaviour), Counting(receiver, **behaviour)
    run(relay, load, RELAYS_OWN, opentelemetry=traces(endpoint(relays.url)))
    outcome = run(relay, load, {}, opentelemetry=traces(endpoint(ours.url)))

    assert len(set(relays.ids)) <= len(set(ours.ids)) == len(ours.ids) == made
    assert (outcome["delivery"], outcome["codes"]) == ("ok", [])


@pytest.mark.long
def test_a_request_that_is_always_reset_costs_only_itself(relay, receiver):
    collector = Counting(receiver, longest_request=300_000)
    outcome = run(relay, "one_large_span", {}, opentelemetry=traces(endpoint(collector.url)))

    assert len(set(collector.ids)) == len(collector.ids) == 50
    assert outcome["codes"] in (["delivery-failed"], ["spooled"])


@pytest.mark.long
@pytest.mark.parametrize("load", ["beside_one_busy_thread", "gevent_that_never_yields"])
def test_a_stream_keeps_up_beside_a_busy_thread(relay, receiver, load):
    stream = receiver()
    outcome = run(relay, load, {}, atof=atof(file_sink(), {"type": "stream", "url": stream.url}))

    assert stream.events == events()
    assert (len(events()), outcome["delivery"]) == (2000, "ok")


def test_with_no_loopback_relay_serves_what_it_can_and_the_rest_is_refused(relay):
    unshare = [shutil.which("unshare") or "unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace")
    save("plugins.toml", document(4, opentelemetry=traces(file_sinks=[{"output_directory": "out"}])))
    command = [*unshare, sys.executable, PROGRAM, "one_large_span", "{}"]
    ended = subprocess.run(command, env=relay.environment(), capture_output=True, text=True)
    done = Finished(ended.returncode, ended.stdout, ended.stderr)

    assert "[needs-relay-exporter]" in done.err
    if relay.since("0.10"):
        assert sum(path.read_text().count('"spanId"') for path in Path("out").iterdir()) == 51
    else:
        assert (done.code, "ConfigError" in done.err) == (1, True)
