"""Lists the places that a config sends data to, and takes some of them out."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from relay_compat._document import envelope, urls
from relay_compat._document.models import (
    Atif,
    AtofFile,
    AtofStream,
    Config,
    Endpoint,
    HttpStorage,
    OpenTelemetry,
    Otlp,
    S3Storage,
    SdkExporter,
    SignalEndpoint,
    SpanFile,
    Table,
)
from relay_compat._secrets import mask_url, name_hidden

SIGNALS = ("logs", "metrics")
LISTS = frozenset({"atof.sinks", "atif.storage", "opentelemetry.endpoints"})
SIGNAL_LISTS = frozenset({"opentelemetry.logs.endpoints", "opentelemetry.metrics.endpoints"})
URL_KEYS: dict[type, str] = {
    AtofStream: "url",
    HttpStorage: "endpoint",
    S3Storage: "endpoint_url",
    Endpoint: "endpoint",
    SignalEndpoint: "endpoint",
}


Key = tuple[str, int]


class Destination(NamedTuple):
    """One place that one kind of data goes to."""

    kind: str  # atof, atif, a projection, logs or metrics
    table: Any  # where it is described; for a signal that follows the traces, the trace endpoint
    sections: tuple[Any, ...]  # the tables whose `enabled` it needs, outermost first
    holder: list[Any] | None  # the list that it is an entry of, if it has an entry of its own
    is_enabled: bool

    @property
    def key(self) -> Key:
        """Names it in every copy of its config. A trace endpoint's table also stands for the signals that follow it."""
        return self.kind, self.table.origin.serial

    @property
    def has_entry(self) -> bool:
        """False for what a section implies: ATIF on the local disk, and a signal that follows the traces."""
        return self.holder is not None

    @property
    def follows_traces(self) -> bool:
        return self.kind in SIGNALS and not self.has_entry

    @property
    def url(self) -> str | None:
        """Where it sends, with the path that Relay would add."""
        url: str | None = getattr(self.table, URL_KEYS.get(type(self.table), ""), None)
        if not isinstance(self.table, Otlp) or self.table.transport == "grpc":
            return url
        if self.follows_traces:
            return urls.beside_traces(self.table.endpoint, self.kind)
        return urls.with_path(self.table.endpoint, f"/v1/{self.kind}" if self.kind in SIGNALS else urls.TRACES_PATH)

    @property
    def file(self) -> str | None:
        if not isinstance(self.table, AtofFile | SpanFile | Atif):
            return None
        name = self.table.filename_template if isinstance(self.table, Atif) else self.table.filename
        return os.path.join(self.table.output_directory or ".", name or "")  # noqa: PTH118 - keeps the spelling

    @property
    def target(self) -> str:
        """Safe to show."""
        if isinstance(self.table, SdkExporter):
            return type(self.table.exporter).__name__
        return name_hidden(self._bucket or self.file or "") or mask_url(name_hidden(self.url or ""))

    @property
    def _bucket(self) -> str:
        return f"s3://{self.table.bucket}/{self.table.key_prefix or ''}" if isinstance(self.table, S3Storage) else ""

    @property
    def identity(self) -> tuple[str, ...]:
        """Equal for two entries that would put the same data in the same place."""
        if self.file:
            return self.kind, os.path.realpath(self.file.replace("\0", ""))
        return self.kind, getattr(self.table, "transport", ""), urls.identity(self.url or ""), self._bucket

    def depends_on(self, table: Table) -> bool:
        return any(table is own for own in (self.table, *self.sections))


def destinations(config: Config) -> list[Destination]:
    """All of them, in disabled sections too."""
    on = not config._document or envelope.is_enabled(config._document)
    return [
        Destination(kind, table, sections, holder, on and all(section.enabled for section in sections))
        for kind, table, sections, holder in _entries(config)
    ]


def enabled_destinations(config: Config) -> list[Destination]:
    return [destination for destination in destinations(config) if destination.is_enabled]


def enabled_tables(config: Config) -> list[Any]:
    """The tables that describe the enabled destinations, each once."""
    return [*{each.table.origin.serial: each.table for each in enabled_destinations(config)}.values()]


def leave_out(config: Config, gone: Destination) -> None:
    leave_out_all(config, [gone])


def leave_out_all(config: Config, gone: Sequence[Destination]) -> None:
    """Removes destinations, and switches off each section that they leave with nothing to do."""
    removed = {id(each.table) for each in gone if each.has_entry}
    for holder in {id(each.holder): each.holder for each in gone if each.holder}.values():
        holder[:] = [entry for entry in holder if id(entry) not in removed]
    were_enabled = [each for each in gone if each.is_enabled]
    for each in were_enabled:
        # With its last storage gone, ATIF would turn to the local disk.
        if not each.has_entry or (each.kind == "atif" and not each.holder):
            each.sections[-1].enabled = False
    for top in {id(each.sections[0]): each.sections[0] for each in were_enabled}.values():
        _switch_off_if_idle(config, top)
    for each in gone:
        if each.kind in SIGNALS and each.holder == []:
            each.sections[-1].unset("endpoints")


def _switch_off_if_idle(config: Config, top: Any) -> None:
    inner = (top.logs, top.metrics) if isinstance(top, OpenTelemetry) else ()
    for section in filter(None, (*inner, top)):
        # A generator, so that the search ends at the first destination that is left.
        needs = (sections for *_, sections, _ in _entries(config) if all(each.enabled for each in sections))
        if section.enabled and not any(section is each for sections in needs for each in sections):
            section.enabled = False


def _entries(config: Config) -> Iterator[tuple[str, Table, tuple[Any, ...], list[Any] | None]]:
    if atof := config.atof:
        yield from (("atof", sink, (atof,), atof.sinks) for sink in atof.sinks)
    if atif := config.atif:
        yield from (("atif", place, (atif,), atif.storage) for place in atif.storage)
        if not atif.storage:
            yield "atif", atif, (atif,), None
    if not (otlp := config.opentelemetry):
        return
    yield from ((endpoint.type, endpoint, (otlp,), otlp.endpoints) for endpoint in otlp.endpoints)
    yield from ((sink.type, sink, (otlp,), otlp.file_sinks) for sink in otlp.file_sinks)
    for kind in SIGNALS:
        if signal := getattr(otlp, kind):
            entries = _followed(otlp, kind) if signal.endpoints is None else signal.endpoints
            yield from ((kind, entry, (otlp, signal), signal.endpoints) for entry in entries)


def _followed(otlp: OpenTelemetry, signal: str) -> list[Endpoint]:
    return [each for each in otlp.endpoints if each.transport == "grpc" or urls.beside_traces(each.endpoint, signal)]
