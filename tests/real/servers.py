"""Starts a backend's own command. The namespace is ours alone, so fixed ports are free."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

PROGRAMS = Path(sys.executable).parent


def get(url):
    with urlopen(url, timeout=30) as response:
        return response.read()


def eventually(look, seconds=60):
    """The first true value that `look` gives. A server that isn't there yet is asked again."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := look():
                return found
        time.sleep(0.2)
    return look()


@contextmanager
def serving(command, home, ready_url, env=None):
    program, *words = command.split()
    log = home / "server.log"
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONUNBUFFERED": "1", **(env or {})}
    with log.open("w") as output:
        server = subprocess.Popen(
            [PROGRAMS / program, *words], cwd=home, env=env, stdout=output, stderr=output, start_new_session=True
        )
    try:
        eventually(lambda: server.poll() is not None or get(ready_url), 180)
        assert server.poll() is None, "the server has exited"
        yield
    finally:
        print(log.read_text())  # pytest shows it beside a failure
        server.terminate()  # as an operator would, so that it stores what it has accepted
        with suppress(subprocess.TimeoutExpired):
            server.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
