"""The last step: one request to one destination.

OpenTelemetry's own exporters won't do: they take headers and more from `OTEL_EXPORTER_OTLP_*`, retry past any deadline,
and don't say why they failed.
"""

from relay_compat._document.destinations import Destination
from relay_compat._document.models import SpanFile
from relay_compat._sender.transports.base import Transport, Undelivered

__all__ = ["Transport", "Undelivered", "open_transport"]


def open_transport(destination: Destination, *, compress: bool = False) -> Transport:
    """Connects only on sending. Raises OSError or ValueError for a bad file, ImportError for a missing extra."""
    if isinstance(destination.table, SpanFile):
        from relay_compat._sender.transports.file import File

        return File(destination.table)
    if getattr(destination.table, "transport", None) == "grpc":
        from relay_compat._sender.transports.grpc import Grpc

        return Grpc(destination, compress)
    if getattr(destination.table, "transport", None) == "websocket":
        from relay_compat._sender.transports.websocket import WebSocket

        return WebSocket(destination)
    from relay_compat._sender.transports.http import Http

    return Http(destination, compress)
