"""Runs a program on one release, in its own environment and as `run` would start it, and answers what it asks."""

import json
import os
import re
import signal
import socketserver
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from relay_compat import _diversion, _release_cache
from relay_compat._errors import ConfigError, RelayCompatError
from relay_compat._findings import Finding, error, has_errors, warning
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.placeholders import load_source
from relay_compat._plan.preparing import prepare
from relay_compat._releases import LINES, Release
from relay_compat._secrets import mask_value
from relay_compat._verify.capture import DUMMY, DUMMY_VARIABLE, Asker, Capture, without_proxy
from relay_compat._verify.children import PATH_VARIABLE, escape
from relay_compat._verify.deliveries import Delivery, collect
from relay_compat._verify.redirecting import Redirection
from relay_compat._written_for.callers import AUTO
from relay_compat._written_for.launch import Launch, first_on_path, on_release, with_hook
from relay_compat._written_for.startup import hook

Progress = Callable[[str], object]
_PACKAGES = {"relay_compat", *(line.adapter for line in LINES.values())}
_GRACE_SECONDS = 3
_LONGEST_QUOTE = 300
_TAIL_BYTES = 20_000
_LAST_FRAME = re.compile(r'(?m)^  File "(.*)", line (\d+).*\n(?:    .*\n)*([\w.]+)(?::|$)')


@dataclass(frozen=True)
class Program:
    command: list[str]
    launch: Launch | None  # the options of `run`; without them it meets each release as it is
    timeout: float
    shows_output: bool = False
    environ: Mapping[str, str] = field(default_factory=os.environ.copy)
    folder: Path | None = None
    may_be_baseline: bool = False  # under `auto`, its interpreters drop the options if they are on their own line


@dataclass
class Run:
    release: Release
    findings: list[Finding] = field(default_factory=list)
    was_run: bool = False
    is_baseline: bool = False  # it was given the line that it is on, and so ran without us
    exit_code: int | None = None  # None if it ran out of time
    events: Delivery | None = None  # all that it emitted
    deliveries: list[Delivery] = field(default_factory=list)
    not_started: list[str] = field(default_factory=list)  # components, under the synthetic agent

    @property
    def name(self) -> str:
        return f"{self.release} alone" if self.is_baseline else self.release.version

    def to_dict(self) -> dict[str, Any]:
        return {
            "release": self.release.version,
            "baseline": self.is_baseline,
            "exit_code": self.exit_code,
            "destinations": [delivery.to_dict() for delivery in self.deliveries],
            "not_started": self.not_started,
        }


def run_on_each(program: Program, releases: Sequence[Release], progress: Progress) -> list[Run]:
    """Runs a user's program. On a first release of its own line it runs as it does today, without the options."""
    if cause := escape(program.command):
        message = f"the command {cause}, so its Relay would send to the real destinations"
        hint = "name the interpreter and the script yourself, and set any PYTHONPATH before relay-compat"
        raise ConfigError([error("cannot-redirect", message, hint=hint)])
    folders = {release: _release_cache.ensure(release.version, progress) for release in releases}
    progress("only Relay's destinations are redirected: the program's model calls and writes are real")

    def run_on(release: Release, variant: Program) -> Run:
        progress(f"running on Relay {release}")
        return _run_once(variant, release, folders[release])

    today, *later = releases
    lines = {program.launch.line, *program.launch.packages.values()} - {None} if program.launch else set()
    if lines == {today.line.name}:
        first = replace(run_on(today, replace(program, launch=None)), is_baseline=True)
    else:
        first = run_on(today, replace(program, may_be_baseline=lines - {today.line.name} == {AUTO}))
    if first.is_baseline and not later:  # or the options would never be tried
        later = [today]
    return [first, *(run_on(release, program) for release in later)]


