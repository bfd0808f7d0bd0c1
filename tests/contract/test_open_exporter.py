"""`open_exporter` gives the same data, and the same errors, on every release."""

import json
import textwrap
from pathlib import Path

from support.documents import endpoint, events, file_sink, trajectories

PROJECTIONS = ("full", "openinference", "gen_ai")
HELPERS = """
from pathlib import Path
from nemo_relay import LLMRequest, ScopeType, llm, scope
from relay_compat import config, guardrails, open_exporter, subscribers, tools

def chat(text):
    content = {"model": "m", "messages": [{"role": "user", "content": text}]}
    with scope.scope(text, ScopeType.Agent):
        handle = llm.call("chat", LLMRequest({"Authorization": "Bearer PROVIDER-KEY"}, content))
        llm.call_end(handle, {"choices": [{"message": {"content": "reply"}}]})

def verdict(report):
    return [report.delivery, sorted(set(codes(report)))]

def refusal(*arguments, **keywords):
    try:
        open_exporter(*arguments, **keywords).close()
    except relay_compat.ConfigError as error:
        return [[finding.code, finding.field] for finding in error.findings if finding.severity == "error"]
    except relay_compat.RelayCompatError as error:
        return str(error)
"""


def run(relay, script, **given):
    return relay.run(HELPERS + textwrap.dedent(script), **given)


def test_every_kind_delivers_its_window(relay, receiver):
    collectors, stream, ambient = {kind: receiver() for kind in PROJECTIONS}, receiver(), receiver()
    Path("token").write_text("from%20file\n")
    headers = {"headers": {"x-plain": "plain"}, "header_env": {"x-env": "TOKEN"}, "header_file": {"x-file": "token"}}
    done = run(
        relay,
        """
        chat("too-early")
        exporters = [
            *(open_exporter(config.Endpoint(**each)) for each in given["endpoints"]),
            open_exporter(given["stream"]),
            open_exporter(config.AtofFile(output_directory=Path("out"), filename="events.jsonl"), name="file"),
            open_exporter(config.Atif(output_directory="trajectories", agent_name="tester")),
        ]
        chat("flushed")
        answer([exporter.flush().delivery for exporter in exporters])
        answer(["flushed" in exporter.path.read_text() for exporter in exporters[-2:]])
        answer(refusal(config.AtofFile(output_directory="out", filename="events.jsonl", mode="overwrite"), name="file"))
        chat("closed")
        reports = [exporter.close() for exporter in exporters]
        assert reports == [exporter.close() for exporter in exporters] == [each.flush() for each in exporters]
        answer([verdict(report) for report in reports])
        chat("too-late")
        open_exporter(config.AtofFile(output_directory="again"), name="file").close()
        """,
        env={
            "TOKEN": "from-env",
            "OTEL_EXPORTER_OTLP_ENDPOINT": ambient.url,
            "OTEL_EXPORTER_OTLP_HEADERS": "x-stray=1",
        },
        endpoints=[endpoint(each.url, kind, service_version="1", **headers) for kind, each in collectors.items()],
        stream={"type": "stream", "url": stream.url, **headers},
    )
    flushed, written, same_name, closed = done.answers
    assert flushed == ["ok"] * 6
    assert [delivery for delivery, _ in closed] == flushed
    assert closed[0][1] == ["environment-hidden"]
    assert written == [True, True]
    assert "'file' exists already" in same_name

    for collector in (*collectors.values(), stream):
        sent = [collector.header(name) for name in ("x-plain", "x-env", "x-file", "x-stray")]
        assert sent == [{"plain"}, {"from-env"}, {"from%20file"}, {None}]
    for collector in collectors.values():
        assert [len(collector.spans), collector.paths] == [4, {"/v1/traces"}]
        senders = {
            (span.service.partition(":")[0], span.resource["service.version"], span.scope) for span in collector.spans
        }
        assert senders == {("unknown_service", "1", "opentelemetry")}
    assert collectors["gen_ai"].span_names == ["chat m", "chat m", "invoke_agent closed", "invoke_agent flushed"]
    assert all("openinference.span.kind" in span.attributes for span in collectors["openinference"].spans)
    [trajectory] = trajectories()
    assert events() == stream.events == trajectory["extra"]["observed_events"]
    assert [event["name"] for event in events()[::4]] == ["flushed", "closed"]
    assert [step["message"] for step in trajectory["steps"]] == ["flushed", "reply", "closed", "reply"]
    assert trajectory["agent"] == {"name": "tester", "version": relay.version, "model_name": "unknown"}
    assert "PROVIDER-KEY" not in json.dumps([events(), trajectory]) + str(collectors["full"].bytes)
    assert ambient.requests == []


