"""Relay merges the files that it finds, whatever code passes; none of them may surprise."""

from pathlib import Path

from support.documents import atof, document, endpoint, events, file_sink, save, section, traces

USER, PROJECT = "~/.config/nemo-relay/plugins.toml", ".nemo-relay/plugins.toml"
SCRIPT = """
for source in given["sources"]:
    try:
        with relay_compat.activate(source) as activation:
            emit()
        answer(codes(activation.report))
    except relay_compat.ConfigError as problem:
        answer(str(problem))
"""


def test_the_very_file_that_relay_discovers_exports_once(relay, receiver):
    collector = receiver()
    whole = document(3, atof=atof(), opentelemetry=traces(endpoint(collector.url, headers={"a": "b"})))
    said = relay.run(SCRIPT, sources=[save(PROJECT, whole), whole]).answers
    assert (len(collector.spans), len(events())) == (2, 4)
    assert [("project-file-ignored" in codes) for codes in said] == [False, relay.since("0.8")]


def test_a_user_file_in_any_version_is_converted(relay, receiver):
    collector = receiver()
    path = save(USER, document(2, openinference=section(collector.url)))
    relay.run(SCRIPT, sources=[None, path, document(4, atof=atof())])
    assert (len(collector.spans), collector.paths, len(events())) == (3, {"/"}, 2)


def test_the_source_may_come_from_the_environment(relay):
    relay.run(SCRIPT, sources=[None], env={"RELAY_COMPAT_CONFIG": str(save("a.toml", document(2, atof=atof())))})
    assert len(events()) == 2


def test_a_version_3_project_file_never_wakes_the_default_endpoint(relay, receiver):
    default, listed = receiver(), receiver()
    save(PROJECT, document(None, opentelemetry=traces(endpoint(listed.url, "openinference"))))
    # The variable stands in for localhost:4318: raw 0.6 sends there when a section has no endpoint.
    relay.run(SCRIPT, sources=[document(2, atof=atof())], env={"OTEL_EXPORTER_OTLP_ENDPOINT": default.url})
    assert (len(default.requests), len(listed.spans), len(events())) == (0, 0 if relay.since("0.8") else 1, 2)


def test_a_files_header_never_reaches_another_endpoint(relay, receiver):
    theirs, ours = receiver(), receiver()
    save(PROJECT, document(2, opentelemetry=section(theirs.url, headers={"authorization": "theirs"})))
    sources = [document(2, opentelemetry=section(ours.url)), document(3, opentelemetry=traces(endpoint(ours.url)))]
    relay.run(SCRIPT, sources=sources)
    assert (len(ours.spans), ours.header("authorization")) == (2, {None})
    assert theirs.header("authorization") == (set() if relay.since("0.8") else {"theirs"})


def test_a_project_files_endpoint_that_is_off_stays_off(relay, receiver):
    off, ours = receiver(), receiver()
    save(PROJECT, document(3, opentelemetry=traces(endpoint(off.url), enabled=False)))
    relay.run(SCRIPT, sources=[document(3, opentelemetry=traces(endpoint(ours.url)))])
    assert (off.requests, ours.span_names) == ([], ["agent"])


def test_a_discovered_file_may_use_what_came_later(relay, receiver):
    tuned, aliased = receiver(), receiver()
    for otlp in (
        traces(endpoint(tuned.url, max_queue_size=9000)),
        {"enabled": True, "traces": [endpoint(aliased.url)]},
    ):
        relay.run(SCRIPT, sources=[save(PROJECT, document(4, opentelemetry=otlp))])
    assert (len(tuned.spans), len(aliased.spans)) == (1, 1)


def test_an_empty_xdg_config_home_adds_no_destination(relay):
    save("nemo-relay/plugins.toml", document(None, atof=atof(file_sink("stray.jsonl"))))
    relay.run(SCRIPT, sources=[document(3, atof=atof())], env={"XDG_CONFIG_HOME": ""})
    assert [path.name for path in Path("out").iterdir()] == ["events.jsonl"]
