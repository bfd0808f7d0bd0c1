"""One document of any version delivers the same data to the same places."""

from datetime import date
from pathlib import Path

from support.documents import atif, atof, document, endpoint, events, file_sink, save, section, traces, trajectories

EACH_IN_TURN = """
for whole in given["documents"]:
    with relay_compat.activate(whole) as activation:
        emit(children=1)
    assert activation.report.ok, activation.report
    answer(codes(activation.report))
"""


def senders(receiver):
    return {(span.service, span.scope) for span in receiver.spans}


def test_each_version_keeps_its_outputs_names_and_paths(relay, receiver):
    full, inferred = ({version: receiver() for version in (1, 2, 3, 4)} for _ in range(2))

    def outputs(version):
        file = {"output_directory": "out", "filename": f"{version}.jsonl"}
        fields = {"atif": atif(), "atof": {"enabled": True, **file} if version == 1 else atof(file_sink(**file))}
        if version < 3:
            return fields | {
                "opentelemetry": section(full[version].url),
                "openinference": section(inferred[version].url),
            }
        return fields | {
            "opentelemetry": traces(endpoint(full[version].url), endpoint(inferred[version].url, "openinference"))
        }

    relay.run(
        EACH_IN_TURN, documents=[save(f"{version}.toml", document(version, **outputs(version))) for version in full]
    )
    assert len(trajectories()) == 4
    for version in full:
        assert len(events(f"out/{version}.jsonl")) == 4
        assert full[version].span_names == inferred[version].span_names == ["agent", "step"]
        assert full[version].paths == inferred[version].paths == {"/" if version < 3 else "/v1/traces"}
        assert {span.attributes["openinference.span.kind"] for span in inferred[version].spans} == {"AGENT", "CHAIN"}
    assert senders(full[1]) == senders(full[2]) == {("nemo-relay", "nemo-relay-otel")}
    assert senders(inferred[1]) == senders(inferred[2]) == {("nemo-relay", "nemo-relay-openinference")}
    assert senders(full[3]) == {("unknown_service", "opentelemetry")}
    assert full[4].spans[0].service.startswith("unknown_service:python")


def test_every_transport_delivers_with_its_headers_inside_a_running_loop(relay, receiver):
    posted, lines, socket, stored, http, grpc = map(receiver, ("http", "http", "websocket", "http", "http", "grpc"))
    Path("token").write_text("a%20b\n")
    secrets = {
        "headers": {"x-literal": "one"},
        "header_env": {"x-variable": "TOKEN"},
        "header_file": {"x-file": "token"},
    }
    transports = {"http_post": posted, "ndjson": lines, "websocket": socket}
    whole = document(
        4,
        atof=atof(
            *({"type": "stream", "transport": name, "url": to.url, **secrets} for name, to in transports.items())
        ),
        atif=atif(storage=[{"type": "http", "endpoint": stored.url, **secrets}]),
        opentelemetry=traces(
            endpoint(http.url, **secrets), endpoint(grpc.url, "openinference", transport="grpc", **secrets)
        ),
    )
    script = """
    async def main():
        async with relay_compat.activate(given["whole"]) as activation:
            emit()
        answer([activation.release, activation.report.ok])
    asyncio.run(main())
    """
    assert relay.run(script, whole=whole, env={"TOKEN": "two"}).answer == [relay.version, True]
    assert [len(each.events) for each in (posted, lines, socket)] == [2, 2, 2]
    assert len(stored.requests) == len(http.spans) == len(grpc.spans) == 1
    for each in (posted, lines, socket, stored, http, grpc):
        assert [each.header(name) for name in ("x-literal", "x-variable", "x-file")] == [{"one"}, {"two"}, {"a%20b"}]


def test_marks_and_attribute_mappings_survive_conversion(relay, receiver):
    legacy, typed = receiver(), receiver()
    tuning = {"mark_projection": "tool", "attribute_mappings": [{"key": "nemo_relay.scope_type", "alias": "sort"}]}
    script = """
    for whole in given["documents"]:
        with relay_compat.activate(whole), nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent):
            nemo_relay.scope.event("checkpoint")
    """
    documents = [
        document(2, opentelemetry=section(legacy.url, **tuning)),
        document(3, opentelemetry=traces(endpoint(typed.url, **tuning))),
    ]
    relay.run(script, documents=documents)
    for each in (legacy, typed):
        assert each.span_names == ["agent", "mark:checkpoint"]
        assert "agent" in {span.attributes.get("sort") for span in each.spans}