def _run_once(program: Program, release: Release, release_folder: Path) -> Run:
    run = Run(release)
    if program.launch and program.launch.config and not program.may_be_baseline:
        options, surroundings = Options(**program.launch.keywords), Surroundings(dict(os.environ), Path.cwd(), "error")
        config = load_source(program.launch.config, options, os.environ)
        run.findings += prepare([config], release, surroundings, options).findings
    if not has_errors(run.findings):  # or the program's other effects would be for nothing
        with Capture() as capture:
            execute(program, run, release_folder, capture)
            run.events, run.deliveries = collect(capture, is_synthetic=False)
    return run


def execute(program: Program, run: Run, release_folder: Path, capture: Capture) -> None:
    """Runs the program to its end, and notes on `run` how that went."""
    answers = _Answers(program, run, release_folder, capture)
    with tempfile.TemporaryFile() as errors:
        with _serving(answers, capture.folder):
            run.exit_code = _wait_for(program, _environment(program, release_folder, capture), errors)
        run.was_run = True
        run.is_baseline = program.may_be_baseline and not answers.has_taken_options
        if run.exit_code != 0:
            run.findings.append(_failure(program, run, errors))
        elif not answers.has_imported_relay:
            hint = "verify reaches only Python, by way of PYTHONPATH; any other Relay sent to its real destinations"
            run.findings.append(error("relay-not-imported", f"no process imported Relay {run.release}", hint=hint))


def _environment(program: Program, release_folder: Path, capture: Capture) -> dict[str, str]:
    """Gives the program one release and verify's hooks, without installing anything in its own environment."""
    packages = capture.new_folder()  # the folder that ours are installed in has others, which would hide the program's
    for name in _PACKAGES:
        spec = find_spec(name)
        (packages / name).symlink_to(Path(str(spec and spec.origin)).parent)
    ours = with_hook(on_release(first_on_path({}, str(packages)), release_folder))
    ours = program.launch.environment(ours, first=0) if program.launch else ours
    ours |= {PATH_VARIABLE: ours["PYTHONPATH"], _diversion.VARIABLE: str(capture.folder), DUMMY_VARIABLE: DUMMY}
    if theirs := program.environ.get("PYTHONPATH"):
        ours["PYTHONPATH"] += os.pathsep + theirs
    options = (hook.OPTIONS_VARIABLE, hook.LAUNCH_VARIABLE)
    kept = {name: value for name, value in program.environ.items() if name not in options}
    return kept | without_proxy(kept) | ours


def _wait_for(program: Program, environ: dict[str, str], errors: IO[bytes]) -> int | None:
    """Runs it in a process group of its own, so that nothing of it outlives the receivers."""
    out, err = (2, 2) if program.shows_output else (subprocess.DEVNULL, errors.fileno())
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
    try:
        process = subprocess.Popen(program.command, env=environ, cwd=program.folder, start_new_session=True, **streams)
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


