"""A WebSocket server that throttles, greets and acknowledges gets from the sender at least what Relay 0.11 gives it."""

import json
import threading
from http import HTTPStatus

from support.documents import document

PROGRAM = """
with relay_compat.activate(given["whole"], reliable=given["reliable"], close_timeout=60) as activation:
    emit(children=49)
answer(activation.report.delivery)
"""


def acknowledge_slowly(connection, event):
    threading.Event().wait(0.001)
    connection.send("ok")


def test_it_gets_every_event_once_and_directly(release, receiver):
    proxy, arrived, deliveries = receiver("proxy"), {}, {}
    proxies = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), proxy.url)
    for name, reliable in {"Relay": False, "sender": True}.items():
        refusals = [HTTPStatus.TOO_MANY_REQUESTS]

        def throttle(connection, request, refusals=refusals):
            return connection.protocol.reject(refusals.pop(), "slow down") if refusals else None

        server = receiver("scripted websocket", react=acknowledge_slowly, greeting="hello", process_request=throttle)
        sink = {"type": "stream", "transport": "websocket", "url": server.url}
        whole = document(4, atof={"enabled": True, "sinks": [sink]})
        deliveries[name] = release("0.11.2").run(PROGRAM, env=proxies, whole=whole, reliable=reliable).answer
        assert server.has_ended() and not refusals
        arrived[name] = [(event["name"], event["scope_category"]) for event in map(json.loads, server.events)]

    assert arrived["sender"] == [("agent", "start"), *[("step", "start"), ("step", "end")] * 49, ("agent", "end")]
    assert {*arrived["Relay"]} <= {*arrived["sender"]}  # it closes without waiting, and may lose any number
    assert (deliveries["sender"], deliveries["Relay"] == "ok", proxy.logins) == ("ok", False, [])
