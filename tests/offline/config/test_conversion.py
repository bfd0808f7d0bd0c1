import copy

import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from relay_compat import ConfigError, DetectionError, convert, load
from relay_compat._document.destinations import enabled_destinations
from relay_compat._releases import known_releases
from support import strategies
from support.documents import atif, atof, document, endpoint, file_sink, section, settings, traces

ORIGIN = "https://collector.invalid"
URL = f"{ORIGIN}/v1/traces"
V2_NAMES = {"service_name": "nemo-relay", "instrumentation_scope": "nemo-relay-otel"}
V3_NAMES = {"service_name": "unknown_service", "instrumentation_scope": "opentelemetry"}


def converted(whole, to, **options):
    return settings(convert(whole, to, **options).document)


def codes(conversion, severity="warning"):
    return {finding.code for finding in conversion.findings if finding.severity == severity}


@pytest.mark.parametrize(
    ("written", "meant"),
    [(ORIGIN, f"{ORIGIN}/"), (f"{ORIGIN}?a=1", f"{ORIGIN}/?a=1"), (URL, URL), ("", "http://localhost:4318/v1/traces")],
)
def test_going_up_keeps_the_path_and_the_names(written, meant):
    up = converted(document(2, opentelemetry=section(written)), "0.7")
    assert up == {"version": 3, "opentelemetry": traces(endpoint(meant, **V2_NAMES))}


@pytest.mark.parametrize(("written", "meant"), [(ORIGIN, URL), (f"{ORIGIN}/", f"{ORIGIN}/"), ("${URL}", "${URL}")])
def test_going_down_keeps_the_path_and_the_names(written, meant):
    down = converted(document(3, opentelemetry=traces(endpoint(written, "openinference"))), "0.6")
    assert down == {"version": 2, "openinference": section(meant, **V3_NAMES)}


def test_a_grpc_origin_gains_no_path():
    up = converted(document(2, opentelemetry=section(ORIGIN, transport="grpc")), "0.11")
    assert up["opentelemetry"]["endpoints"][0]["endpoint"] == ORIGIN