def _failure(program: Program, run: Run, errors: IO[bytes]) -> Finding:
    if run.exit_code is None:
        message = f"the program didn't finish on Relay {run.release} within {program.timeout:g} s"
        return error("run-failed", message, hint="give it longer with --timeout")
    ending = f"was killed by signal {-run.exit_code}" if run.exit_code < 0 else f"exited with {run.exit_code}"
    errors.seek(max(errors.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    printed = errors.read().decode(errors="replace")
    # An exception's text may be a payload, so only its type and place are told. Our own refusals have none.
    frames, refusals = _LAST_FRAME.findall(printed), re.findall(r"(?m)^relay-compat run(: .*)", printed)
    cause = refusals[-1] if refusals else ""
    if frames and not refusals:
        file, line, exception = frames[-1]
        cause = f": {exception} at {os.path.realpath(file) if os.path.isabs(file) else file}:{line}"  # noqa: PTH117
    hint = None if program.shows_output else "--show-output shows what it printed"
    return error("run-failed", f"the program {ending} on Relay {run.release}{cause}", hint=hint)


class _Answers:
    """Answers what the program's interpreters ask by `_diversion.ask`. An `on_` method raises to refuse."""

    def __init__(self, program: Program, run: Run, release_folder: Path, capture: Capture) -> None:
        self._program, self._run, self._release_folder, self._capture = program, run, release_folder, capture
        self.has_imported_relay = self.has_taken_options = False

    def reply(self, question: str, process: int, exempt: list[str], **details: Any) -> dict[str, Any]:
        asking = Redirection(self._capture, self._run.release, Asker(process, exempt), details.pop("environ", {}))
        try:
            return {"answer": getattr(self, f"on_{question}")(asking, **details)}
        except Exception as problem:  # whatever went wrong, the program must not go on to the real destinations
            self._note(error("cannot-redirect", str(problem)))
            return {"refusal": str(problem)}
        finally:
            self._note(*asking.faults)

    def on_import(self, asking: Redirection, origin: str) -> dict[str, Any]:
        if not Path(origin).is_relative_to(self._release_folder):
            raise RelayCompatError(f"the program imports the Relay in {Path(origin).parent}, not the one asked for")
        self.has_imported_relay = True
        return {
            "events_folder": str(self._capture.events_folder / str(asking.asker.process)),
            "may_be_baseline": self._program.may_be_baseline,
            "python": sys.implementation.cache_tag,
            "lent_path": [str(Path(entry).absolute()) for entry in sys.path[1:]],  # the first is where verify started
        }

    def on_options(self, _: Redirection, python: str, is_installed: bool) -> None:
        self.has_taken_options = True
        if not is_installed and python != sys.executable:
            message = f"{python} has no relay-compat, and was lent verify's"
            hint = "install it there, or `run` and RELAY_COMPAT_RUN will leave the program as it is"
            self._run.findings.append(warning("not-installed", message, hint=hint))

    def on_start(self, asking: Redirection, document: Any, file: str | None, folder: str) -> Any:
        return asking.start(document, file, Path(folder))

    def on_exporter(self, asking: Redirection, kind: str, settings: dict[str, Any]) -> Any:
        return asking.exporter(kind, settings)

    def on_table(self, asking: Redirection, kind: str, table: str, settings: dict[str, Any]) -> Any:
        return asking.table(kind, table, settings)

    def on_exit(self, _: Redirection) -> bool:
        """Tells whether the program has a destination."""
        return bool(self._capture.expected)

    def on_refusal(self, _: Redirection, said: str) -> None:
        self._note(warning("relay-refused", f"the program was told: {mask_value(said)[:_LONGEST_QUOTE]}"))

    def on_warning(self, _: Redirection, message: str, findings: list[dict[str, Any]]) -> None:
        """Takes a warning of ours, unless the check of the document has given it already."""
        said, _hint, hint = mask_value(message).partition("\n  hint: ")
        logged = [Finding(**each) for each in findings] or [warning("logged-warning", said, hint=hint or None)]
        known = {(each.code, each.message) for each in self._run.findings}
        self._note(*(each for each in logged if (each.code, each.message) not in known))

    def on_escape(self, _: Redirection, command: str, cause: str) -> None:
        raise RelayCompatError(f"the child process {command} wasn't started: it {cause}, and so would escape verify")

    def on_other_python(self, _: Redirection, python: str) -> None:
        raise RelayCompatError(f"{python} is another Python version, so relay-compat must be installed for it")

    def _note(self, *findings: Finding) -> None:
        where = f"on Relay {self._run.release}"
        self._run.findings += [replace(each, message=f"{where}: {each.message}") for each in findings]


class _Server(socketserver.UnixStreamServer):
    request_queue_size = 128


@contextmanager
def _serving(answers: _Answers, folder: Path) -> Iterator[None]:
    """Takes one question at a time, on a socket in a folder that only this user can enter."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            reply = answers.reply(**json.loads(self.rfile.readline()))
            self.wfile.write(json.dumps(reply).encode() + b"\n")

    try:
        server = _Server(str(folder / _diversion.SOCKET), Handler)
    except OSError as problem:
        raise RelayCompatError(f"can't listen in {folder}: {problem}; set TMPDIR to a shorter path") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
