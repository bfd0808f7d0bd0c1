from io import BytesIO

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from relay_compat._deadline import Deadline
from relay_compat._document.destinations import enabled_destinations
from relay_compat._document.reading import from_data
from relay_compat._plan.routing import route_to
from relay_compat._sender.pipeline import Pipeline
from relay_compat._sender.stats import DeliveryStats
from relay_compat._threads import wait_until
from support.documents import endpoint, traces


class Fed:
    """A pipeline that is fed by hand, as Relay would feed it."""

    def __init__(self, url, reliable=True, environ=None, **settings):
        [destination] = enabled_destinations(from_data({"opentelemetry": traces(endpoint(url, **settings))}))
        route = route_to(destination, environ or {}, reliable=reliable)
        self.stats = DeliveryStats(route)
        self.pipeline = Pipeline(route, self.stats, None, lambda: False)
        self.delivery = self.pipeline.delivery

    def put(self, *names, **fields):
        spans = [{"name": name, "trace_id": bytes(16), **fields} for name in names]
        request = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": spans}]}])
        self.pipeline.take_request({}, BytesIO(request.SerializeToString()))

    def flush(self, timeout=30):
        return wait_until(self.delivery.hurry(Deadline(timeout)), timeout)

    def send(self, *names):
        self.put(*names)
        assert self.flush()
        return self

    def close(self):
        self.delivery.close()
        self.delivery.join(Deadline(5))

    @property
    def said(self):
        return [(each.code, each.message.partition(" for full at ")[0]) for each in self.delivery.findings()]


@pytest.fixture
def fed(request, monkeypatch):
    monkeypatch.setattr("relay_compat._sender.worker._FIRST_PAUSE", 0.004)

    def start(*arguments, **keywords):
        started = Fed(*arguments, **keywords)
        request.addfinalizer(started.close)
        return started

    return start
