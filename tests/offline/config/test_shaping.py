"""What is said and refused of `spans_as` and `capture_content` before Relay starts."""

import pytest

from relay_compat import ConfigError, convert, load
from relay_compat._plan.checking import check_native
from relay_compat._plan.content import ALL_CONTENT, Content
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.preparing import prepare
from relay_compat._releases import LINES, resolve
from support.documents import atof, document, endpoint, save, section, traces

URL = "https://collector.invalid/v1/traces"
HIDING = endpoint(URL, capture_content=False)
GEN_AI = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
PAYLOADS = Content.INPUTS | Content.OUTPUTS


def prepared(*endpoints, release="0.8", environ=None, more=None, **options):
    whole = document(4, opentelemetry=traces(*endpoints, **(more or {})))
    return prepare([load(whole)], resolve(release), Surroundings(environ or {}), Options(**options))


def said(result, code):
    return [finding for finding in result.findings if finding.code == code]


@pytest.mark.parametrize("line", ["0.9", "0.11.0", "0.12", "latest", "", 0.11])
def test_a_line_that_cannot_be_imitated_is_refused_by_name_even_without_spans(line):
    result = prepare([load(document(4, atof=atof()))], resolve("0.8"), Surroundings({}), Options(spans_as=line))

    [refusal] = said(result, "unsupported-spans-as")
    assert refusal.severity == "error"
    assert repr(line) in refusal.message


@pytest.mark.parametrize(
    ("release", "kind", "added"),
    [
        ("0.7.0", "gen_ai", "prompts and replies"),
        ("0.8.4", "gen_ai", "tool arguments and results"),
        ("0.7.0", "openinference", "tool results"),
        ("0.7.3", "openinference", None),
        ("0.6.0", "full", None),
        ("0.9.1", "gen_ai", None),
    ],
)
def test_it_warns_where_it_adds_content(release, kind, added):
    warnings = said(prepared(endpoint(URL, kind), release=release, spans_as="0.11"), "content-added")
    assert [added in warning.message for warning in warnings] == ([True] if added else [])
    hiding = endpoint(URL, kind, capture_content=False)
    assert said(prepared(hiding, release=release, spans_as="0.11"), "content-added") == []


def test_spans_that_need_nothing_stay_with_relay():
    assert prepared(endpoint(URL), release="0.11.2", spans_as="0.11", reliable=False).outputs.routes == []
    for line in LINES:
        result = prepared(endpoint(URL, capture_content=True), release=line, spans_as="installed", reliable=False)
        assert result.outputs.routes == []
        assert "capture_content" not in str(result.document)


@pytest.mark.parametrize("line", LINES)
def test_relay_never_gets_an_endpoint_without_content(line):
    result = prepared(HIDING, release=line, allow_loss=True)
    assert URL not in str(result.document)
    assert [route.shaping.hidden for route in result.outputs.routes] == [ALL_CONTENT]


@pytest.mark.parametrize("signal", ["logs", "metrics"])
def test_a_signal_may_not_follow_an_endpoint_without_content(signal):
    following = prepared(HIDING, more={signal: {"enabled": True}}, allow_loss=True)
    listed = prepared(HIDING, more={signal: {"enabled": True, "endpoints": [{"endpoint": "https://own.invalid"}]}})

    assert [finding.severity for finding in said(following, "content-not-filtered")] == ["error"]
    assert said(listed, "content-not-filtered") == []


def test_content_may_not_reach_the_same_place_by_another_entry():
    assert [each.severity for each in said(prepared(endpoint(URL), HIDING), "content-not-filtered")] == ["error"]
    assert said(prepared(endpoint("https://own.invalid"), HIDING), "content-not-filtered") == []


@pytest.mark.parametrize("key", ["capture_contents", "capture-content", "captureContent"])
def test_a_misspelling_is_an_error(key):
    assert [each.severity for each in said(prepared(endpoint(URL, **{key: False})), "unknown-field")] == ["error"]


def test_the_key_is_refused_where_it_would_do_nothing():
    logs = {"enabled": True, "endpoints": [{"endpoint": "https://own.invalid", "capture_content": False}]}
    files = [{"output_directory": "out", "capture_content": False}]
    result = prepared(release="0.11", more={"logs": logs, "file_sinks": files})
    assert len(said(result, "invalid-value")) == 2


def hidden(entry, environ):
    """What is kept from an endpoint on the newest release."""
    routes = prepared(entry, release="0.11", environ=environ).outputs.routes
    return routes[0].shaping.hidden if routes and routes[0].shaping else Content.NONE


@pytest.mark.parametrize(
    ("name", "value", "expected", "is_unclear"),
    [
        (GEN_AI, " False ", PAYLOADS, False),
        (GEN_AI, "NO_CONTENT", PAYLOADS, False),
        (GEN_AI, "EVENT_ONLY", PAYLOADS, False),
        (GEN_AI, "SPAN_AND_EVENT", Content.NONE, False),
        (GEN_AI, "true", Content.NONE, False),
        (GEN_AI, "", Content.NONE, False),
        (GEN_AI, "flase", PAYLOADS, True),
        ("OPENINFERENCE_HIDE_INPUTS", "TRUE", Content.INPUTS, False),
        ("OPENINFERENCE_HIDE_INPUTS", "false", Content.NONE, False),
        ("OPENINFERENCE_HIDE_INPUTS", "ture", Content.INPUTS, True),
        ("OPENINFERENCE_HIDE_INPUT", "true", PAYLOADS, True),
    ],
)
def test_a_variable_hides_what_it_names_and_one_that_is_unclear_hides_more(name, value, expected, is_unclear):
    assert hidden(endpoint(URL), {name: value}) == expected
    assert hidden(endpoint(URL, capture_content=True), {name: value}) == Content.NONE
    warnings = said(prepared(endpoint(URL), environ={name: value}), "content-variable-unclear")
    assert [name in each.message for each in warnings] == ([True] if is_unclear else [])


def test_relay_never_gets_an_endpoint_that_a_variable_hides_content_from():
    assert URL not in str(prepared(endpoint(URL), environ={GEN_AI: "false"}, reliable=False).document)


@pytest.mark.parametrize(
    "whole",
    [
        document(4, opentelemetry=traces(HIDING)),
        document(4, opentelemetry=traces(HIDING, enabled=False)),
        document(2, opentelemetry=section(URL), openinference=section(URL, capture_content=False, enabled=False)),
    ],
)
@pytest.mark.parametrize("line", ["0.6", "0.7", "0.11"])
def test_convert_and_migrate_refuse_to_drop_it(whole, line, cli):
    with pytest.raises(ConfigError, match="capture_content"):
        convert(whole, line, allow_loss=True)
    path = save("plugins.toml", whole)
    before = path.read_text()

    assert cli("migrate", path, "--to", line, "--write", "--allow-loss").code != 0
    assert path.read_text() == before


@pytest.mark.parametrize("value", [False, True])
def test_a_check_for_relay_alone_reports_it(value):
    config = load(document(4, opentelemetry=traces(endpoint(URL, capture_content=value))))
    errors = [finding.field for finding in check_native(config, resolve("0.11")) if finding.severity == "error"]
    assert errors == ["opentelemetry.endpoints[0].capture_content"]
