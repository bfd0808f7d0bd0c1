"""`verify -- PROGRAM` on real releases. A test's real destination is a receiver that must stay empty."""

import json
import os
import sys
import textwrap
import venv
from pathlib import Path

import pytest

from relay_compat._verify import redirecting
from support.documents import atif, atof, document, endpoint, file_sink, save, section, traces

PRELUDE = """\
import asyncio, json, os, subprocess, sys
import nemo_relay as relay
from relay_compat._runtime import exits
exits.guard()  # or Relay's threads may crash a loaded machine's interpreter as it ends
given = json.loads({given!r})
is_old = "clear" in dir(relay.plugin)
def emit(*names):
    if names:
        with relay.scope.scope(names[0], relay.ScopeType.Agent, input={{"prompt": "PAYLOAD"}}):
            emit(*names[1:])
def under(document, *names, **more):
    async def main():
        async with (relay.plugin.plugin if is_old else relay.plugin.activate)(document, **more):
            emit(*names)
    asyncio.run(main())
"""


def script(source, name="program.py", **given):
    path = Path.home() / name
    path.write_text(PRELUDE.format(given=json.dumps(given)) + textwrap.dedent(source))
    return path


@pytest.fixture
def verify(cli, release):
    def run(program, *versions, options=(), as_json=True):
        words = program if isinstance(program, list) else [sys.executable, program]
        releases = (f"--relay={release(each).version}" for each in versions)
        return cli("verify", *releases, *options, *(["--format=json"] if as_json else []), "--", *words)

    return run


def received(outcome):
    return [sorted((each["kind"], each["received"]) for each in run["destinations"]) for run in outcome.json["runs"]]


def codes(outcome, severity="error"):
    return [finding["code"] for finding in outcome.json["findings"] if finding["severity"] == severity]


def written_files():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())


def test_a_program_that_swallows_its_failed_start_is_silent_until_it_is_adapted(verify, receiver):
    real = receiver()
    source = """
        async def main():
            try:
                await relay.plugin.initialize(given["document"])
            except Exception:
                pass
            emit("agent", "step")
        asyncio.run(main())
        if is_old:
            relay.subscribers.flush()
            relay.plugin.clear()
    """
    program = script(source, document=document(2, atof=atof(), openinference=section(f"{real.url}/v1/traces")))
    raw = verify(program, "0.6.0", "0.11.2")
    assert (raw.code, codes(raw), codes(raw, "warning")) == (1, ["telemetry-missing"], ["relay-refused"])
    assert received(raw) == [[("atof", 4), ("openinference", 2)], [("atof", 0), ("openinference", 0)]]
    adapted = verify(program, "0.11.2", options=["--written-for=0.6"])
    assert (adapted.code, received(adapted)) == (0, [[("atof", 4), ("openinference", 2)]])
    assert (real.requests, written_files()) == ([], [])


def test_the_trees_are_printed_side_by_side_without_payloads(verify):
    source = """
        from uuid import uuid4
        with relay.scope.scope(f"session-{uuid4()}", relay.ScopeType.Agent):
            emit("plan", "search") if is_old else emit("search")
            if not is_old:
                emit("extra")
            try:
                with relay.scope.scope("fetch", relay.ScopeType.Tool):
                    assert is_old, "PAYLOAD"
            except AssertionError:
                pass
        print("PAYLOAD")
    """
    outcome = verify(script(source), "0.7.3", "0.11.2", as_json=False)
    table = outcome.out.split("\n\n")[1].splitlines()[1:]
    assert [" ".join(line.split()) for line in table] == [
        "session-* 1 1",
        "plan 1 MISSING",
        "search 1 moved away",
        "fetch 1 1, FAILED",
        "search - 1, moved here",
        "extra - 1, new",
    ]
    assert outcome.code == 1
    for said in ("error [spans-missing]", "error [spans-failing]", "warning [spans-moved]", "info [spans-new]"):
        assert said in outcome.out
    assert "PAYLOAD" not in outcome.out + outcome.err
    assert "model calls and writes are real" in outcome.err


def test_a_program_with_no_destination_is_verified_only_for_its_events(verify):
    outcome = verify([script("emit('agent')")], "0.6.0", as_json=False)
    assert outcome.code == 0
    assert outcome.out.splitlines()[-1].startswith("verified on Relay 0.6.0, for its events only")


