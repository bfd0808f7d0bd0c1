"""Metadata is promoted on the releases that lack the settings, as the newest release does it by itself."""

import pytest

from relay_compat._plan.differences import SPANS
from support.documents import document, endpoint, traces

SETTINGS = {"promote_metadata_prefixes": ["app.", "user."], "promote_resource_metadata_prefixes": ["zone."]}
SCRIPT = """
from nemo_relay import ScopeType, scope

values = {"text": "[1]", "flag": True, "numbers": [1, 2.5], "none": None, "table": {"a": 1}, "mixed": [1, "a"]}
with relay_compat.activate(given["document"], **given["keywords"]) as activation:
    scope.event("alone", metadata={"app.mark": 1, "zone.name": "c"})
    for zone in ("a", "b", None):
        first = {f"app.{key}": value for key, value in values.items()} | {"zone.name": zone, "user.id": "reserved"}
        agent = scope.push(f"agent {zone}", ScopeType.Agent, metadata=first | {"app.replaced": 1, "app.cleared": 1})
        with scope.scope(f"child {zone}", ScopeType.Function, metadata={"zone.name": "not the first"}):
            scope.event("inside", metadata={"app.mark": 2})
        scope.pop(agent, metadata={"app.replaced": 2, "app.cleared": None})
answer(str(activation.release))
"""


def promoted(attributes):
    return {key: value for key, value in attributes.items() if key.startswith(("app.", "user.", "zone."))}


def sent_by(relay, receiver, **keywords):
    collectors = {kind: receiver() for kind in SPANS}
    endpoints = (endpoint(each.url, kind, **SETTINGS) for kind, each in collectors.items())
    ran = relay.run(SCRIPT, document=document(4, opentelemetry=traces(*endpoints)), keywords=keywords).answer
    assert ran == relay.version
    return {
        (kind, span.name): {
            "span": promoted(span.attributes),
            "resource": promoted(span.resource),
            "marks": [[pair.key for pair in event.attributes if pair.key == "app.mark"] for event in span.proto.events],
        }
        for kind, each in collectors.items()
        for span in each.spans
    }


@pytest.mark.parametrize("version", ["0.6.0", "0.7.3", pytest.param("0.8.0", marks=pytest.mark.long), "0.8.4"])
def test_the_same_metadata_is_promoted(release, receiver, version):
    native = sent_by(release("0.11.2"), receiver, reliable=False, spans_as="installed")

    assert native["full", "child a"] == {"span": {}, "resource": {"zone.name": "a"}, "marks": [["app.mark"]]}
    assert sent_by(release(version), receiver, spans_as="0.11") == native
