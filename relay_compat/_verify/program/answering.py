"""Answers what the interpreters of one run ask through `_diversion.ask`, and notes what they tell."""

import json
import socketserver
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from relay_compat import _diversion
from relay_compat._document import models
from relay_compat._errors import RelayCompatError
from relay_compat._findings import Finding, error, warning
from relay_compat._releases import Release
from relay_compat._secrets import mask_value
from relay_compat._verify.program import hidden_faults
from relay_compat._verify.program.diverting import Asker, Diverter
from relay_compat._verify.program.entries import described, of_exporter
from relay_compat._verify.program.starts import Start

_LONGEST_QUOTE = 300


class Answers:
    """Each `on_` method answers one question, or raises to refuse it."""

    def __init__(self, diverter: Diverter, release: Release, release_folder: Path) -> None:
        self._diverter, self._release, self._release_folder = diverter, release, release_folder
        self.findings: list[Finding] = []
        self.witness = diverter.new_folder()
        self.is_imported = False
        self.is_started = False

    def reply(self, question: str, process: int, exempt: list[str], **details: Any) -> dict[str, Any]:
        try:
            return {"answer": getattr(self, f"on_{question}")(Asker(process, exempt), **details)}
        except Exception as problem:  # whatever went wrong, the program must not go on to the real destinations
            self._note(error("cannot-redirect", str(problem)))
            return {"refusal": str(problem)}

    def on_import(self, asker: Asker, origin: str) -> dict[str, Any]:
        if not Path(origin).is_relative_to(self._release_folder):
            raise RelayCompatError(f"the program imports the Relay in {Path(origin).parent}, not the one asked for")
        self.is_imported = True
        return {"python": sys.implementation.cache_tag, "witness": str(self.witness / str(asker.process))}

    def on_start(self, asker: Asker, document: Any, file: str | None, folder: str, environ: dict[str, str]) -> Any:
        self.is_started = True
        start = Start(self._diverter, self._release, asker, Path(folder), environ)
        plan, real, redirected = start.redirect(document, file)
        self._note(*hidden_faults.of_document(real, redirected, self._release))
        self._note(*hidden_faults.of_environment(real, environ, self._release))
        return plan

    def on_exporter(self, asker: Asker, kind: str, settings: dict[str, Any], environ: dict[str, str]) -> Any:
        destination = of_exporter(kind, settings, environ)
        self._diverter.expect(destination, asker)
        if not settings.get("allow_insecure"):
            self._note(*hidden_faults.of_exporter(destination, self._release))
        changes = self._diverter.changes(destination, asker)
        return {"changes": changes, "variables": self._diverter.variables(environ, asker)}

    def on_table(self, asker: Asker, kind: str, table: str, settings: dict[str, Any]) -> Any:
        destination = described(kind, getattr(models, table), settings)
        self._diverter.expect(destination, asker)
        return self._diverter.changes(destination, asker)

    def on_refusal(self, _: Asker, said: str) -> None:
        self._note(warning("relay-refused", f"the program was told: {mask_value(said)[:_LONGEST_QUOTE]}"))

    def on_replacement(self, _: Asker) -> None:
        """Where the program's own destinations are FILE's, it will name them again."""
        self._diverter.expected.clear()
        hint = "leave FILE out, or add --written-for, which merges the two"
        self._note(warning("file-replaced", "the program starts Relay itself, and that ends FILE's outputs", hint=hint))

    def on_escape(self, _: Asker, command: str, cause: str) -> None:
        raise RelayCompatError(f"the child process {command} wasn't started: it {cause}, and so would escape verify")

    def on_stranger(self, _: Asker, python: str) -> None:
        raise RelayCompatError(f"{python} is another Python version, so relay-compat must be installed for it")

    def _note(self, *findings: Finding) -> None:
        self.findings += [replace(each, message=f"on Relay {self._release}: {each.message}") for each in findings]


class _Server(socketserver.UnixStreamServer):
    request_queue_size = 128


@contextmanager
def serving(answers: Answers, shared_folder: Path) -> Iterator[None]:
    """One question at a time, on a socket in a folder that only this user can enter."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            reply = answers.reply(**json.loads(self.rfile.readline()))
            self.wfile.write(json.dumps(reply).encode() + b"\n")

    try:
        server = _Server(str(shared_folder / _diversion.SOCKET), Handler)
    except OSError as problem:
        raise RelayCompatError(f"can't listen in {shared_folder}: {problem}; set TMPDIR to a shorter path") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