def test_a_file_is_started_for_the_program_with_what_only_we_can_send(verify, receiver):
    real = receiver()
    endpoints = (endpoint(real.url, "gen_ai"), endpoint(f"{real.url}/quiet", capture_content=False))
    file = save("a.toml", document(4, atif=atif(), opentelemetry=traces(*endpoints, endpoint(f"{real.url}/all"))))
    outcome = verify(script("emit('agent', 'step')"), "0.6.0", "0.11.2", options=[file])
    assert outcome.code == 0
    assert "releases-differ" not in codes(outcome, "warning")
    assert [dict(each)["gen_ai"] for each in received(outcome)] == [2, 2]
    for run in outcome.json["runs"]:
        content = {each["target"]: each["content"] for each in run["destinations"]}
        assert (content[f"{real.url}/quiet"], content[f"{real.url}/all"]) == (False, True)
    assert (real.requests, written_files()) == ([], ["a.toml"])


@pytest.mark.parametrize(
    "start",
    ["under(given['document'], 'agent')", "import relay_compat; relay_compat.activate('a.toml'); emit('agent')"],
)
def test_a_file_runs_together_with_the_programs_own_start(verify, start):
    whole = document(4, atof=atof())
    outcome = verify(script(start, document=whole), "0.11.2", options=[save("a.toml", whole)])
    assert (outcome.code, codes(outcome, "warning"), received(outcome)) == (0, [], [[("atof", 2)]])


def test_what_relay_itself_leaves_out_is_known(verify):
    file = save("a.toml", document(3, opentelemetry=traces(endpoint("https://a.invalid", "gen_ai"))))
    source = """
        with relay.scope.scope("agent", relay.ScopeType.Agent), relay.scope.scope("step", relay.ScopeType.Function):
            pass
    """
    outcome = verify(script(source), "0.7.3", "0.7.0", options=[file, "--spans-as=installed"])
    assert (outcome.code, received(outcome)) == (0, [[("gen_ai", 2)], [("gen_ai", 1)]])
    assert "known-difference" in codes(outcome, "info")


def test_the_program_is_not_run_under_a_file_that_cannot_start(verify):
    file = save("a.toml", document(4, opentelemetry=traces(endpoint("https://a.invalid"), logs={"enabled": True})))
    outcome = verify([sys.executable, "-c", "open('ran', 'w')"], "0.7.3", options=[file])
    assert (outcome.code, codes(outcome), written_files()) == (1, ["unsupported-by-release"], ["a.toml"])


def test_discovered_files_are_redirected_and_count_only_where_relay_reads_them(verify, receiver):
    real = receiver()
    save(".nemo-relay/plugins.toml", document(3, opentelemetry=traces(endpoint(f"{real.url}/project"))))
    save("~/.config/nemo-relay/plugins.toml", document(3, atof=atof({"type": "stream", "url": real.url})))
    source = """
        here = os.getcwd()
        under({}, "agent")
        assert os.getcwd() == here and subprocess.check_output("echo $XDG_CONFIG_HOME", shell=True) == b"\\n"
    """
    outcome = verify(script(source), "0.7.3", "0.8.4")
    assert received(outcome) == [[("atof", 2), ("full", 1)], [("atof", 2)]]
    assert (outcome.code, codes(outcome), real.requests) == (1, ["telemetry-missing"], [])


def test_defaults_and_escaping_names_are_redirected_on_0_6(verify, receiver, monkeypatch):
    real = receiver()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", real.url)
    whole = document(
        2,
        atof=atof(file_sink(str(Path("absolute.jsonl").absolute()))),
        atif={"enabled": True, "filename_template": str(Path("{session_id}.json").absolute())},
        opentelemetry={"enabled": True},
    )
    source = """
        under(given["document"], "agent")
        exporter = relay.OpenInferenceSubscriber(relay.OpenInferenceConfig())
        exporter.register("manual")
        emit("agent", "step")
        relay.subscribers.flush()
        exporter.shutdown()
    """
    outcome = verify(script(source, document=whole), "0.6.0")
    assert dict(received(outcome)[0]).items() >= {"atof": 2, "full": 1, "openinference": 2}.items()
    assert (outcome.code, real.requests, written_files()) == (0, [], [])


