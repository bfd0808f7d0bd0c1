"""The sender's clients are imported for the first batch, even if that leaves while the interpreter exits."""

from pathlib import Path

import pytest

from relay_compat._threads import wait_until
from support.documents import document, endpoint, save, traces

PROGRAM = Path(__file__).parents[1] / "support" / "late_imports.py"


@pytest.mark.exits
@pytest.mark.on_every_line_alike
def test_activate_loads_no_client_and_the_exit_still_delivers(relay, receiver):
    http, grpc, websocket = receiver(), receiver("grpc"), receiver("websocket")
    stream = {"enabled": True, "sinks": [{"type": "stream", "transport": "websocket", "url": websocket.url}]}
    spans = traces(endpoint(http.url), endpoint(grpc.url, "openinference", transport="grpc"))
    done = relay.python(PROGRAM, save("plugins.toml", document(4, opentelemetry=spans, atof=stream)))

    assert done.answer == []
    assert (http.span_names, grpc.span_names) == (["last"], ["last"])
    assert wait_until(lambda: len(websocket.events) == 2, 30)
