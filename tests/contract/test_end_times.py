"""A call's span lasts as long as the call did, however far behind Relay's subscribers are."""

import pytest

from support.documents import document, endpoint, traces


@pytest.mark.on_every_line_alike
def test_a_manual_llm_call_ends_when_the_program_ends_it(relay, receiver):
    collector = receiver()
    done = relay.run(
        """
        has_returned = threading.Event()
        nemo_relay.subscribers.register("slow", lambda event: has_returned.wait())
        with relay_compat.activate(given["document"]):
            nemo_relay.llm.call_end(nemo_relay.llm.call("chat", nemo_relay.LLMRequest({}, {})), {})
            answer(time.time_ns())
            has_returned.set()
        """,
        document=document(4, opentelemetry=traces(endpoint(collector.url))),
    )

    [span] = collector.spans
    assert span.proto.start_time_unix_nano < span.proto.end_time_unix_nano <= done.answer
