"""With `join_traces`, Relay's spans and the OpenTelemetry SDK's form one trace."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

from support.documents import atif, atof, document, endpoint, events, save, traces, trajectories

TESTS = Path(__file__).parents[1]
PLAYER = """
    sys.path.append(given["tests"])
    from support import joined_traces
    plays = [getattr(joined_traces, name) for name in given["plays"]] or joined_traces.PLAYS
    with relay_compat.activate(given["document"], **given["options"]) as activation:
        played = joined_traces.run(plays)
    answer(played | {"delivery": activation.report.delivery})
"""
PROJECTIONS = ("full", "openinference", "gen_ai")
PARENTS = {
    "every_kind": {
        "request": None,
        **dict.fromkeys(["agent", "after agent"], "request"),
        **dict.fromkeys(["in agent", "plain", "async", "tagged", "model", "stream", "manual", "phase"], "agent"),
        **{f"in {name}": name for name in ("plain", "async", "tagged", "model", "stream", "manual", "in phase")},
        "between chunks": "stream",
        **dict.fromkeys(["in phase", "step in phase"], "phase"),
    },
    "calls_with_no_scope": {
        name: parent
        for request in ("first", "second")
        for tool in (f"{request} plain", f"{request} async")
        for name, parent in {request: None, tool: request, f"in {tool}": tool}.items()
    },
    "requests_in_one_session": {"session": None}
    | {
        name: parent
        for user in ("ann", "bob")
        for name, parent in {f"turn of {user}": user, f"tool of {user}": f"turn of {user}"}.items()
    },
    "no_sdk_span_around": {
        "alone": None,
        "lone tool": "alone",
        "sibling of a tool": "alone",
        "under relay": "sibling of a tool",
    },
    "a_call_that_an_intercept_answers": {"cached": "asks the cache"},
    "a_scope_that_ends_elsewhere": dict.fromkeys(["handed over", "after the hand-over"], "hands over"),
    "a_failure_and_an_early_close": dict.fromkeys(["failing", "endless"], "fails"),
}


class Played(NamedTuple):
    said: dict
    delivery: str
    sdk: dict  # its spans, by name
    relays: dict  # by projection: its spans, by the name that the program gave them

    def parents(self, projection):
        """Each span's parent's name. That is "astray" if no such span is in its trace."""
        spans = self.sdk | self.relays[projection]
        names = {(span["trace"], span["id"]): name for name, span in spans.items()}
        return {
            name: names.get((span["trace"], span["parent"]), "astray") if span["parent"] else None
            for name, span in spans.items()
        }


def described(span):
    ids = {"trace": span.trace_id, "id": span.span_id, "parent": span.parent_span_id}
    return {key: value.hex() for key, value in ids.items()} | {"state": span.trace_state, "flags": span.flags}


def play(relay, receiver, *plays, env=None, **options):
    collectors = {projection: receiver() for projection in PROJECTIONS}
    endpoints = traces(*(endpoint(collector.url, projection) for projection, collector in collectors.items()))
    whole = document(4, opentelemetry=endpoints, atof=atof(), atif=atif())
    done = relay.run(PLAYER, tests=TESTS, document=whole, plays=plays, options=options, env=env)
    assert relay.folder is None or Path(done.answer["relay"]).is_relative_to(relay.folder)
    assert "Failed to detach" not in done.err
    names = {event["uuid"].replace("-", "")[16:]: event["name"] for event in events()}
    relays = {
        projection: {names[span.proto.span_id.hex()]: described(span.proto) for span in collector.spans}
        for projection, collector in collectors.items()
    }
    sdk = {span["name"]: span for span in done.answer["spans"]}
    return Played(done.answer["said"], done.answer["delivery"], sdk, relays)


_played = {}


@pytest.fixture
def played(relay, receiver):
    if relay.version not in _played:
        _played[relay.version] = play(relay, receiver, join_traces=True)
    return _played[relay.version]


@pytest.mark.parametrize("name", PARENTS)
def test_every_parent_is_right_in_every_projection(played, name):
    for projection in PROJECTIONS:
        parents = played.parents(projection)
        assert {span: parents.get(span, "missing") for span in PARENTS[name]} == PARENTS[name], projection


@pytest.mark.long
def test_a_random_fan_out_over_busy_threads_has_every_parent_right(relay, receiver):
    fan_out = play(relay, receiver, "a_random_fan_out", join_traces=True)
    expected = fan_out.said["a_random_fan_out"]
    assert len(expected) > 500
    assert fan_out.parents("full") == expected


def test_a_guardrail_is_beside_its_call(played):
    assert played.parents("full")["allow"] == "asks the cache"


def test_nothing_counts_as_lost_or_unfinished(played):
    assert played.delivery != "failed"


def test_a_turn_has_the_trace_and_state_of_its_remote_request(played):
    turn = played.relays["full"]["turn of ann"]
    assert (turn["trace"], turn["state"], turn["flags"]) == ("4bf92f3577b34da6a3ce929d0e0e4736", "vendor=1", 0x101)


def test_callbacks_give_their_results_and_a_stream_is_closed(played):
    assert played.said["every_kind"]["texts"] == ["a", "b"]
    assert played.said["a_failure_and_an_early_close"] == [True]


def test_no_span_is_current_after_the_last_scope(played):
    assert played.said["no_sdk_span_around"] is None


def test_what_the_application_writes_to_its_current_span_arrives(played):
    assert played.sdk["written to"]["attributes"] == {"from a scope": True, "from a tool": "ann"}


def test_an_unsampled_request_has_no_spans_and_stays_unsampled(played):
    for projection in PROJECTIONS:
        assert [name for name in played.parents(projection) if "unsampled" in name] == []
    assert played.said["an_unsampled_request"].endswith("-00")


def test_the_headers_that_relay_makes_name_the_joined_trace(played, relay):
    model = played.said["every_kind"]
    assert played.sdk["request"]["trace"] in model["current"]
    assert model["told"] == (model["current"] if relay.since("0.8") else None)
    captured = played.said["relays_own_propagation"]
    assert len(captured) == (2 if relay.since("0.8") else 0)
    assert [each["own"] for each in captured] == [each["current"] for each in captured]


@pytest.mark.on_every_line_alike
def test_events_and_trajectories_are_as_without_the_keyword(relay, receiver, monkeypatch):
    def recorded(join_traces):
        (folder := Path.home() / str(join_traces)).mkdir()
        monkeypatch.chdir(folder)
        parents = play(relay, receiver, "every_kind", join_traces=join_traces).parents("full")
        names = {event["uuid"]: event["name"] for event in events()}
        kept = [event | {"parent_uuid": names.get(event["parent_uuid"])} for event in events()]
        steps = [step for trajectory in trajectories() for step in trajectory["steps"]]
        ids_and_times = r"[0-9a-f]{8}-[0-9a-f-]{27}|00-[0-9a-f-]{52}|\d{4}-\d\d-\d\dT[\d:.+Z]+|first_chunk': [\d.e-]+"
        return parents["agent"], sorted(re.sub(ids_and_times, "", str(event)) for event in kept), len(steps)

    (parent, *joined), (no_parent, *apart) = recorded(True), recorded(False)
    assert (parent, no_parent) == ("request", None)
    assert joined == apart


@pytest.mark.on_every_line_alike
def test_the_applications_sampler_decides_for_a_whole_trace(relay, receiver):
    script = """
        sys.path.append(given["tests"])
        from support.joined_traces import finished, query, span, step
        with relay_compat.activate(given["document"], join_traces=True, reliable=False):
            for index in range(60):
                with span(f"under the SDK {index}"), step(f"under the SDK {index}"):
                    pass
                with step(f"under Relay {index}"):
                    query(f"under Relay {index}")
        answer([each.name for each in finished.get_finished_spans()])
    """
    collector = receiver()
    env = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.5"}
    whole = document(4, opentelemetry=traces(endpoint(collector.url)))
    by_the_sdk = relay.run(script, tests=TESTS, document=whole, env=env).answer
    assert sorted(collector.span_names) == sorted(by_the_sdk)
    assert all(0 < sum(root in name for name in by_the_sdk) < 60 for root in ("SDK", "Relay"))


def test_a_log_names_the_joined_trace_and_its_current_span(relay, receiver):
    if not relay.since("0.8"):
        pytest.skip("logs came with 0.8")
    collector = receiver("scripted http_binary")
    whole = document(4, opentelemetry=traces(endpoint(collector.url), logs={"enabled": True}))
    played = relay.run(PLAYER, tests=TESTS, document=whole, plays=["marks"], options={"join_traces": True}).answer
    spans = [*played["spans"], *(described(span.proto) | {"name": span.name} for span in collector.spans)]
    names = {(span["trace"], span["id"]): span["name"] for span in spans}
    records = [
        record
        for body in collector.bodies("logs")
        for resource in LogsData.FromString(body).resource_logs
        for record in resource.scope_logs[0].log_records
    ]
    assert [names.get((each.trace_id.hex(), each.span_id.hex())) for each in records] == [
        "logs",
        "logging",
        "logs again",
    ]


@pytest.mark.on_every_line_alike
def test_the_sdks_spans_get_relays_as_parents_only_while_those_are_exported(relay):
    script = """
        sys.path.append(given["tests"])
        from support.joined_traces import InMemorySpanExporter, described, finished, query, span, step
        def turn(name):
            with span(name), step(f"{name} scope"):
                query(f"{name} query")
        with relay_compat.activate(given["document"], join_traces=True):
            turn("before")
            exporter = relay_compat.open_exporter(relays := InMemorySpanExporter())
            turn("during")
            exporter.close()
        turn("after")
        answer([*map(described, finished.get_finished_spans() + relays.get_finished_spans())])
    """
    spans = relay.run(script, tests=TESTS, document=document(4, atof=atof())).answer
    names = {span["id"]: span["name"] for span in spans}
    assert {span["name"]: names.get(span["parent"]) for span in spans if span["parent"]} == {
        "before query": "before",
        "during scope": "during",
        "during query": "during scope",
        "after query": "after",
    }


OF_0_6 = """
import asyncio, nemo_relay
from opentelemetry.sdk.trace import TracerProvider
span = TracerProvider().get_tracer("application").start_as_current_span
def tool(_):
    with span("query") as query:
        return f"{query.context.trace_id:032x} {query.parent.span_id:016x}"