def test_the_output_never_depends_on_the_environment(monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", ORIGIN)
    conversion = convert(document(2, opentelemetry={"enabled": True}), "0.7")
    assert ORIGIN not in str(conversion.document)
    assert codes(conversion) == {"default-written"}


def test_version_1_keeps_its_implicit_file():
    whole = document(1, atof={"enabled": True, "endpoints": [{"url": URL}]}, opentelemetry=section(ORIGIN))
    assert converted(whole, "0.6") == {
        "version": 2,
        "atof": atof({"type": "file"}, {"type": "stream", "url": URL}),
        "opentelemetry": section(ORIGIN),
    }


def test_a_disabled_section_never_comes_alive():
    off = {"enabled": False, "endpoint": f"{ORIGIN}/other"}
    beside_a_live_one = convert(document(2, opentelemetry=section(URL), openinference=off), "0.7")
    assert settings(beside_a_live_one.document)["opentelemetry"] == traces(endpoint(URL, **V2_NAMES))
    assert codes(beside_a_live_one) == {"setting-dropped"}
    alone = converted(document(2, opentelemetry=off), "0.7")["opentelemetry"]
    assert alone == {"enabled": False, "endpoints": [endpoint(off["endpoint"], **V2_NAMES)]}


def test_what_is_not_ours_passes_through():
    whole = document(2, opentelemetry=section("https://${HOST}/v1/traces", headers={"a": "${TOKEN}"}, servce_name="x"))
    whole["components"].insert(0, {"kind": "pricing", "config": {"version": 1, "sources": [{"path": "a"}]}})
    whole |= {"policy": {"unknown_component": "error"}, "plugins": {"dynamic": [{"manifest": "m.toml"}]}}
    before = copy.deepcopy(whole)
    conversion = convert(whole, "0.11")
    assert whole == before
    assert conversion.document | {"components": None} == whole | {"components": None}
    assert conversion.document["components"][0] == whole["components"][0]
    [kept] = settings(conversion.document)["opentelemetry"]["endpoints"]
    assert (kept["endpoint"], kept["headers"], kept["servce_name"]) == (
        "https://${HOST}/v1/traces",
        {"a": "${TOKEN}"},
        "x",
    )
    assert [finding.hint for finding in conversion.findings if finding.code == "unknown-field"] == [
        "did you mean `service_name`?"
    ]


def beside_a_good_one(**more):
    return traces(endpoint(URL, "openinference"), endpoint(more.pop("url", f"{ORIGIN}/2"), **more))


STORED = atif(storage=[{"type": "http", "endpoint": URL, "header_file": {"a": "token"}}])
LOSSES = {
    "gen_ai": ("0.6", document(3, opentelemetry=beside_a_good_one(type="gen_ai"))),
    "second endpoint": ("0.6", document(3, opentelemetry=beside_a_good_one(type="openinference"))),
    "header_env": ("0.6", document(3, opentelemetry=beside_a_good_one(header_env={"a": "A"}))),
    "header_file": ("0.8", document(4, opentelemetry=beside_a_good_one(header_file={"a": "token"}))),
    "tls": ("0.10", document(4, opentelemetry=beside_a_good_one(tls={"certificate": "ca.pem"}))),
    "plain http": ("0.9", document(3, opentelemetry=beside_a_good_one(url="http://collector.invalid:4318"))),
    "reserved": ("0.9", document(3, opentelemetry=beside_a_good_one(resource_attributes={"telemetry.sdk.name": "x"}))),
    "logs": ("0.7", document(4, opentelemetry=traces(endpoint(URL, "openinference"), logs={"enabled": True}))),
    "file_sinks": (
        "0.9",
        document(4, opentelemetry=traces(endpoint(URL, "openinference"), file_sinks=[{"output_directory": "a"}])),
    ),
    "storage": ("0.8", document(4, atif=STORED, opentelemetry=traces(endpoint(URL, "openinference")))),
    "include": (
        "0.10",
        document(4, atif=atif(include_llm_requests=False), opentelemetry=traces(endpoint(URL, "openinference"))),
    ),
    "metadata": (
        "0.6",
        document(
            3,
            atif=atif(filename_template="{metadata.a}{session_id}"),
            opentelemetry=traces(endpoint(URL, "openinference")),
        ),
    ),
    "climbing": ("0.8", document(2, atof=atof(file_sink(output_directory="../a")), openinference=section(URL))),
    "template": ("0.7", document(2, atif=atif(filename_template="../{session_id}"), openinference=section(URL))),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_loss_is_refused_or_leaves_out_the_whole_destination(loss):
    release, whole = LOSSES[loss]
    with pytest.raises(ConfigError, match="--allow-loss"):
        convert(whole, release)
    allowed = convert(whole, release, allow_loss=True)
    assert [(each.kind, each.url) for each in enabled_destinations(load(allowed.document))] == [("openinference", URL)]
    assert codes(allowed)


def test_two_projections_on_one_url_are_a_loss_going_up_and_an_error_in_version_3():
    legacy = document(2, opentelemetry=section("http://localhost:9/a"), openinference=section("http://127.0.0.1:9//a/"))
    assert [each["type"] for each in converted(legacy, "0.7", allow_loss=True)["opentelemetry"]["endpoints"]] == [
        "full"
    ]
    with pytest.raises(ConfigError, match="destination-collision"):
        convert(document(3, opentelemetry=traces(endpoint(ORIGIN), endpoint(URL, "gen_ai"))), "0.7", allow_loss=True)


def test_losing_the_only_endpoint_never_falls_back_on_the_default_one():
    left = converted(document(3, opentelemetry=traces(endpoint(URL, "gen_ai"))), "0.6", allow_loss=True)
    assert left == {"version": 2, "opentelemetry": {"enabled": False}}


def test_a_tuning_field_is_only_a_warning():
    conversion = convert(document(4, opentelemetry=traces(endpoint(URL, max_queue_size=9000))), "0.7")
    assert settings(conversion.document)["opentelemetry"] == traces(endpoint(URL))
    assert codes(conversion) == {"setting-dropped"}


def test_an_absolute_filename_gives_its_folder_away_where_relay_asks_for_that():
    whole = document(3, atof=atof(file_sink("/var/log/a.jsonl")))
    assert converted(whole, "0.8.0")["atof"] == settings(whole)["atof"]
    assert converted(whole, "0.8.1")["atof"] == atof(file_sink("a.jsonl", output_directory="/var/log"))


def test_traces_is_read_and_endpoints_written():
    whole = document(4, opentelemetry={"enabled": True, "traces": [endpoint(URL)]})
    assert converted(whole, "0.11")["opentelemetry"] == traces(endpoint(URL))


def test_plain_http_is_allowed_on_0_11_only_for_an_older_document():
    otlp = traces(endpoint("http://Collector.invalid:4318", service_name="a"))
    conversion = convert(document(3, opentelemetry=otlp), "0.11")
    assert settings(conversion.document)["insecure_http_hosts"] == ["collector.invalid"]
    assert codes(conversion) == {"plain-http"}
    with pytest.raises(ConfigError, match="insecure_http_hosts"):
        convert(document(4, opentelemetry=otlp), "0.11")


@pytest.mark.parametrize(
    ("version", "to", "words"),
    [(3, "0.7.0", "lack prompts"), (3, "0.9", "carry tool arguments"), (4, "0.8", "lack tool arguments")],
)
def test_a_change_of_gen_ai_content_is_a_warning(version, to, words):
    findings = convert(
        document(version, opentelemetry=traces(endpoint(URL, "gen_ai"))), to, allow_new_content=True
    ).findings
    assert any(finding.code == "content-changes" and words in finding.message for finding in findings)


def test_a_new_kind_of_content_is_refused_by_name():
    whole = document(3, opentelemetry=traces(endpoint(URL, "gen_ai")))
    with pytest.raises(ConfigError, match=r"new-content.*tool arguments, results and definitions"):
        convert(whole, "0.9", allow_loss=True)
    assert "new-content" not in codes(convert(whole, "0.8"))
    assert "new-content" not in codes(
        convert(document(3, opentelemetry=traces(endpoint(URL, "openinference"))), "0.11")
    )


@pytest.mark.parametrize("release", ["0.5", "0.12", "1.0.0", "latest", 0.1])
def test_an_unknown_line_is_refused(release):
    with pytest.raises(DetectionError):
        convert(document(3, atof=atof(file_sink())), release)


def meaning(whole):
    """What goes where, with which names and headers."""
    keys = ("headers", "service_name", "instrumentation_scope", "resource_attributes", "mark_projection", "mode")
    return sorted(
        str((each.identity, [getattr(each.table, key, None) for key in keys]))
        for each in enabled_destinations(load(whole))
    )


@examples(max_examples=300)
@given(strategies.documents, st.lists(st.sampled_from(known_releases()), min_size=2, max_size=2))
def test_any_trip_that_is_not_refused_keeps_the_meaning(whole, releases):
    current = whole
    for release in releases:
        try:
            current = convert(current, release.version).document
        except ConfigError:
            return
        assert meaning(current) == meaning(whole)
        assert convert(current, release.version).document == current