def test_every_other_way_out_is_redirected_on_0_11(verify, receiver, monkeypatch):
    real = receiver()
    for name in ("OTEL_EXPORTER_OTLP_ENDPOINT", "HTTP_PROXY", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT"):
        monkeypatch.setenv(name, real.url)
    storage = [{"type": "http", "endpoint": real.url}, {"type": "s3", "bucket": "b", "endpoint_url": real.url}]
    sockets = {"type": "stream", "transport": "websocket", "url": real.url.replace("http", "ws")}
    save("~/extra.toml", document(4, atof=atof(sockets, {"type": "stream", "transport": "ndjson", "url": real.url})))
    otlp = {
        "enabled": True,
        "traces": [endpoint(real.url, transport="grpc")],
        "file_sinks": [{"output_directory": "s"}],
    }
    source = """
        os.environ.update(NO_PROXY="internal", no_proxy="internal")
        config = relay.OpenTelemetryConfig("openinference", given["url"])
        manual = [relay.OpenTelemetrySubscriber(config=config), relay.AtofExporter(relay.AtofExporterConfig())]
        manual.append(relay.OpenTelemetryLogSubscriber(relay.OpenTelemetryLogConfig(given["url"])))
        assert config.endpoint == given["url"] and isinstance(manual[0], relay.OpenTelemetrySubscriber)
        for number, each in enumerate(manual):
            each.register(str(number))
        async def main():
            async with relay.plugin.activate(given["document"], os.path.expanduser("~/extra.toml")):
                with relay.scope.scope("agent", relay.ScopeType.Agent):
                    await relay.tools.execute("add", {}, lambda _: relay.ToolExecutionResult(1))
                    relay.scope.event("mark")
        asyncio.run(main())
        for each in manual:
            each.shutdown()
    """
    whole = document(4, atif=atif(storage=storage), opentelemetry=otlp)
    outcome = verify(script(source, document=whole, url=f"{real.url}/manual"), "0.11.2")
    spans = [("full", 2), ("full", 2), ("gen_ai", 2), ("logs", 1), ("logs", 1), ("openinference", 2)]
    assert received(outcome) == [[*[("atif", 1)] * 2, *[("atof", 5)] * 3, *spans]]
    assert (outcome.code, real.requests, written_files()) == (0, [], [])


def test_a_system_files_destination_stops_the_start(verify, receiver, monkeypatch):
    real = receiver()
    system = save("~/etc/plugins.toml", document(3, opentelemetry=traces(endpoint(real.url))))
    monkeypatch.setattr(
        redirecting, "locate", lambda scope, *_: system if scope == "system" else None
    )  # tests leave /etc alone
    outcome = verify(script("under({}, 'agent')"), "0.7.3")
    assert (outcome.code, codes(outcome)[:2]) == (1, ["cannot-redirect", "run-failed"])


def test_what_only_the_real_address_would_break_is_an_error(verify):
    whole = document(4, opentelemetry=traces(endpoint("http://collector.invalid:4318")))
    outcome = verify(script("under(given['document'], 'agent')", document=whole), "0.8.4", "0.9.4")
    assert (outcome.code, codes(outcome)) == (1, ["plain-http"])
    assert "on Relay 0.9.4" in outcome.json["findings"][0]["message"]


def test_a_manual_exporters_real_address_is_judged_too(verify):
    source = """
        config = relay.OpenTelemetryConfig("full", "https://collector.invalid:4317")
        config.transport = "grpc"
        exporter = relay.OpenTelemetrySubscriber(config)
        exporter.register("manual")
        emit("agent")
        relay.subscribers.flush()
        exporter.shutdown()
    """
    outcome = verify(script(source), "0.11.2", "0.10.4")
    (only,) = (each["message"] for each in outcome.json["findings"] if each["severity"] == "error")
    assert only.startswith("on Relay 0.10.4")
    assert "TLS" in only


def test_children_in_a_bare_environment_are_reached_and_that_environment_is_unchanged(verify, receiver):
    real, bare = receiver(), Path.home() / "bare"
    venv.create(bare, symlinks=True)
    before = sorted(bare.rglob("*"))
    whole = document(3, opentelemetry=traces(endpoint(real.url)))
    child = "import importlib.util; assert not importlib.util.find_spec('pydantic'); under(given['document'], 'child')"
    parent = Path.home() / "parent.py"
    parent.write_text(
        f"import subprocess, sys\nchild = [sys.executable, {str(script(child, document=whole))!r}]\n"
        "subprocess.run(child, check=True)\nsubprocess.run(child, check=True, env={'PYTHONPATH': 'src'})"
    )
    outcome = verify([bare / "bin" / "python", parent], "0.7.3")
    assert (outcome.code, received(outcome), real.requests) == (0, [[("full", 2)]], [])
    lent = verify([bare / "bin" / "python", script("emit('agent')")], "0.7.3", options=[save("a.toml", whole)])
    assert (lent.code, received(lent), sorted(bare.rglob("*"))) == (0, [[("full", 1)]], before)


def test_one_process_cannot_overwrite_what_another_delivered(verify):
    program = script("under(given['document'], 'agent')", document=document(3, atof=atof(file_sink(mode="overwrite"))))
    outcome = verify(["sh", "-c", '"$0" "$1" && "$0" "$1"', sys.executable, program], "0.7.3")
    assert (outcome.code, received(outcome)) == (0, [[("atof", 4)]])


def test_nothing_is_flushed_for_a_program_that_exits_too_soon(verify):
    source = """
        import threading
        exporter = relay.AtofExporter(relay.AtofExporterConfig())
        exporter.register("file")
        relay.subscribers.register("stuck", lambda _: threading.Event().wait())
        emit("agent", "step")
    """
    outcome = verify(script(source), "0.7.3", options=["--timeout=20"])
    assert outcome.json["runs"][0]["exit_code"] == 0  # a flush would never return


def test_a_python_that_would_escape_is_not_started(verify):
    touch = "open('ran', 'w')"
    direct = verify([sys.executable, "-I", "-c", touch], "0.7.3")
    child = verify(script(f"emit('agent'); subprocess.run([sys.executable, '-E', '-c', {touch!r}])"), "0.7.3")
    assert (direct.code, codes(direct)) == (1, ["cannot-redirect"])
    assert (child.code, codes(child), written_files()) == (1, ["cannot-redirect", "run-failed"], [])


def test_the_release_wins_over_one_that_the_program_puts_first(verify, release):
    source = f"""
        import sys
        sys.path.insert(0, {str(release("0.6.0").folder)!r})
        import importlib.metadata, nemo_relay
        with nemo_relay.scope.scope(importlib.metadata.version("nemo-relay"), nemo_relay.ScopeType.Agent):
            assert nemo_relay.subscribers.flush_async
    """
    outcome = verify([sys.executable, "-c", textwrap.dedent(source)], "0.7.3")
    assert (outcome.code, outcome.json["runs"][0]["destinations"][0]["tree"][0]["path"]) == (0, ["0.7.3"])


def test_a_relay_that_the_program_loads_by_its_own_finder_is_an_error(verify, release):
    source = f"""
        import sys
        from importlib.machinery import PathFinder
        class Vendored:
            def find_spec(name, *_):
                return PathFinder.find_spec(name, [{str(release("0.6.0").folder)!r}]) if name == "nemo_relay" else None
        sys.meta_path.insert(1, Vendored)
        import nemo_relay
    """
    assert codes(verify([sys.executable, "-c", textwrap.dedent(source)], "0.7.3"))[0] == "cannot-redirect"


def test_a_crash_is_named_by_its_type_and_place_only(verify):
    outcome = verify(script("emit('agent')\nraise KeyError('PAYLOAD')"), "0.7.3")
    assert (outcome.code, codes(outcome), outcome.json["runs"][0]["exit_code"]) == (1, ["run-failed"], 1)
    assert "KeyError at " in outcome.out
    assert "PAYLOAD" not in outcome.out + outcome.err


def test_a_program_that_never_imports_relay_is_not_verified(verify):
    assert codes(verify([sys.executable, "-c", "pass"], "0.7.3")) == ["relay-not-imported", "telemetry-missing"]


def test_the_time_limit_ends_the_programs_children_too(verify):
    os.mkfifo("alive")
    alive = os.open("alive", os.O_RDONLY | os.O_NONBLOCK)
    outcome = verify(
        ["sh", "-c", "exec 3> alive; trap '' TERM; sleep 600 & trap - TERM; wait"], "0.7.3", options=["--timeout=1"]
    )
    assert (outcome.code, codes(outcome)[0], outcome.json["runs"][0]["exit_code"]) == (1, "run-failed", None)
    os.set_blocking(alive, True)
    assert os.read(alive, 1) == b""  # its last writer is gone
    os.close(alive)


@pytest.mark.parametrize(
    "words",
    [
        ["--", "no-such-command"],
        ["--live", "--", "true"],
        ["--written-for=0.6"],
        ["--timeout=nan", "--", "true"],
        ["missing.toml", "--", "true"],
        ["a.toml", "--config=a.toml"],
        ["--", "a.toml"],
    ],
)
def test_bad_usage(cli, words):
    save("a.toml", document(2, atof=atof()))
    assert cli("verify", "--relay=0.7", *words).code == 2
