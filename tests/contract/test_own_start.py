"""A program's own `plugin.initialize` has `activate`'s guarantees, in its own line's form."""

from pathlib import Path

from support.documents import atif, atof, document, endpoint, events, file_sink, save, section, traces, trajectories

GLOBAL_FORM = """
relay_compat.written_for("0.6", close_timeout=1)
from nemo_relay import plugin
INHERITED = "plugin.configuration_inherited"  # 0.7 says so of the project file

async def main():
    answer({each["code"] for each in (await plugin.initialize(given["first"]))["diagnostics"]} <= {INHERITED})
    emit("first")
    answer([(each["level"], each["field"]) for each in plugin.validate(given["invalid"])["diagnostics"]])
    try:
        await plugin.initialize(given["bad"])
    except RuntimeError as error:
        answer([isinstance(error, relay_compat.ConfigError), "unwritable-folder" in str(error) or str(error)])
    emit("still-first")
    await plugin.initialize(given["hanging"])
    emit("hanging")
    began = time.monotonic()
    plugin.clear()
    answer([time.monotonic() - began < 8, plugin.report()])
asyncio.run(main())
"""


def test_a_start_replaces_the_last_unless_it_fails_and_clearing_has_a_deadline(relay, receiver):
    collector, hanging = receiver(), receiver(delay=None)
    save(".nemo-relay/plugins.toml", {"version": 1, "components": document(None, atof=atof())["components"]})
    done = relay.run(
        GLOBAL_FORM,
        first=document(4, opentelemetry=traces(endpoint(collector.url, "gen_ai"))),
        bad=document(2, atif={"enabled": True, "output_directory": "/dev/null/a"}),
        invalid=document(2, atof=atof(file_sink(mode="sideways"))),
        hanging=document(2, opentelemetry=section(hanging.url, timeout_millis=20_000)),
    )
    assert done.answers == [True, [["error", "sinks[0].mode"]], [True, True], [True, None]]
    assert collector.span_names == ["invoke_agent first", "invoke_agent still-first"]
    assert [event["name"] for event in events()[::2]] == ["first", "still-first", "hanging"]
    assert "the program's start of Relay failed" in done.err


HANDLE_FORM = """
import gc
relay_compat.written_for("0.9")
from nemo_relay import plugin

async def main():
    await plugin.initialize({"version": None}, "more.toml")
    gc.collect()
    emit("dropped")
    activation = await plugin.initialize(given["document"])
    answer([activation.is_active, sorted(activation.report), activation.report["config"]])
    emit("never-closed")
asyncio.run(main())
"""


def test_a_handle_that_is_dropped_or_never_closed_still_delivers(relay, receiver):
    collector = receiver()
    save("more.toml", document(2, atof=atof()))
    save("~/.config/nemo-relay/plugins.toml", document(2, atof=atof(file_sink("users.jsonl"))))
    done = relay.run(HANDLE_FORM, document=document(1, openinference=section(collector.url)))
    assert done.answer == [True, ["config", "config_paths", "dynamic_plugins", "resolved_config"], {"diagnostics": []}]
    assert {event["name"] for event in events()} == {"dropped"}
    assert {event["name"] for event in events("out/users.jsonl")} == {"never-closed"}
    assert collector.span_names == ["never-closed"]


WITH_A_FILE = """
async def main():
    emit("before")
    async with nemo_relay.plugin.plugin(given["document"]):
        emit("during")
    emit("after")
asyncio.run(main())
"""


def test_runs_file_is_one_more_layer_and_nothing_is_exported_twice(relay, receiver):
    files, programs, shared = receiver(), receiver(), receiver()
    both = {"atof": atof(file_sink(mode="overwrite")), "opentelemetry": section(shared.url)}
    save("a.toml", document(2, openinference=section(files.url), **both))
    program = relay.script(WITH_A_FILE, document=document(2, openinference=section(programs.url), **both))
    relay.warm_python("-m", "relay_compat", "run", "--config", "a.toml", "--written-for", "0.7", program)
    assert files.span_names == shared.span_names == ["after", "before", "during"]
    assert programs.span_names == ["during"]
    assert [event["name"] for event in events()[::2]] == ["before", "during", "after"]


