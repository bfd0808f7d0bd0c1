"""Each command at ten times the usual size, in each direction that its input can grow.

`python -m benchmarks.growth [TIMES]` prints every direction, with the usual size multiplied by TIMES.
"""

import io
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from textwrap import indent
from unittest.mock import patch

import tomli
import yaml

from benchmarks.figures import Figure
from relay_compat._cli import main

Files = dict[str, str]
MOST_RATIO = 13
START = 'version = 1\n[[components]]\nkind = "observability"\n[components.config]\nversion = 3\n'
START += "[components.config.opentelemetry]\nenabled = true\n"
ENDPOINT = (
    '\n[[components.config.opentelemetry.endpoints]]\ntype = "full"\nendpoint = "https://host{0}.example/v1/traces"\n'
)
ONE = START + ENDPOINT.format(0)
CONFIG_MAP = "---\nkind: ConfigMap\ndata:\n  plugins.toml: |\n" + indent(ONE, "    ")
SERVICE = "---\nkind: Service\nmetadata: {{name: service{0}}}\nspec:\n  ports: [{{port: 80}}]\n"
PIN = "nemo-relay==0.7.3\n"
OPEN = "nemo-relay>=0.6\n"


def each(count: int, template: str) -> str:
    return "".join(map(template.format, range(count)))


def as_yaml(text: str) -> str:
    return yaml.safe_dump({"relay": tomli.loads(text)}, sort_keys=False)


# From how many times the usual size, to the files.
DOCUMENTS: dict[str, Callable[[int], Files]] = {
    "endpoints": lambda n: {"a.toml": START + each(20 * n, ENDPOINT)},
    "length of a value": lambda n: {"a.toml": f'{ONE}service_name = "{"a:// x@=" * 250 * n}"\n'},
    "keys": lambda n: {"a.toml": ONE + each(50 * n, 'resource_attributes.key{0} = "value"\n')},
    "unknown keys": lambda n: {"a.toml": ONE + each(20 * n, "key{0} = 1\n")},
    "comments": lambda n: {"a.toml": START + each(100 * n, "# remark\n") + ENDPOINT.format(0)},
    "files": lambda n: {f"{index}.toml": ONE for index in range(5 * n)},
    "documents in YAML": lambda n: {"a.yaml": CONFIG_MAP * 5 * n},
    "other manifests in YAML": lambda n: {"a.yaml": CONFIG_MAP + each(100 * n, SERVICE)},
    "endpoints as YAML": lambda n: {"a.yaml": as_yaml(START + each(20 * n, ENDPOINT))},
    "keys as YAML": lambda n: {"a.yaml": as_yaml(ONE + each(50 * n, 'resource_attributes.key{0} = "value"\n'))},
}
PROJECTS: dict[str, Callable[[int], Files]] = {
    "requirements": lambda n: {"requirements.txt": each(200 * n, "package{0}==1.0  # why\n") + PIN},
    "length of a line": lambda n: {"requirements.txt": f"a==1.0{' --hash=sha256:ab' * 200 * n}\n{PIN}"},
    "files": lambda n: {f"requirements-{index}.txt": PIN for index in range(5 * n)},
    "groups": lambda n: {
        "pyproject.toml": "[dependency-groups]\n" + each(50 * n, 'g{0} = ["a"]\n') + 'a = ["nemo-relay==0.7.3"]'
    },
    "lines of a Dockerfile": lambda n: {
        "Dockerfile": each(10 * n, "COPY a{0} /a\nRUN pip install -r a.txt\n"),
        "a.txt": PIN,
    },
    "conda packages": lambda n: {
        "environment.yml": "dependencies:\n" + each(100 * n, "- package{0}=1.0\n") + f"- {PIN}"
    },
    "entries of a Yarn lock": lambda n: {
        "yarn.lock": each(500 * n, 'a{0}@^1:\n  version "1.0.0"\n\n') + 'nemo-relay-node@^0.7:\n  version "0.7.3"\n',
        "package.json": json.dumps({"dependencies": {"nemo-relay-node": "^0.7"}}),
    },
}


