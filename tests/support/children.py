"""Runs scripts on a real Relay release. The test process itself never imports Relay."""

import json
import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from relay_compat._releases import resolve
from support.warm_interpreter import WarmInterpreter

WARM = WarmInterpreter()

PRELUDE = """\
import asyncio, json, os, sys, threading, time
import nemo_relay, relay_compat
given = json.loads({given!r})
def answer(value):
    print("ANSWER " + json.dumps(value, default=repr), flush=True)
def emit(name="agent", children=0):
    with nemo_relay.scope.scope(name, nemo_relay.ScopeType.Agent):
        for index in range(children):
            with nemo_relay.scope.scope("step", nemo_relay.ScopeType.Function):
                pass
def python_threads():  # once a thread of Relay's has logged, Python lists it as a dummy
    from relay_compat._threads import unlisted
    names = [thread.name for thread in threading.enumerate()] + [*unlisted.values()]
    return [name for name in names if name and not name.startswith("Dummy")]
def codes(report):
    return [finding.code for finding in report.findings]
"""


class Finished(NamedTuple):
    code: int
    out: str
    err: str

    def checked(self, check):
        assert not check or self.code == 0, f"exit {self.code}\n{self.out}\n{self.err}"
        return self

    @property
    def answers(self):
        return [json.loads(line[7:]) for line in self.out.splitlines() if line.startswith("ANSWER ")]

    @property
    def answer(self):
        return self.answers[-1]


class Relay:
    """One release: the installed one, or the one in `folder`."""

    def __init__(self, version, folder=None):
        self.version, self.folder = version, folder

    def since(self, first):
        return resolve(self.version).since(first)

    def environment(self, env=None):
        return {**os.environ, **({"PYTHONPATH": str(self.folder)} if self.folder else {}), **(env or {})}

    def script(self, source, **given):
        """Saves `source` after the prelude; it finds the keywords in `given`, and replies with `answer(value)`."""
        path = Path.home() / f"script_{uuid4().hex}.py"
        path.write_text(PRELUDE.format(given=json.dumps(given, default=str)) + textwrap.dedent(source))
        return path

    def run(self, source, *, env=None, check=True, timeout=90, fresh=False, **given):
        """`fresh` is for a script that looks at how its interpreter started, or at what has been imported."""
        script = self.script(source, **given)
        is_fresh = fresh or any(name.startswith("PYTHON") for name in env or ())
        return (self.python if is_fresh else self.warm_python)(script, env=env, check=check, timeout=timeout)

    def warm_python(self, *words, env=None, check=True, timeout=90):
        """`python`, for a script or `-m MODULE` that doesn't mind what has been imported."""
        return Finished(*WARM.run([*map(str, words)], self.environment(env), timeout)).checked(check)

    def python(self, *words, env=None, check=True, timeout=90):
        command = [sys.executable, *map(str, words)]
        done = subprocess.run(command, env=self.environment(env), capture_output=True, text=True, timeout=timeout)
        return Finished(done.returncode, done.stdout, done.stderr).checked(check)

    @contextmanager
    def start(self, *words, env=None, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [sys.executable, *map(str, words)], env=self.environment(env), **pipes, **options
        ) as child:
            try:
                yield child
            finally:
                child.kill()