def test_settings_are_honoured_or_named(relay, receiver):
    batched, marked, grpc = receiver(), receiver(), receiver("grpc")
    Path("a-file").touch()
    done = run(
        relay,
        """
        with open_exporter(given["batched"]) as exporter:
            emit(children=3)
        with open_exporter(given["marked"]) as exporter, scope.scope("agent", ScopeType.Agent):
            scope.event("note")
        answer(codes(exporter.report))
        answer([refusal(each) for each in given["refused"]])
        answer([refusal(given["plain_http"] | more) for more in ({}, {"insecure_http_hosts": ["collector.localhost"]})])
        answer(codes(open_exporter(given["labelled"]).close()))
        try:
            with open_exporter({"include_llm_requests": False, "include_observed_events": False}) as exporter:
                chat("lean")
            answer([word in exporter.path.read_text() for word in ("lean", "llm_request", "observed_events")])
        except relay_compat.ConfigError as error:
            answer(codes(error))
        with open_exporter(given["grpc"]):
            emit()
        """,
        batched=endpoint(batched.url, max_export_batch_size=1),
        marked=endpoint(marked.url, mark_projection="tool", servce_name="typo"),
        grpc=endpoint(grpc.url, transport="grpc"),
        plain_http=endpoint(batched.url.replace("127.0.0.1", "collector.localhost")),
        labelled={"type": "stream", "url": batched.url, "name": "label"},
        refused=[
            endpoint(marked.url, header_env={"authorization": "UNSET"}),
            endpoint("not a url"),
            {"type": "stream"},
            {"output_directory": "out", "filename": "no-type.jsonl"},
            {},
            "plugins.toml",
            {"enabled": False, "output_directory": "out"},
            {"storage": [{"type": "http", "endpoint": marked.url}]},
            file_sink(output_directory="a-file"),
        ],
    )
    assert [len(batched.spans), len(batched.requests)] == [4, 4]
    assert marked.span_names == ["agent", "mark:note"]
    warned, refused, plain_http, label, lean = done.answers
    assert warned == ["unknown-field"]
    assert refused == [
        [["credential-unavailable", "header_env.authorization"]],
        [["invalid-url", "endpoint"]],
        [["invalid-value", "url"]],
        [["invalid-value", "type"]],
        [["invalid-value", "type"]],
        [["invalid-value", "destination"]],
        [["invalid-value", "enabled"]],
        [["needs-activate", "storage"]],
        [["unwritable-folder", "output_directory"]],
    ]
    no_tls = [["plain-http", "endpoint"]] if relay.since("0.9") else None
    assert plain_http == [no_tls, None]
    assert label == []
    assert lean == [True, False, False] if relay.since("0.11") else "unsupported-by-release" in lean
    assert grpc.span_names == ["agent"]


def test_faults_are_reported_and_nothing_hangs(relay, receiver):
    good, at_exit, refusing, hung = receiver(), receiver(), receiver(status=401), receiver(delay=None)
    done = run(
        relay,
        """
        seen = {}
        async def main():
            guardrails.register_tool_sanitize_request("clean", 0, lambda name, args: {})
            async with open_exporter(given["good"]) as exporter:
                emit("idle")
                seen["idle loop"] = exporter.flush().ok
                tools.call_end(tools.call("queued", {}), {})
                seen["needed loop"] = codes(exporter.flush(0.2))
                seen["async"] = codes(await exporter.flush_async())
            seen["closed"] = codes(exporter.report)
            exporter = open_exporter(given["file"])
            tools.call_end(tools.call("queued", {}), {})
            seen["blocking close"] = codes(exporter.close(0.2))
            emit("too-late")
            seen["finished later"] = verdict(await exporter.aclose(10))
        asyncio.run(main())

        try:
            with open_exporter(given["refusing"]) as exporter:
                emit()
                seen["refused"] = verdict(exporter.flush())
                raise KeyError("the application's")
        except KeyError:
            seen["refused, closed"] = exporter.report.delivery
        with open_exporter(given["refusing"]) as exporter:
            emit()
        seen["refused on closing"] = exporter.report.delivery

        exporter = open_exporter(given["hung"])
        emit()
        seen["hung"] = [codes(exporter.flush(0.1)), exporter.close(0.1).delivery == "ok"]
        exporter.close(10)

        exporter = open_exporter(given["at_exit"])
        emit("unclosed")
        if not os.fork():
            try:
                exporter.flush()
            except relay_compat.RelayCompatError as error:
                answer(["post_fork" in text for text in (str(error), refusal(given["file"]), str(exporter.close()))])
            sys.exit()
        os.wait()
        answer(seen)
        """,
        good=endpoint(good.url),
        file=file_sink(),
        refusing=endpoint(refusing.url),
        hung=endpoint(hung.url, timeout_millis=600),
        at_exit=endpoint(at_exit.url),
    )
    in_child, seen = done.answers
    assert seen == {
        "idle loop": True,
        "needed loop": ["flush-timeout"] * relay.since("0.7"),
        "async": [],
        "closed": [],
        "blocking close": ["close-timeout"] * relay.since("0.7"),
        "finished later": ["ok", []],
        "refused": ["failed", ["delivery-failed"]],
        "refused, closed": "failed",
        "refused on closing": "failed",
        "hung": [["flush-timeout"], False],
    }
    assert good.span_names == ["idle", "queued"]
    assert [event["name"] for event in events()] == ["queued", "queued"]
    assert in_child == [True] * 3
    assert at_exit.span_names == ["unclosed"]