def code(template: str, start: str = "") -> Callable[[int], Files]:
    return lambda n: {"requirements.txt": OPEN, "a.py": f"import nemo_relay as nr\n{start}{each(25 * n, template)}"}


def modules(template: str) -> Callable[[int], Files]:
    return lambda n: {"requirements.txt": OPEN} | {f"m{index}.py": template.format(index) for index in range(20 * n)}


CODE: dict[str, Callable[[int], Files]] = {
    "uses of one variable": code("    r = await nr.tools.execute('t', {{}}, g)\n    r['a']\n", "async def f():\n"),
    "functions with one local name": code("def f{0}():\n    p = nr.plugin\n    p.clear()\n"),
    "classes with one attribute": code(
        "class A{0}:\n    def __init__(self): self.r = nr\n    def run(self): self.r.plugin.clear()\n"
    ),
    "classes with one method": code(
        "class A{0}:\n    def f(self, a): return 1\n    def g(self): nr.tools.execute('t', 1, self.f)\n"
    ),
    "guards": code("    if hasattr(nr.plugin, 'report'): return nr.plugin.clear()\n", "def f():\n"),
    "uses in one `try`": code("    nr.plugin.clear()\n", "try: nr.plugin.report\nexcept AttributeError:\n"),
    "callers of one function": code("async def f{0}(): finish()\n", "def finish(): nr.subscribers.flush()\n"),
    "documents in code": code("h{0} = asyncio.run(nr.plugin.initialize({{'version': 1, 'components': []}}))\n"),
    "silenced findings": code("nr.plugin.clear()  # relay-compat: ignore[api-removed]\n"),
    "modules": modules("from nemo_relay import plugin\ndef stop(): plugin.clear()\n"),
    # Past a few hundred of these, the scan gives up and says `unchecked`.
    "assignments that reach every read": lambda n: code("if a: r = nr\nr.plugin.clear()\n")(10 * n),
}
COMMANDS = {
    "scan . --to 0.11 --fail-on never": CODE,
    "detect .": PROJECTS,
    "check --relay 0.6 --relay 0.11": DOCUMENTS,
    "check --effective --relay 0.6 --relay 0.11": DOCUMENTS,
    "migrate --to 0.11": DOCUMENTS,
    "migrate --diff --to 0.11": DOCUMENTS,
}


def measure() -> list[Figure]:
    """Each command's worst direction."""
    return [max(_figures(command, 1), key=lambda figure: figure.ratio) for command in COMMANDS]


def _figures(command: str, times: int) -> Iterator[Figure]:
    for direction, make in COMMANDS[command].items():
        turns = [[_seconds(command, make(size)) for size in (times, 10 * times)] for _ in range(3)]
        usual, tenfold = map(min, zip(*turns, strict=True))
        name = f"`{command.partition(' --relay')[0].partition(' --to')[0]}`, ten times the {direction}"
        yield Figure(name, tenfold, "s", "the usual size", usual, most_ratio=MOST_RATIO)


def _seconds(command: str, files: Files) -> float:
    with tempfile.TemporaryDirectory() as folder, chdir(folder), patch.dict(os.environ, {"HOME": folder}, clear=True):
        for name, text in files.items():
            Path(name).write_text(text)
        words = [*command.split(), *files] if COMMANDS[command] is DOCUMENTS else command.split()
        with redirect_stdout(io.TextIOWrapper(io.BytesIO())), redirect_stderr(io.StringIO()) as said:
            start = time.process_time()
            status = main(words)
            seconds = time.process_time() - start
    assert status == 0, (command, said.getvalue()[:500])
    return seconds


if __name__ == "__main__":
    from benchmarks.__main__ import row

    for command in COMMANDS:
        for figure in _figures(command, int(sys.argv[1]) if sys.argv[1:] else 1):
            print(row(figure), flush=True)
