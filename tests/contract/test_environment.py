"""The OTEL_* variables mean what the document's own version says, on every release."""

from support.documents import atof, document, endpoint, section, traces

SCRIPT = """
import subprocess
def environments():
    return dict(os.environ), sorted(subprocess.check_output(["env"]).splitlines())
before = environments()
for whole in given["documents"]:
    with relay_compat.activate(whole, **given.get("options", {})) as activation:
        with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent, metadata={"deploy.zone": "a"}):
            pass
    answer(codes(activation.report))
assert environments() == before
"""


def test_ambient_endpoints_and_headers_reach_only_version_2_sections(relay, receiver):
    ambient, named, typed, promoting = (receiver() for _ in range(4))
    documents = [
        document(2, opentelemetry={"enabled": True}, openinference=section(named.url, headers={"X-Key": "own"})),
        document(3, opentelemetry=traces(endpoint(typed.url))),
        document(
            4,
            opentelemetry=traces(
                endpoint(promoting.url, promote_resource_metadata_prefixes=["deploy."], max_queue_size=9000)
            ),
        ),
        document(4, atof=atof()),
    ]
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{ambient.url}/base/",
        "OTEL_EXPORTER_OTLP_HEADERS": "x-key=a%20b, x-other=c",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
    }
    said = relay.run(SCRIPT, documents=documents, env=env).answers
    assert all("environment-hidden" in codes for codes in said)
    assert [each.span_names for each in (ambient, named, typed, promoting)] == [["agent"]] * 4
    assert ambient.paths == {"/base/v1/traces"}
    assert ambient.header("x-key") == named.header("x-key") == {"a b"}
    assert typed.header("x-key") == promoting.header("x-key") == {None}


def test_only_version_4_takes_its_identity_from_the_environment(relay, receiver):
    older, newest = receiver(), receiver()
    documents = [document(version, opentelemetry=traces(endpoint(to.url))) for version, to in ((3, older), (4, newest))]
    relay.run(SCRIPT, documents=documents, env={"OTEL_SERVICE_NAME": "shop", "OTEL_RESOURCE_ATTRIBUTES": "team=a"})
    identities = [(each.spans[0].service, each.spans[0].resource.get("team")) for each in (older, newest)]
    assert identities == [("unknown_service", None), ("shop", "a")]


def test_environment_exporters_run_only_when_asked_for(relay, receiver):
    ambient, configured = receiver(), receiver()
    documents = [document(4, opentelemetry=traces(endpoint(configured.url))), document(4, atof=atof())]
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": ambient.url}
    said = relay.run(SCRIPT, documents=documents, options={"env_exporters": True}, env=env).answers
    assert all("environment-exporters" in codes for codes in said)
    assert (len(configured.spans), len(ambient.spans)) == (1, 2)


def test_a_disabled_sdk_is_obeyed_and_reported(relay, receiver):
    collector = receiver()
    documents = [document(4, opentelemetry=traces(endpoint(collector.url)))]
    assert relay.run(SCRIPT, documents=documents, env={"OTEL_SDK_DISABLED": "true"}).answer == ["otel-sdk-disabled"]
    assert not collector.requests


def test_a_manual_exporter_does_not_uncover_what_an_activation_hides(relay, receiver):
    promoting, manual = receiver(), receiver()
    script = """
    with relay_compat.activate(given["whole"]):
        relay_compat.open_exporter(given["manual"]).close()
        with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent, metadata={"deploy.zone": "a"}):
            pass
    """
    whole = document(4, opentelemetry=traces(endpoint(promoting.url, promote_resource_metadata_prefixes=["deploy."])))
    relay.run(script, whole=whole, manual=endpoint(manual.url), env={"OTEL_EXPORTER_OTLP_HEADERS": "x-key=ambient"})
    assert promoting.header("x-key") == {None}


def test_version_4_is_compressed_on_request_and_odd_values_are_named(relay, receiver):
    older, newest = receiver(), receiver()
    documents = [document(version, opentelemetry=traces(endpoint(to.url))) for version, to in ((3, older), (4, newest))]
    env = {
        "OTEL_EXPORTER_OTLP_COMPRESSION": "GZIP",
        "OTEL_TRACES_SAMPLER": "traceidratio",
        "OTEL_TRACES_SAMPLER_ARG": "-1",
        "OTEL_RESOURCE_ATTRIBUTES": "team=a%2Cb",
    }
    said = relay.run(SCRIPT, documents=documents, env=env).answers
    assert [sorted(codes) for codes in said] == [["environment-hidden", "environment-ignored"], ["environment-ignored"]]
    assert (older.header("content-encoding"), newest.header("content-encoding")) == ({None}, {"gzip"})
    assert (len(older.spans), newest.spans[0].resource["team"]) == (1, "a,b")


def test_children_get_the_environment_while_metadata_is_promoted(relay, receiver):
    promoting, ambient, proxy = receiver(), receiver(), receiver()
    script = """
    import subprocess
    def environment():
        return set(subprocess.check_output(["env"], text=True).splitlines())
    for more in ({}, given["awkward"]):
        os.environ.update(more)
        before = environment()
        with relay_compat.activate(given["whole"]) as activation:
            answer(sorted({line.partition("=")[0] for line in environment() ^ before}))
            with nemo_relay.scope.scope("agent", nemo_relay.ScopeType.Agent, metadata={"deploy.zone": "a"}):
                pass
        assert environment() == before and activation.report.ok, activation.report
        assert ("environment-changed" in codes(activation.report)) == (bool(more) and given["promotes"])
    """
    url = promoting.url.replace("127.0.0.1", "localhost")
    env = {
        "OTEL_SERVICE_NAME": "shop",
        "OTEL_EXPORTER_OTLP_ENDPOINT": ambient.url,
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": ambient.url,
        "OTEL_EXPORTER_OTLP_HEADERS": "x-key=ambient",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
        "OTEL_EXPORTER_OTLP_TIMEOUT": "1",
    }
    awkward = {"HTTP_PROXY": proxy.url, "NO_PROXY": "localhost", "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    whole = document(4, opentelemetry=traces(endpoint(url, promote_resource_metadata_prefixes=["deploy."])))
    promotes = relay.since("0.8.1")
    usually, awkwardly = relay.run(script, whole=whole, env=env, awkward=awkward, promotes=promotes).answers

    assert usually == []
    assert set(awkwardly) <= ({"NO_PROXY", "OTEL_EXPORTER_OTLP_COMPRESSION"} if promotes else set())
    zones = [(span.service, span.resource.get("deploy.zone")) for span in promoting.spans]
    assert zones == [("shop", "a")] * 2
    assert (promoting.header("x-key"), ambient.requests, proxy.requests) == ({None}, [], [])