async def main():
    with span("request") as request:
        print(f"{request.context.span_id:016x}", await nemo_relay.tools.execute("tool", {}, tool))
asyncio.run(main())
"""


@pytest.mark.on_every_line_alike
def test_the_flag_joins_a_program_written_for_another_line(relay, receiver):
    collector = receiver()
    Path("program.py").write_text(OF_0_6)
    path = save("plugins.toml", document(4, opentelemetry=traces(endpoint(collector.url))))
    flags = ("--join-traces", "--written-for", "0.6", "--config", path)
    request, trace, querys_parent = relay.python("-m", "relay_compat", "run", *flags, "program.py").out.split()
    (tool,) = (described(span.proto) for span in collector.spans)
    assert (tool["parent"], tool["trace"], tool["id"]) == (request, trace, querys_parent)


@pytest.mark.on_every_line_alike
def test_a_stack_that_was_propagated_before_the_start_gives_the_sdk_its_trace(relay, receiver):
    if not relay.since("0.7"):
        pytest.skip("propagation came with 0.7")
    script = """
        sys.path.append(given["tests"])
        from support.joined_traces import described, finished, query, step
        relay_compat.written_for(packages={"another": "0.7"})
        remote = nemo_relay.PropagationContext(given["root"], given["root"])
        with nemo_relay.use_scope_stack(nemo_relay.create_scope_stack_from_propagation(remote)):
            with relay_compat.activate(given["document"], join_traces=True), step("step"):
                query("query")
        answer(described(*finished.get_finished_spans())["trace"])
    """
    collector, root = receiver(), "0b9f0b6e58a74d0c9d5e3f6f4b1c2a77"
    whole = document(4, opentelemetry=traces(endpoint(collector.url)))
    assert relay.run(script, tests=TESTS, document=whole, root=root).answer == root
    assert [span.proto.trace_id.hex() for span in collector.spans] == [root]


@pytest.mark.on_every_line_alike
def test_without_the_keyword_opentelemetrys_tracing_is_not_imported(relay, receiver):
    script = """
        with relay_compat.activate(given["document"]):
            emit()
        answer([name for name in ("opentelemetry.sdk", "opentelemetry.trace") if name in sys.modules])
    """
    whole = document(4, opentelemetry=traces(endpoint(receiver().url)))
    assert relay.run(script, document=whole, fresh=True).answer == []
