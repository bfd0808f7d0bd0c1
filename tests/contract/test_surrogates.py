"""Text with a lone surrogate, such as an undecodable file name, is recorded with an escape and raises nothing."""

import pytest

from support.documents import atof, document, endpoint, events, traces

pytestmark = pytest.mark.on_every_line_alike
ESCAPED = r"caf\udce9"


def test_the_caller_gets_its_own_exception_and_the_span_fails(relay, receiver):
    script = """
        error = LookupError("caf\\udce9")
        with relay_compat.activate(given["document"]):
            try:
                with nemo_relay.scope.scope("first", nemo_relay.ScopeType.Agent):
                    raise error
            except LookupError as caught:
                answer(caught is error)
            emit("second")
    """
    collector = receiver()
    assert relay.run(script, document=document(4, opentelemetry=traces(endpoint(collector.url)))).answer is True
    assert {span.name: (span.proto.status.message, span.proto.parent_span_id) for span in collector.spans} == {
        "first": (ESCAPED, b""),
        "second": ("", b""),
    }


def test_whatever_is_only_recorded_is_escaped_and_a_tools_arguments_are_not(relay):
    script = """
        from nemo_relay import scope
        from relay_compat import tools
        text = "caf\\udce9"
        async def main():
            await tools.execute("managed", {}, lambda _: 1, metadata={"file": text})
            try:
                await tools.execute("refused", {"file": text}, lambda _: 1)
            except ValueError:
                answer("refused")
        with relay_compat.activate(given["document"]):
            handle = scope.push(text, nemo_relay.ScopeType.Agent, input={text: [text]})
            scope.event("mark", data=text)
            tools.call_end(tools.call("manual", {"file": text}), {"file": text})
            asyncio.run(main())
            scope.pop(handle, output=text)
    """
    assert relay.run(script, document=document(4, atof=atof())).answer == "refused"
    recorded = {(event["name"], event.get("scope_category")): event for event in events()}
    assert recorded[ESCAPED, "start"]["data"] == {ESCAPED: [ESCAPED]}
    assert recorded[ESCAPED, "end"]["data"] == recorded["mark", None]["data"] == ESCAPED
    assert recorded["manual", "start"]["data"] == recorded["manual", "end"]["data"] == {"file": ESCAPED}
    assert recorded["managed", "end"]["metadata"]["file"] == ESCAPED
