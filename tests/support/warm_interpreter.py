"""A process that has imported our dependencies once, and forks for each script: most of a child's cost is that import.

It never imports Relay, and each script still has a process, an environment and an ordinary exit of its own.
"""

import atexit
import gc
import json
import os
import runpy
import signal
import subprocess
import sys
import threading
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from uuid import uuid4

PRELOADED = (
    "asyncio",
    "grpc",
    "relay_compat._cli",
    "relay_compat._plan.preparing",
    "relay_compat._sender.pipeline",
    "relay_compat._sender.transports.http",
)


class WarmInterpreter(threading.local):
    """One for each thread that runs scripts."""

    _server = None

    def run(self, words, environment, timeout):
        """The exit code, stdout and stderr."""
        if self._server is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self._server = subprocess.Popen([sys.executable, __file__], **pipes)
            atexit.register(self._server.communicate)
        output = str(Path.home() / f"output_{uuid4().hex}")
        job = {"words": words, "output": output, "environment": environment, "folder": str(Path.cwd())}
        try:
            print(json.dumps([job, timeout]), file=self._server.stdin, flush=True)
            code = int(self._server.stdout.readline())
        except BaseException:  # or the next script would get this one's answer
            self._server = None
            raise
        return code, *(Path(f"{output}.{number}").read_text() for number in (1, 2))


def serve():
    """Returns only in a child, with its job."""
    del sys.path[0]  # this folder
    for name in PRELOADED:
        import_module(name)
    import_module("relay_compat").load({})  # builds the validators
    gc.freeze()
    for line in sys.stdin:
        job, timeout = json.loads(line)
        if not (child := os.fork()):
            return job
        signal.signal(signal.SIGALRM, lambda *_, child=child: os.kill(child, signal.SIGKILL))
        signal.alarm(int(timeout))
        status = os.waitpid(child, 0)[1]
        signal.alarm(0)
        print(os.waitstatus_to_exitcode(status), flush=True)
    sys.exit()


def become(words, output, environment, folder):
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number in (1, 2):
        os.dup2(os.open(f"{output}.{number}", os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    if words[0] == "-m":
        sys.argv[:] = words[1:]
        sys.path.insert(0, folder)
        runpy.run_module(words[1], run_name="__main__")
    else:
        sys.argv[:] = words
        run_script(words[0])


def run_script(script):
    sys.path.insert(0, str(Path(script).parent))
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = script
    exec(SourceFileLoader("__main__", script).source_to_code(Path(script).read_bytes(), script), vars(main))


if __name__ == "__main__":
    become(**serve())
