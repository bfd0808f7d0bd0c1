"""A program for 0.10 or later that exports by OTEL_EXPORTER_OTLP_* does so on every release, and says what runs."""

import json
from pathlib import Path

import pytest

import relay_compat
from support.documents import atof, document, endpoint, save, traces

PROGRAM = Path(__file__).parents[1] / "support" / "line_programs" / "own_start.py"


def run(relay, line, own, *flags, **variables):
    words = ("-m", "relay_compat", "run", "--written-for", line, *flags, PROGRAM, json.dumps(own))
    return relay.warm_python(*words, env={f"OTEL_EXPORTER_OTLP_{name}": value for name, value in variables.items()})


def test_it_delivers_what_it_does_at_home_or_is_told_which_signal_is_lacking(relay, release, receiver):
    home, away = receiver(), receiver()
    headers = "Authorization=Basic%20cGs6c2s="
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"{home.url}/otel", "OTEL_EXPORTER_OTLP_HEADERS": headers}
    release("0.11.2").python(PROGRAM, json.dumps(document(4)), env=env, check=False)  # it may crash as it exits
    done = run(relay, "0.11", document(4), ENDPOINT=f"{away.url}/otel", HEADERS=headers)
    assert home.paths == {"/otel/v1/traces", "/otel/v1/logs"}
    assert away.paths == (home.paths if relay.since("0.8") else {"/otel/v1/traces"})
    assert away.header("authorization") == home.header("authorization") == {"Basic cGs6c2s="}
    assert [span.attributes for span in away.spans] == [span.attributes for span in home.spans]
    assert (f"Relay {relay.version} has no logs or metrics" in done.err) == (not relay.since("0.8"))


@pytest.mark.on_every_line_alike
def test_a_signals_own_variables_come_first_and_the_documents_endpoints_stay(relay, receiver):
    by_grpc, own = receiver("grpc"), receiver()
    variables = {"TRACES_ENDPOINT": by_grpc.url, "PROTOCOL": "grpc", "HEADERS": "a=general", "TRACES_HEADERS": "a=own"}
    run(relay, "0.10", document(4, opentelemetry=traces(endpoint(own.url))), **variables)
    assert (len(by_grpc.spans), len(own.spans)) == (1, 1)
    assert (by_grpc.header("a"), own.header("a")) == ({"own"}, {None})


@pytest.mark.on_every_line_alike
@pytest.mark.parametrize(
    ("line", "own", "flags"),
    [
        ("0.9", document(4, atof=atof()), ()),
        ("0.11", document(4, atof=atof()), ("--no-env-exporters",)),
        ("0.11", document(4, opentelemetry={"enabled": False}), ("--config", "fleet.toml")),
        ("0.11", {"version": 1, "components": []}, ("--config", "fleet.toml")),
    ],
    ids=["an older line", "declined", "switched off by the program", "no observability of its own"],
)
def test_elsewhere_the_variables_are_the_applications_own(relay, receiver, line, own, flags):
    applications, fleets = receiver(), receiver()
    save("fleet.toml", document(4, opentelemetry=traces(endpoint(fleets.url))))
    done = run(relay, line, own, *flags, ENDPOINT=applications.url)
    assert not applications.requests
    assert "OTEL_EXPORTER_OTLP" not in done.err


@pytest.mark.on_every_line_alike
@pytest.mark.parametrize(
    ("url", "cause"), [("collector:4318", "should be a URL"), ("http://collector.invalid", "plain HTTP")]
)
def test_a_faulty_variable_is_named_and_the_rest_goes_on(relay, receiver, url, cause):
    own = receiver()
    done = run(relay, "0.11", document(4, opentelemetry=traces(endpoint(own.url))), TRACES_ENDPOINT=url)
    assert len(own.spans) == 1
    assert cause in done.err
    assert "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" in done.err


def test_the_log_and_each_resource_tell_what_runs(relay, receiver):
    collector = receiver()
    done = run(relay, "0.10", document(4, opentelemetry=traces(endpoint(collector.url))))
    assert done.answer == [
        f"relay-compat {relay_compat.__version__} started Relay {relay.version}, for code written for 0.10; "
        f"it sends full to {collector.url}/v1/traces"
    ]
    expected = {
        "telemetry.distro.name": "relay-compat",
        "telemetry.distro.version": relay_compat.__version__,
        "nemo_relay.version": relay.version,
    }
    assert expected.items() <= collector.spans[0].resource.items()
