"""A span keeps far more than Relay's 128 events, and a loss of any is reported."""

import pytest

from relay_compat._plan.environment import MOST_SPAN_EVENTS
from support.documents import document, endpoint, traces
from support.receivers import Http

pytestmark = pytest.mark.on_every_line_alike

MARKING = """
    async def chunks(_):
        for number in range(given["chunks"]):
            yield {"number": number}
        raise ConnectionError("cut off")

    async def main():
        async with relay_compat.activate(given["document"], close_timeout=60, **given["keywords"]) as activation:
            with nemo_relay.scope.scope("session", nemo_relay.ScopeType.Agent, metadata={"team": "north"}):
                for number in range(given["marks"]):
                    nemo_relay.scope.event("approval")
                try:
                    request = nemo_relay.LLMRequest({}, {})
                    async for _ in await nemo_relay.llm.stream_execute("chat", request, chunks, bool, dict):
                        pass
                except Exception:
                    pass
        messages = [finding.message for finding in activation.report.findings if finding.severity == "error"]
        answer({"delivery": activation.report.delivery, "errors": messages, "lost": activation.status()[0].lost})

    asyncio.run(main())
"""


def run(relay, collector, *, marks=200, chunks=200, keywords=None, env=None, **settings):
    whole = document(4, opentelemetry=traces(endpoint(collector.url, **settings)))
    said = relay.run(MARKING, document=whole, marks=marks, chunks=chunks, keywords=keywords or {}, env=env).answer
    return said, {span.name: [event.name for event in span.proto.events] for span in collector.spans}


def test_every_mark_and_a_long_streams_exception_arrive(relay, receiver):
    said, events = run(relay, receiver())

    assert events == {"session": ["approval"] * 200, "chat": ["llm.chunk"] * 200 + ["exception"]}
    assert said["delivery"] == "ok"


def test_a_resource_that_relay_promotes_keeps_128_and_the_loss_is_reported(relay, receiver):
    said, events = run(relay, receiver(), promote_resource_metadata_prefixes=["team"])
    expected = (128, "failed") if relay.since("0.8.1") else (200, "ok")
    assert (len(events["session"]), said["delivery"]) == expected


def test_relays_own_exporter_keeps_them_too(relay, receiver):
    _, events = run(relay, receiver(), keywords={"reliable": False, "spans_as": "installed"})
    assert len(events["session"]) == 200


def test_a_limit_that_the_user_sets_counts_and_is_no_loss(relay, receiver):
    said, events = run(relay, receiver(), env={"OTEL_SPAN_EVENT_COUNT_LIMIT": "10"})
    assert ({name: len(names) for name, names in events.items()}, said["delivery"]) == (
        {"session": 10, "chat": 10},
        "ok",
    )


@pytest.mark.long
def test_a_loss_past_our_limit_is_reported(relay, receiver):
    said, events = run(relay, receiver(), marks=MOST_SPAN_EVENTS + 7, chunks=1)

    assert len(events["session"]) == MOST_SPAN_EVENTS
    assert (said["delivery"], said["lost"]) == ("failed", 0)
    assert [message.partition(" (")[0] for message in said["errors"]] == ["7 span events dropped"]


class Narrow(Http):
    """Refuses large requests, as a proxy does."""

    def take(self, request):
        return 413 if len(request.body) > 50_000 else super().take(request)


def test_a_span_that_is_too_large_for_its_collector_arrives_with_fewer_events_and_its_exception(relay, request):
    request.addfinalizer((collector := Narrow()).close)
    said, events = run(relay, collector, marks=1, chunks=599)

    assert events["chat"] == ["llm.chunk"] * 149 + ["exception"]
    assert (said["delivery"], said["lost"]) == ("failed", 0)
    assert [message.partition(" (")[0] for message in said["errors"]] == ["450 span events dropped"]
