"""A file on its own release and the migrated file on another, both on Relay alone, deliver the same."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from relay_compat._verify import otlp

PROJECT, USER = ".nemo-relay/plugins.toml", "~/.config/nemo-relay/plugins.toml"
# Relay finds and parses the files itself. The script ends abruptly, since Relay may crash in a normal exit.
AGENT = """
    from nemo_relay import plugin

    async def main():
        started = await plugin.initialize({})
        with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent):
            nemo_relay.scope.event("checkpoint")
            nemo_relay.scope.event("noise")
            with nemo_relay.scope.scope("step", nemo_relay.ScopeType.Function):
                pass
        await (started.close() if hasattr(started, "close") else asyncio.to_thread(plugin.clear))
        os._exit(0)

    asyncio.run(main())
"""
START = '[[components]]\nkind = "observability"\nenabled = true\n'
V1_TABLES = """
[components.config]
version = 1
[components.config.atof]
enabled = true
output_directory = "out"
[[components.config.atof.endpoints]]
url = "URL/events"
headers = { x-key = "stream" }
[components.config.openinference]
enabled = true
endpoint = "URL"
[components.config.openinference.headers]
x-key = "phoenix"
"""
V2_DOTTED = """
config.version = 2
config.opentelemetry.enabled = true
config.opentelemetry.endpoint = "URL?tenant=a"
config.opentelemetry.mark_projection = "tool"
config.opentelemetry.mark_exclude_names = ["noise"]
config.opentelemetry.attribute_mappings = [{ key = "nemo_relay.scope_type", alias = "app.kind" }]
config.openinference.enabled = false
config.openinference.endpoint = "URL/off"
config.atif = { enabled = true, output_directory = "out", filename_template = "./run-{session_id}.json" }
"""
V2_INLINE = """
[components.config]
openinference = { enabled = true, endpoint = "URL/b", resource_attributes = { team = "b" } } # Phoenix
opentelemetry = { enabled = true, endpoint = "URL/a", service_name = "app", headers.x-key = "a" } # Jaeger
"""
V4_LIST = """
[components.config.opentelemetry]
enabled = true
traces = [
  { type = "openinference", endpoint = "URL", service_name = "app", scheduled_delay_millis = 10 },
  { type = "full", endpoint = "URL/", service_name = "app", headers = { x-key = "a" } }, # Jaeger
]
"""
ATOF_ONLY = 'config = { version = 2, atof = { enabled = true, sinks = [{ type = "stream", url = "URL/events" }] } }\n'


class Delivery(NamedTuple):
    spans: list
    events: list
    files: list


def deliver(relay, collector):
    relay.run(AGENT)
    requests, collector.requests = collector.requests, []
    events = [
        (request.headers.get("x-key"), json.loads(line)["name"])
        for request in requests
        if request.path == "/events"
        for line in request.body.splitlines()
    ]
    spans = [
        (request.path, request.headers.get("x-key"), span.name, span.service, span.scope, *map(str, details))
        for request in requests
        if request.path != "/events"
        for span in otlp.spans([request.body])
        for details in [(span.resource.get("team"), span.attributes.get("app.kind"), len(span.proto.events))]
    ]
    files = [(path.suffix, path.name[:4], path.read_text().count('"checkpoint"')) for path in Path("out").glob("*")]
    shutil.rmtree("out", ignore_errors=True)
    return Delivery(sorted(spans, key=str), sorted(events, key=str), sorted(files))


def place(name, text, collector):
    path = Path(name).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(START + text.replace("URL", collector.url))
    return path


@pytest.mark.parametrize(
    ("text", "own", "targets", "counts"),
    [
        (V1_TABLES, "0.5.0", ["0.6.0", "0.7.3", "0.11.2"], (2, 6, 1)),
        (V2_DOTTED, "0.6.0", ["0.7.0", "0.9.4"], (3, 0, 1)),
        (V2_INLINE, "0.6.0", ["0.7.3", "0.8.4", "0.10.4"], (4, 0, 0)),
        (V4_LIST, "0.11.2", ["0.7.3", "0.6.0"], (4, 0, 0)),
    ],
    ids=["v1 tables", "v2 dotted keys", "v2 inline tables", "v4 list"],
)
def test_a_migrated_file_delivers_the_same(cli, release, receiver, text, own, targets, counts):
    collector = receiver()
    place(USER, text, collector)
    before = deliver(release(own), collector)
    assert tuple(map(len, before)) == counts
    for target in targets:
        assert cli("migrate", place(USER, text, collector), "--to", target, "--write").code == 0
        assert deliver(release(target), collector) == before, target


def test_layers_that_are_migrated_deliver_the_same(cli, release, receiver):
    collector = receiver()
    paths = place(PROJECT, V2_INLINE, collector), place(USER, ATOF_ONLY, collector)
    before = deliver(release("0.6.0"), collector)
    assert cli("migrate", *paths, "--to", "0.7.3", "--write").code == 0
    assert (len(before.spans), len(before.events)) == (4, 6)
    assert deliver(release("0.7.3"), collector) == before


@pytest.mark.parametrize(
    ("user", "events", "one_at_a_time"),
    [("config.atof.enabled = false", 0, 6), (ATOF_ONLY, 6, 12)],
    ids=["opt-out", "twice"],
)
def test_layers_are_refused_for_a_true_reason(cli, release, receiver, user, events, one_at_a_time):
    collector = receiver()

    def layers():
        return place(PROJECT, ATOF_ONLY, collector), place(USER, user, collector)

    assert cli("migrate", *layers(), "--to", "0.7.3", "--write").code == 1
    assert len(deliver(release("0.6.0"), collector).events) == events
    assert [cli("migrate", path, "--to", "0.7.3", "--write").code for path in layers()] == [0, 0]
    assert len(deliver(release("0.7.3"), collector).events) == one_at_a_time
    assert cli("migrate", *layers(), "--to", "0.7.3", "--write", "--allow-loss").code == 0
    assert len(deliver(release("0.7.3"), collector).events) == events
