"""One run of a program on one release, in the program's own environment."""

import os
import re
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from relay_compat._document.models import AtofFile
from relay_compat._errors import RelayCompatError
from relay_compat._findings import Finding, error, has_errors
from relay_compat._plan.options import Surroundings
from relay_compat._plan.placeholders import load_source
from relay_compat._plan.preparing import prepare
from relay_compat._releases import Release
from relay_compat._verify.places import Place
from relay_compat._verify.program import deliveries
from relay_compat._verify.program.answering import Answers, serving
from relay_compat._verify.program.deliveries import Delivery
from relay_compat._verify.program.diverting import Diverter
from relay_compat._verify.program.entries import described
from relay_compat._verify.program.launching import Program, environment

_GRACE_SECONDS = 3
_TAIL_BYTES = 20_000
_LAST_FRAME = re.compile(r'(?m)^  File "(.*)", line (\d+).*\n(?:    .*\n)*([\w.]+)(?::|$)')


@dataclass
class Run:
    release: Release
    findings: list[Finding]
    exit_code: int | None = None  # None if it ran out of time
    has_outputs: bool = False  # or tried to have
    deliveries: list[Delivery] = field(default_factory=list)
    emitted: list[Delivery] = field(default_factory=list)  # by the processes that had no destination
    was_run: bool = True

    def to_dict(self) -> dict[str, Any]:
        destinations = [delivery.to_dict() for delivery in self.deliveries]
        return {"release": self.release.version, "exit_code": self.exit_code, "destinations": destinations}


def run(program: Program, release: Release, release_folder: Path) -> Run:
    findings = _of_document(program, release)
    if has_errors(findings):  # so the program's other effects would be for nothing
        return Run(release, findings, was_run=False)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="relay-compat-"))).resolve()
        diverter = Diverter(scratch, stack)
        answers = Answers(diverter, release, release_folder)
        errors = stack.enter_context(tempfile.TemporaryFile())
        with serving(answers, scratch):
            code = _execute(program, environment(program, release_folder, scratch), errors)
        findings += answers.findings
        if code != 0:
            findings.append(_failure(program, release, code, errors))
        elif not answers.is_imported:
            hint = "verify reaches only Python, by way of PYTHONPATH; any other Relay sent to its real destinations"
            findings.append(error("relay-not-imported", f"no process imported Relay {release}", hint=hint))
        has_outputs = answers.is_started or bool(diverter.expected)
        delivered = deliveries.collect(diverter.places, diverter.expected)
        witness = Place(described("atof", AtofFile, {}), folder=answers.witness)
        emitted = deliveries.read("atof", "(no destination)", [witness])
        return Run(release, findings, code, has_outputs, delivered, [emitted] if emitted.received else [])


def _of_document(program: Program, release: Release) -> list[Finding]:
    if program.document is None:
        return []
    config = load_source(program.document, program.options, os.environ)
    return prepare([config], release, Surroundings(dict(os.environ), Path.cwd(), "error"), program.options).findings


def _execute(program: Program, environ: dict[str, str], errors: IO[bytes]) -> int | None:
    """In a process group of its own, so that nothing of it outlives the receivers."""
    out, err = (2, 2) if program.shows_output else (subprocess.DEVNULL, errors.fileno())
    try:
        process = subprocess.Popen(
            program.command, env=environ, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True
        )
    except OSError as problem:
        raise RelayCompatError(f"{program.command[0]} can't be run: {problem.strerror}") from None
    try:
        return process.wait(program.timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        for ending in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, ending)
                process.wait(_GRACE_SECONDS)


def _failure(program: Program, release: Release, code: int | None, errors: IO[bytes]) -> Finding:
    if code is None:
        message = f"the program didn't finish on Relay {release} within {program.timeout:g} s"
        return error("run-failed", message, hint="give it longer with --timeout")
    ending = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
    errors.seek(max(errors.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    # An exception's text may be a payload, so only its type and place are told.
    frames = _LAST_FRAME.findall(errors.read().decode(errors="replace"))
    cause = ": {2} at {0}:{1}".format(*frames[-1]) if frames else ""
    hint = None if program.shows_output else "--show-output shows what it printed"
    return error("run-failed", f"the program {ending} on Relay {release}{cause}", hint=hint)
