import json
import runpy
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from relay_compat import convert
from support.documents import atif, atof, document, endpoint, file_sink, section, traces

SCHEMAS = Path(__file__).parents[3] / "schemas"
URL = "https://collector.example/v1/traces"
V1 = document(
    1,
    atof={"enabled": True, "filename": "events.jsonl", "endpoints": [{"url": URL, "headers": {"a": "b"}}]},
    atif=atif(storage=[{"type": "s3", "bucket": "runs"}]),
    opentelemetry=section(URL, resource_attributes={"team": "a"}),
    openinference={"enabled": True, "instrumentation_scope": None},
)


def faults(version, whole):
    validator = Draft7Validator(json.loads((SCHEMAS / f"plugins-v{version}.json").read_text()))
    return [fault.message for fault in validator.iter_errors(whole)]


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_each_schema_is_current(version):
    generated = runpy.run_path(str(SCHEMAS / "generate.py"))["text"](version)
    assert (SCHEMAS / f"plugins-v{version}.json").read_text() == generated, "run `python schemas/generate.py`"
    Draft7Validator.check_schema(json.loads(generated))


@pytest.mark.parametrize(("version", "line"), [(1, None), (2, "0.6"), (3, "0.7"), (4, "0.11")])
def test_a_document_fits_the_schema_of_its_version_only(version, line):
    whole = convert(V1, line).document if line else V1
    whole = whole | {"components": [{"kind": "pricing", "config": {"version": 9}}, *whole["components"]]}
    assert [each for each in (1, 2, 3, 4) if not faults(each, whole)] == [version]


@pytest.mark.parametrize(
    ("fitting", "config"),
    [
        ([2, 3, 4], {"atof": atof()}),
        ([1, 2], {"opentelemetry": section(URL)}),
        ([2], {"openinference": section(URL, mark_projection="event")}),
        ([3, 4], {"opentelemetry": traces(endpoint(URL, "gen_ai", header_env={"a": "A"}, max_queue_size=9))}),
        ([4], {"opentelemetry": traces(endpoint(URL), logs={"enabled": True})}),
        ([4], {"opentelemetry": traces(endpoint(URL, tls={"certificate": "ca.pem"}))}),
        ([], {"opentelemetry": section(URL, header_env={"a": "A"})}),
        ([], {"opentelemetry": traces({"endpoint": URL})}),
        ([], {"opentelemetry": traces(endpoint(URL, servce_name="typo"))}),
        ([], {"atof": atof({"filename": "no type"})}),
        ([], {"atof": atof(file_sink(mode="truncate"))}),
        ([], {"atif": {"enabled": "true"}}),
    ],
)
def test_each_schema_has_the_fields_of_its_version(fitting, config):
    assert [version for version in (1, 2, 3, 4) if not faults(version, document(None, **config))] == fitting
