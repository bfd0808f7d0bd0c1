"""However `migrate --write` is ended, the files end up all old or all new, with nothing left beside them."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tomli

from support.documents import atof, document, save, settings

NAMES = ["a.toml", "b.toml", "c.toml"]
WORDS = ["migrate", *NAMES, "--to", "0.7", "--write"]
# The real command, which signals itself just before the second call of one step.
INTERRUPTED = """
import itertools, os, signal, sys
from relay_compat._cli import main
step, number, calls = sys.argv[1], int(sys.argv[2]), itertools.count(1)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
real = getattr(os, step)
def interrupted(*arguments):
    if next(calls) == 2:
        os.kill(os.getpid(), number)
    return real(*arguments)
setattr(os, step, interrupted)
sys.exit(main(sys.argv[3:]))
"""


def interrupt(step, number):
    for name in NAMES:
        save(name, document(2, atof=atof()))
    return subprocess.run([sys.executable, "-c", INTERRUPTED, step, str(int(number)), *WORDS]).returncode


def versions():
    return {name: settings(tomli.loads(Path(name).read_text()))["version"] for name in map(str, Path().iterdir())}


@pytest.mark.parametrize(("step", "number"), [("replace", signal.SIGTERM), ("fsync", signal.SIGHUP)])
def test_a_request_to_end_waits_for_the_write(step, number):
    assert interrupt(step, number) == -number
    assert versions() == dict.fromkeys(NAMES, 3)


@pytest.mark.parametrize("step", ["fsync", "rename", "replace"])
def test_after_sigkill_the_next_run_completes_the_job(cli, step):
    assert interrupt(step, signal.SIGKILL) == -signal.SIGKILL
    assert len([*Path().iterdir()]) > len(NAMES)
    assert cli(*WORDS).code == 0
    assert versions() == dict.fromkeys(NAMES, 3)


def test_what_a_killed_run_left_never_overwrites_a_later_edit(cli):
    interrupt("replace", signal.SIGKILL)
    Path("c.toml").write_text("# edited\n" + Path("c.toml").read_text())
    assert cli(*WORDS).code == 0
    assert (versions(), Path("c.toml").read_text()[:8]) == (dict.fromkeys(NAMES, 3), "# edited")
