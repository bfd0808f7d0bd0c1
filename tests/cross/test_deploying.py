"""The commands of docs/deploying.md, on a service whose package caps Relay at 0.7."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.documents import atof, document, events, save

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "deploying.md").read_text()
INSTALLERS = dict(os.environ)  # as it is before each test gets its own
PROJECT = """
[project]
name = "service"
version = "1"
requires-python = ">=3.11"
dependencies = ["nemo-relay>=0.7,<0.8"]

[tool.setuptools]
py-modules = ["agent"]
"""


def block(language):
    return re.search(rf"(?s)```{language}\n(.*?)```", GUIDE)[1]


@pytest.fixture
def collector(receiver):
    """Lays the service out in the working directory, and gives its destination."""
    started, programs = receiver(), ROOT / "tests" / "support" / "line_programs"
    shutil.copy(programs / "agent.py", ".")
    arguments = f"import sys; sys.argv[1:] = ['{started.url}/v1/traces']\n"
    Path("service.py").write_text(arguments + (programs / "for_0_7.py").read_text())
    Path("pyproject.toml").write_text(PROJECT)
    return started


def releases_seen(collector):
    return [span.resource["nemo_relay.version"] for span in collector.spans]


def shell(command, path="", **variables):
    environ = INSTALLERS | {"PATH": f"{path}:{Path(sys.executable).parent}:{os.environ['PATH']}"} | variables
    subprocess.run(command, shell=True, check=True, env=environ)


@pytest.mark.long
def test_the_move_is_verified(cli, release, collector, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    assert [release(each).folder for each in ("0.7.3", "0.11.2")]
    outcome = cli(*shlex.split(block("sh"))[1:])
    assert outcome.out.splitlines()[-1] == "verified on Relay 0.7.3, 0.11.2, against Relay 0.7.3 without relay-compat"
    assert collector.requests == []


def test_the_manifests_variable_adapts_the_service_and_adds_the_document(release, collector):
    (variable,) = yaml.safe_load(block("yaml"))["env"]
    save("etc/relay/plugins.toml", document(4, atof=atof()))
    value = variable["value"].replace(" /", " ./")
    release("0.11.2").python("service.py", env={variable["name"]: value})
    assert releases_seen(collector) == ["0.11.2"] * 6
    assert events()[-1]["name"] == "agent"


@pytest.mark.long
@pytest.mark.timeout(600)
def test_the_dockerfile_moves_the_service_and_an_install_without_the_override_moves_it_back(collector):
    shell(f"uv -q build --wheel --out-dir . '{ROOT}' && python -m venv '{Path.home()}/image'")
    image = str(Path.home() / "image" / "bin")
    steps = [line.split(" ", 1) for line in block("dockerfile").splitlines()]
    installs = [command for instruction, command in steps if instruction == "RUN"]
    variables = dict([shlex.split(dict(steps)["ENV"])[0].split("=", 1)])
    for commands, version in ((installs, "0.11.2"), (installs[:1], "0.7.3")):
        shell(" && ".join(commands), image)
        collector.requests.clear()
        subprocess.run(json.loads(dict(steps)["CMD"]), check=True, env=os.environ | variables | {"PATH": image})
        assert releases_seen(collector) == [version] * 6


@pytest.mark.long
@pytest.mark.timeout(600)
def test_uvs_override_installs_the_new_release(collector):
    setting = re.search(r"`(override-dependencies = .*?)`", GUIDE)[1]
    Path("pyproject.toml").write_text(f"{PROJECT}\n[tool.uv]\n{setting}\n")
    shell("uv -q sync", VIRTUAL_ENV="", UV_PROJECT_ENVIRONMENT=".venv")  # nox has both name the tests' own
    assert [path.name for path in Path(".venv").glob("lib/*/*/nemo_relay-*")] == ["nemo_relay-0.11.2.dist-info"]
