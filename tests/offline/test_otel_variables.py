"""The OTEL_* variables are named and read as opentelemetry-sdk names and reads them.

Planning can't call the SDK itself: it reads only `os.environ`, and a process that has no use for it must not load it.
"""

import os
import re
from pathlib import Path

import pytest
from opentelemetry.sdk import environment_variables
from opentelemetry.sdk.resources import OTELResourceDetector
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import NonRecordingSpan, SpanContext, TraceFlags, set_span_in_context
from opentelemetry.util.re import parse_env_headers

import relay_compat
from relay_compat._document.reading import load
from relay_compat._plan import environment
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.preparing import prepare
from relay_compat._releases import resolve
from support.documents import document, endpoint, section, traces

URL = "https://collector.invalid"
NOT_THE_SDKS = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "OTEL_INSECURE_HTTP_HOSTS"}


@pytest.fixture
def set_variables(monkeypatch):
    def set_all(**variables):
        for name, value in variables.items():
            if value is not None:
                monkeypatch.setenv(name, value)

    return set_all


def planned(whole):
    [destination] = prepare([load(whole)], resolve("0.11"), Surroundings(os.environ), Options()).destinations
    return destination.table


def test_each_name_is_one_of_the_sdks():
    sources = (path.read_text() for path in Path(relay_compat.__file__).parent.rglob("*.py"))
    names = {name for source in sources for name in re.findall(r"\bOTEL_[A-Z_]*[A-Z]\b", source)}

    assert environment.SAMPLER in names
    assert names - NOT_THE_SDKS - {*vars(environment_variables)} == set()


@pytest.mark.parametrize("argument", [None, "0", "0.25", " 1e-1 ", "1", "", "a half"])
@pytest.mark.parametrize("sampler", [None, "always_on", "always_off", "traceidratio", "unknown"])
@pytest.mark.parametrize("prefix", ["", "parentbased_"])
def test_the_sampler_is_the_sdks(set_variables, prefix, sampler, argument):
    set_variables(OTEL_TRACES_SAMPLER=sampler and prefix + sampler, OTEL_TRACES_SAMPLER_ARG=argument)
    theirs, ours = TracerProvider(shutdown_on_exit=False).sampler, environment.sampling_of(os.environ)
    trace_ids = [(2 * step + 1) * 2**64 // 40 for step in range(20)]

    def share_kept(parent_flags=None):
        parent = None if parent_flags is None else NonRecordingSpan(SpanContext(1, 1, True, TraceFlags(parent_flags)))
        context = parent and set_span_in_context(parent)
        return sum(theirs.should_sample(context, each, "").decision.is_sampled() for each in trace_ids) / 20

    assert share_kept() == ours.ratio
    assert (share_kept(0), share_kept(1)) == ((0, 1) if ours.follows_parent else (ours.ratio, ours.ratio))


@pytest.mark.parametrize("value", ["true", " TRUE ", "false", "1", "yes", ""])
def test_the_switch_is_the_sdks(set_variables, value):
    set_variables(OTEL_SDK_DISABLED=value)
    span = TracerProvider(ALWAYS_ON, shutdown_on_exit=False).get_tracer("test").start_span("span")

    assert environment.is_disabled(os.environ) == (not span.is_recording())


@pytest.mark.parametrize("name", [None, "", "shop"])
@pytest.mark.parametrize("pairs", ["service.name=a", " service.name = a%2Cb , team=x=y,broken,,zone=%C3%A9 "])
def test_the_resource_is_the_sdks(set_variables, name, pairs):
    set_variables(OTEL_SERVICE_NAME=name, OTEL_RESOURCE_ATTRIBUTES=pairs)
    table = planned(document(4, opentelemetry=traces(endpoint(URL))))

    assert {
        "service.name": table.service_name,
        **table.resource_attributes,
    } == OTELResourceDetector().detect().attributes


@pytest.mark.parametrize("pairs", ["a=1", " X-Key = a%20b , b=c=d,broken,"])
def test_the_headers_are_the_sdks(set_variables, pairs):
    set_variables(OTEL_EXPORTER_OTLP_HEADERS=pairs)
    table = planned(document(2, opentelemetry=section(URL, transport="grpc")))

    assert {name.lower(): value for name, value in table.headers.items()} == parse_env_headers(pairs)
