"""`migrate` on one file as a whole process, and its own cost as a file grows."""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

from benchmarks.figures import Figure
from relay_compat._migrate import migrate
from relay_compat._migrate.diffs import diff
from relay_compat._releases import resolve

USUAL_STREAMS = 8  # about 2 kB
START = """\
version = 1

[[components]]
kind = "observability"

[components.config]
version = 1

# Jaeger
[components.config.opentelemetry]
enabled = true
endpoint = "http://localhost:4318/v1/traces"

[components.config.atof]
enabled = true
filename = "events.jsonl"
"""
STREAM = """
# Archive {0}
[[components.config.atof.endpoints]]
url = "https://archive.example/{0}"
timeout_millis = 5000 # it is slow

[components.config.atof.endpoints.headers]
authorization = "Bearer token-{0}"
"""


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{times}.toml") for times in (1, 10, 100)]
        for path in paths:
            path.write_text(START + "".join(map(STREAM.format, range(USUAL_STREAMS * int(path.stem)))))
        process = _process("-m", "relay_compat", "migrate", str(paths[0]), "--to", "0.11")
        usual, tenfold, hundredfold = map(_in_process, paths)
    return [
        Figure(
            "migrate of one file, as a process", process, "s", "an empty interpreter", _process("-c", ""), None, 0.4
        ),
        Figure("migrating ten times the usual size", tenfold, "s", "the usual size", usual, most_ratio=11),
        Figure("migrating a hundred times the usual size", hundredfold, "s", "ten times", tenfold, most_ratio=13),
    ]


def _process(*words: str) -> float:
    command = [sys.executable, *words]
    return min(timeit.repeat(lambda: subprocess.run(command, check=True, capture_output=True), number=1, repeat=7))


def _in_process(path: Path) -> float:
    def once() -> None:
        [result] = migrate([str(path)], resolve("0.11"), {}, allow_loss=False, allow_new_content=False)
        assert result.changed and list(diff(result.file, result.texts))

    return min(timeit.repeat(once, number=1, repeat=5))