def test_other_components_start_and_a_dropped_handle_keeps_exporting(relay, receiver):
    collector = receiver()
    whole = document(2, opentelemetry=section(collector.url))
    whole["components"].append({"kind": "counter", "config": {"start": 10}})
    script = """
    import gc
    seen = []
    class Counter:
        def validate(self, config):
            return []
        def register(self, config, context):
            context.register_subscriber("count", lambda event: seen.append(config["start"]))
    unknown = relay_compat.validate(given["whole"]).ok
    nemo_relay.plugin.register("counter", Counter())
    relay_compat.activate(given["whole"])
    gc.collect()
    emit()
    nemo_relay.subscribers.flush()
    answer([unknown, seen])
    """
    assert relay.run(script, whole=whole).answer == [False, [10, 10]]
    assert collector.span_names == ["agent"]


def test_relays_own_exporter_needs_nothing_of_the_sender(relay, receiver):
    collector = receiver()
    script = """
    with relay_compat.activate(given["whole"], reliable=False, spans_as="installed"):
        emit(children=20)
    answer(sorted(name for name in sys.modules if name.startswith(("opentelemetry", "relay_compat._sender"))))
    """
    whole = document(3, opentelemetry=traces(endpoint(collector.url)))
    assert relay.run(script, whole=whole, fresh=True).answer == []
    assert len(collector.spans) == 21


def test_only_the_installed_releases_adapter_can_be_bound(relay):
    script = """
    import importlib
    bound = []
    for adapter in ("adapters_v06", "adapters_v07", "adapters_v08", "adapters_v09"):
        try:
            importlib.import_module(adapter + ".lifecycle")
            bound.append(adapter)
        except relay_compat.RelayCompatError:
            pass
    detection = relay_compat.detect()
    answer([bound == [detection.adapter], detection.version])
    """
    assert relay.run(script).answer == [True, relay.version]


def test_a_fault_that_relay_would_pass_over_stops_the_start(relay, receiver):
    good, bad = receiver(), receiver()
    Path("file").touch()
    Path("out/folder").mkdir(parents=True)
    faults = {
        "credential-unavailable": {
            "opentelemetry": traces(endpoint(good.url), endpoint(bad.url, "openinference", header_env={"a": "UNSET"}))
        },
        "unexpanded-placeholder": {"opentelemetry": traces(endpoint(bad.url, headers={"a": "${TOKEN}"}))},
        "unwritable-folder": {"atif": atif(output_directory="file/below")},
        "relay-refused": {"atof": atof(file_sink("folder"))},
    }
    script = """
    for whole in given["documents"]:
        try:
            relay_compat.activate(whole)
        except relay_compat.ConfigError as problem:
            answer([finding.code for finding in problem.findings if finding.severity == "error"])
    emit()
    answer(len(python_threads()))
    """
    done = relay.run(script, documents=[document(3, **fields) for fields in faults.values()])
    assert done.answers == [*([code] for code in faults), 1]
    assert not good.requests and not bad.requests


def test_logs_are_delivered_or_reported_as_lost(relay, receiver):
    collector = receiver()
    whole = document(4, opentelemetry=traces(endpoint(collector.url), logs={"enabled": True}))
    script = """
    with relay_compat.activate(given["whole"], allow_loss=True) as activation:
        with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent):
            nemo_relay.scope.event("checkpoint")
    answer(codes(activation.report))
    """
    said = relay.run(script, whole=whole).answer
    expected = ({"/v1/traces", "/v1/logs"}, []) if relay.since("0.8") else ({"/v1/traces"}, ["unsupported-by-release"])
    assert (collector.paths, said) == expected


def test_a_path_that_leaves_its_folder_names_the_same_place_everywhere(relay):
    sinks = file_sink("../beside.jsonl"), file_sink(str(Path("absolute.jsonl").absolute()))
    relay.run(EACH_IN_TURN, documents=[document(2, atof=atof(*sinks), atif=atif(output_directory="../above"))])
    assert len(trajectories("../above")) == 1
    assert len(events("beside.jsonl")) == len(events("absolute.jsonl")) == 4


def test_files_as_people_write_them(relay, receiver):
    collector = receiver()
    Path("token").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    otlp = traces(endpoint(collector.url, header_file={"x-key": "token"}))
    whole = document(
        4, atof=atof(file_sink("below/a.jsonl")), atif=atif(extra={"since": date(2026, 1, 2)}), opentelemetry=otlp
    )
    relay.run(EACH_IN_TURN, documents=[save("a.toml", whole)])
    assert (collector.header("x-key"), len(events("out/below/a.jsonl"))) == ({"secret"}, 4)
    assert trajectories()[0]["agent"]["extra"] == {"since": "2026-01-02"}


def test_changing_the_working_directory_moves_no_output(relay):
    script = """
    os.mkdir("elsewhere")
    with relay_compat.activate(given["whole"]):
        os.chdir("elsewhere")
        emit()
    """
    relay.run(script, whole=document(3, atof=atof(), atif=atif()))
    assert (len(events()), len(trajectories()), [*Path("elsewhere").iterdir()]) == (2, 1, [])
