"""Writes to the local disk.

Span files are as Relay 0.10 writes them: OTLP's JSON form, a request a line; or protobuf, each after its length.
"""

import json
import os
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from relay_compat._document.models import Atif, SpanFile
from relay_compat._registry import installed
from relay_compat._sender.trajectories import FILENAME_HEADER, write_whole
from relay_compat._sender.transports.base import Transport, Undelivered
from relay_compat._threads import importing

_SUFFIXES = {"json_lines": "jsonl", "proto": "otlp.pb"}
_IDS = ("traceId", "spanId", "parentSpanId")


class File(Transport):
    def __init__(self, table: SpanFile) -> None:
        self._encode = _as_json_line if table.format == "json_lines" else _as_frame
        name = table.filename or f"nemo-relay-otlp-{datetime.now(UTC):%Y-%m-%d-%H.%M.%S}.{_SUFFIXES[table.format]}"
        folder = Path(table.output_directory)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self._file = open(folder / name, "ab", buffering=0, opener=_open_privately)  # noqa: SIM115

    def send(self, body: bytes, headers: Mapping[str, str] = {}) -> int:
        record, written = self._encode(body), 0
        try:
            while written < len(record):
                written += self._file.write(record[written:])
        except OSError as problem:
            if written:  # half a record would spoil the next one too
                with suppress(OSError):
                    self._file.truncate(self._file.tell() - written)
            raise Undelivered(problem.strerror or "the file can't be written", may_retry=True) from None
        return 0

    def close(self) -> None:
        self._file.close()


class Folder(Transport):
    """Writes each ATIF trajectory to a file of its own."""

    def __init__(self, section: Atif) -> None:
        self._folder = Path(section.output_directory or ".").absolute()
        self._mode = 0o600 if installed().since("0.8.1") else 0o666  # as Relay's own

    def send(self, body: bytes, headers: Mapping[str, str] = {}) -> int:
        try:
            write_whole(str(self._folder / headers[FILENAME_HEADER]), body, self._mode)
        except OSError as problem:
            raise Undelivered(problem.strerror or "the file can't be written") from None
        return 0

    def close(self) -> None:
        pass  # no file stays open


def _open_privately(path: str, flags: int) -> int:
    """Spans hold prompts, so the file is its owner's alone, and no link can lead them elsewhere."""
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0), 0o600)


def _as_frame(request: bytes) -> bytes:
    return len(request).to_bytes(4) + request


def frames(file: bytes) -> Iterator[bytes]:
    """Splits a protobuf span file into its requests, up to one that is cut off."""
    start = 0
    while (end := start + 4 + int.from_bytes(file[start : start + 4])) <= len(file):
        yield file[start + 4 : end]
        start = end


def _as_json_line(request: bytes) -> bytes:
    with importing:
        from google.protobuf.json_format import MessageToDict
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    plain = MessageToDict(ExportTraceServiceRequest.FromString(request), True, use_integers_for_enums=True)
    for resource in plain["resourceSpans"]:
        for scope in resource["scopeSpans"]:
            for span in scope["spans"]:
                for holder in (span, *span["links"]):
                    _spell_ids_in_hex(holder)
    return json.dumps(plain, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


def _spell_ids_in_hex(holder: dict[str, Any]) -> None:
    """The one place where OTLP's JSON isn't protobuf's."""
    holder.update({key: b64decode(holder[key]).hex() for key in _IDS if key in holder})