MOVING_AWAY = """
import os
async def main():
    emit("before")
    os.chdir("elsewhere")
    async with nemo_relay.plugin.plugin(given["document"]):
        emit("during")
    emit("after")
asyncio.run(main())
"""


def test_a_restart_keeps_the_files_of_runs_document_whole_and_in_their_place(relay):
    Path("elsewhere").mkdir()
    Path("prices.json").write_text('{"version": 1, "entries": []}')
    spans = traces(file_sinks=[{"output_directory": "out", "filename": "spans.jsonl"}])
    whole = document(4, atof=atof(), atif=atif(), opentelemetry=spans)
    whole["components"].append({"kind": "pricing", "config": {"sources": [{"type": "file", "path": "prices.json"}]}})
    save("a.toml", whole)
    program = relay.script(MOVING_AWAY, document=document(3, atof=atof(file_sink("own.jsonl"))))
    relay.warm_python("-m", "relay_compat", "run", "--config", "a.toml", "--written-for", "0.7", program)
    assert [event["name"] for event in events()[::2]] == ["before", "during", "after"]
    batches = [batch["resourceSpans"][0]["scopeSpans"][0] for batch in events("out/spans.jsonl")]
    assert [span["name"] for batch in batches for span in batch["spans"]] == ["before", "during", "after"]
    assert len(trajectories()) == 3
    assert [path.name for path in Path("elsewhere").rglob("*.*")] == ["own.jsonl"]


MANUAL_EXPORTERS = {
    "old_lib": "from nemo_relay import OpenInferenceConfig, OpenInferenceSubscriber as Subscriber\n"
    "def configure(url):\n    return OpenInferenceConfig()",
    "new_lib": "from nemo_relay import OpenTelemetryConfig, OpenTelemetrySubscriber as Subscriber\n"
    "def configure(url):\n    return OpenTelemetryConfig('gen_ai', url)",
}
EXPORT_BY_HAND = """
relay_compat.written_for(packages={"old_lib": "0.6", "new_lib": "0.11"})
import new_lib, old_lib
for library, url in zip((old_lib, new_lib), given["urls"]):
    config = library.configure(url)
    config.set_header("x-team", "blue")
    subscriber = library.Subscriber(config)
    subscriber.register("spans")
    emit("inside")
    nemo_relay.subscribers.flush()
    answer([subscriber.deregister("spans"), subscriber.deregister("spans")])
    emit("outside")
    subscriber.force_flush()
    subscriber.shutdown()
"""


def test_each_lines_manual_span_exporter_delivers(relay, receiver):
    old, new = receiver(), receiver()
    for name, source in MANUAL_EXPORTERS.items():
        (Path.home() / f"{name}.py").write_text(source)
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": old.url}
    done = relay.run(EXPORT_BY_HAND, env=env, urls=[None, f"{new.url}/v1/traces"])
    assert done.answers == 2 * [[True, False]]
    assert [(span.name, span.attributes["openinference.span.kind"]) for span in old.spans] == [("inside", "AGENT")]
    assert new.span_names == ["invoke_agent inside"]
    assert old.header("x-team") == new.header("x-team") == {"blue"}


CLEARED_IN_A_HURRY = """
from nemo_relay import guardrails, plugin, tools
async def main():
    guardrails.register_tool_sanitize_request("same", 1, lambda name, args: args)
    await plugin.initialize({})
    started, cleared = asyncio.Event(), asyncio.Event()
    async def tool(args):
        started.set()
        await cleared.wait()
    call = tools.execute("in-flight", {}, tool)
    await started.wait()
    plugin.clear()  # from 0.7 it can't finish, since the call needs this loop
    cleared.set()
    await plugin.initialize({})  # the close before it still needs this loop
    await call
    emit("later")
asyncio.run(main())
"""


def test_a_blocking_clear_that_needs_its_own_loop_costs_no_later_events(relay):
    save("a.toml", document(2, atof=atof()))
    program = relay.script(CLEARED_IN_A_HURRY)
    done = relay.warm_python("-m", "relay_compat", "run", "--config", "a.toml", "--written-for", "0.6", program)
    assert events()[-1]["name"] == "later"
    assert "nothing is exported" not in done.err
