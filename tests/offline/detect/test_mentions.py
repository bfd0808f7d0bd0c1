"""A file that names Relay in a way that no parser reads is reported, by `detect` and by `scan`."""

from importlib.util import find_spec

import pytest

from relay_compat import detect
from support.projects import lock, pinned, plugins, write

DOWNLOAD = "curl -LO https://example.invalid/NVIDIA/NeMo-Relay/releases/download/{}/nemo-relay-cli-x86_64\n"
WITH_A_VERSION = [
    ("tox.ini", "[testenv]\ndeps = nemo-relay==0.6.0\n"),
    ("noxfile.py", "def test(session):\n    session.install('nemo-relay[cli]<0.7')\n"),
    ("setup.py", "V = '0.6.0'\nsetup(install_requires=[f'nemo-relay=={V}'])\n"),
    ("pixi.toml", '[pypi-dependencies]\nnemo-relay = "==0.6.0"\n'),
    ("Makefile", "install:\n\tpip install nemo_relay==$(RELAY)\n"),
    ("go.mod", "module a\nrequire example.invalid/NVIDIA/NeMo-Relay/go/nemo_relay v0.6.0\n"),
    (".github/workflows/test.yml", "steps:\n- run: uvx --with nemo-relay@0.6.0 pytest\n"),
    ("smoke.env", "A=1\nNEMO_RELAY_VERSION=0.6.0\n"),
    ("install.ps1", "cd a\r\npip install nemo-relay==0.6.0\r\n".encode("utf-16")),
    ("Dockerfile", "FROM a\nCOPY --from=example.invalid/nemo-relay:0.6.0 /a /a\n"),
    ("deploy/pod.yaml", "containers:\n- image: example.invalid/nemo-relay:0.6.0\n"),
    ("install.sh", "\npip install nemo.relay==0.6.0\n"),
    ("get.sh", "\ncurl -LO https://example.invalid/NVIDIA/NeMo-Relay/archive/refs/tags/0.6.0.zip\n"),
    ("play.yml", "- pip:\n    name: nemo-relay\n    state: present\n    version: 0.6.0\n"),
    ("Chart.yaml", "dependencies:\r\n- name: 'nemo-relay'\r\n  version: 0.6.0\r\n"),
    (".env.production", "TOKEN=s3cret\nNEMO_RELAY_VERSION=0.6.0\n"),
    (".tool-versions", "python 3.12\nnemo-relay 0.6.0\n"),
    *((name, "\npip install nemo-relay==0.6.0\n") for name in ("Jenkinsfile.release", ".envrc", "a.groovy")),
    ("requirements.pip", "anyio\nnemo-relay==0.6.0\n"),
]
WITHOUT_A_VERSION = [
    ("Procfile", "# the gateway\nweb: nemo-relay --bind 127.0.0.1:4040\n"),
    ("compose.yaml", 'services:\n  a: {command: ["/usr/bin/nemo-relay", "run"]}\n'),
    ("package.json", '{"scripts":\n{"start": "nemo-relay run -- claude"}}'),
    ("pyproject.toml", '[tool.rye]\ndev-dependencies = ["nemo-relay"]\n'),
    ("bin/start", "#!/bin/sh\nexec nemo-relay claude\n"),
    ("flake.nix", "[\n  pkgs.nemo-relay\n]"),
    (".claude/settings.json", '{"hooks":\n{"command": "nemo-relay hook-forward claude"}}'),
    ("launch.py", "import subprocess\nsubprocess.run(['nemo-relay', 'run'])\n"),
    ("requirements.txt", "# -*- coding: latin-1 -*- \xe9\nnemo-relay\n".encode("latin-1")),
    ("install.sh", "\npip install nemo_relay\n"),
    ("noxfile.py", "def test(session):\n    session.install('nemo_relay')\n"),
    ("tox.ini", "deps =\n  nemo_relay\n"),
    ("pyproject.toml", '[tool.pixi.pypi-dependencies]\nnemo_relay = { version = "*" }\n'),
    ("play.yml", "- pip:\n    name: nemo-relay\n"),
    ("start.bat", "\r\nnemo-relay.exe run\r\n"),
    ("requirements.pip", "anyio\nnemo-relay\n"),
]
IN_ANY_OTHER_FILE = [
    (".gitmodules", '[submodule "a"]\n url = https://s3cret@example.invalid/NVIDIA/NeMo-Relay.git\n'),
    ("job.json", '{"token": "s3cret",\n"libraries": [{"package": "nemo-relay==0.6.0"}], "key": "s3cret"}'),
    ("a.properties", "\nget=https://example.invalid/NeMo-Relay/releases/download/s3cret/nemo-relay\n"),
]


def upgrade(cli):
    [project] = cli("scan", ".", "--to", "0.11", "--format", "json").json["projects"]
    unchecked = [(each["path"], each["line"]) for each in project["findings"] if each["code"] == "unchecked"]
    return project["upgrade"]["verdict"], unchecked


@pytest.mark.parametrize(
    ("name", "text"), [*WITH_A_VERSION, *WITHOUT_A_VERSION, *IN_ANY_OTHER_FILE], ids=lambda value: str(value)[:16]
)
def test_alone_it_makes_the_answer_ambiguous(scratch, cli, name, text):
    write(scratch, {name: text})
    found = detect(".")
    assert (found.status, found.findings[-1].path, found.findings[-1].line) == ("ambiguous", name, 2)
    assert upgrade(cli)[1] == [(name, 2)]
    assert "s3cret" not in repr(found)


@pytest.mark.parametrize(("name", "text"), WITH_A_VERSION, ids=lambda value: str(value)[:16])
def test_a_version_beside_a_pin_is_unchecked(scratch, cli, name, text):
    write(scratch, pinned("0.11.2") | {name: text})
    found = detect(".")
    assert (found.version, [(each.code, each.line) for each in found.findings]) == ("0.11.2", [("unchecked", 2)])
    assert upgrade(cli) == ("unchecked", [(name, 2)])


def test_the_command_beside_a_pin_is_no_news(scratch, cli):
    write(scratch, pinned("0.11.2") | dict(WITHOUT_A_VERSION[:2]))
    assert (detect(".").findings, upgrade(cli)) == ((), ("ready", []))


@pytest.mark.parametrize(("version", "verdict"), [("0.6.0", "person"), ("$V", "unchecked"), ("0.11.2", "migrate")])
def test_migrate_is_a_fix_only_if_the_downloaded_gateway_takes_the_result(scratch, cli, version, verdict):
    write(scratch, {"scripts/install.sh": DOWNLOAD.format(version), "plugins.toml": plugins(2)})
    assert upgrade(cli)[0] == verdict


def test_code_in_another_language_makes_a_project_with_no_pin(scratch, cli):
    write(scratch, {"src/main.rs": "\nuse nemo_relay::plugin;\n"})
    assert upgrade(cli) == ("unchecked", [("src/main.rs", 2)])


BY_ARGUMENT = {"Dockerfile": "FROM a\nARG V=0.7.3\nRUN pip install nemo-relay==$V\n"}
BY_DEFAULT = {"Dockerfile": "FROM a\nARG V\nRUN pip install nemo-relay==${V:-0.7.3}\n"}
BY_PART = {"Dockerfile": "ARG M=7\nFROM a\nARG M X=a\nENV V=0.$M.3\nRUN pip install nemo-relay[$X]==$V b==$X\n"}
BY_FILE = {"Dockerfile": "FROM a\nARG V=0.7.3\nCOPY <<EOF /r\nnemo-relay == $V\nEOF\nRUN pip install -r /r\n"}
PINNED_PROJECT = '[project]\ndependencies = ["nemo-relay==0.7.3"]\n'


@pytest.mark.parametrize(
    ("files", "places"),
    [
        (BY_ARGUMENT | {"compose.yaml": "build:\n  args:\n    V: 0.9.4\n"}, [("compose.yaml", 3)]),
        (BY_ARGUMENT | {"Makefile": "a:\n\tdocker build --build-arg V=$(RELAY) .\n"}, [("Makefile", 2)]),
        (BY_ARGUMENT | {"compose.yaml": "build:\n  args: [V=0.7.3, W=0.9.4]\n"}, []),
        (BY_ARGUMENT | {"compose.yaml": "build:\n  args:\n  - V\n"}, [("compose.yaml", 3)]),
        (BY_ARGUMENT | {"compose.yaml": "args:\n  V: ${V:-0.7.3}\n", ".env": "V='0.7.3'"}, []),
        (BY_ARGUMENT | {"compose.yaml": "args:\n  V: ${V:-0.7.3}\n", ".env": "V=0.9.4"}, [(".env", 1)]),
        (BY_ARGUMENT | {".env": "V=0.9.4"}, []),
        (BY_DEFAULT | {"compose.yaml": "args: {V: 0.9.4}"}, [("compose.yaml", 1)]),
        (BY_DEFAULT | {"compose.yaml": "args: {V: 0.7.3}"}, []),
        (BY_PART | {"b.sh": "docker build --build-arg M=9 ."}, [("b.sh", 1)]),
        (BY_PART | {"b.sh": "docker build --build-arg M=7 --build-arg X=b ."}, []),
        (BY_FILE | {"b.sh": "docker build --build-arg V=0.9.4 ."}, [("b.sh", 1)]),
        ({"Dockerfile": "RUN pip install nemo-relay==0.7.3 && conda install nemo-relay=0.9.4"}, [("Dockerfile", 1)]),
        ({"Dockerfile": "RUN pip install nemo-relay==0.7.3 && echo nemo-relay==0.7.3"}, []),
        ({"pyproject.toml": PINNED_PROJECT + '[tool.other]\nnemo-relay = "==0.9.4"'}, [("pyproject.toml", 4)]),
        (
            {"setup.py": "R = ['nemo-relay==0.6.0']\nif a: R = ['nemo-relay==0.7.3']\nsetup(install_requires=R)"},
            [("setup.py", 1)],
        ),
    ],
)
def test_what_may_overrule_a_pin_that_was_read_is_unchecked(scratch, files, places):
    found = detect(write(scratch, files).relative_to(scratch))
    assert (found.version, [(each.path, each.line) for each in found.findings]) == ("0.7.3", places)


@pytest.mark.parametrize(
    ("default", "pin"), [("0.7", "==${V}.*"), ("0.7.0", "~=$V"), ("'>=0.7,<0.8'", "$V")], ids=range(3)
)
def test_a_build_argument_may_overrule_a_range(scratch, default, pin):
    dockerfile = f'FROM a\nARG V={default}\nRUN pip install "nemo-relay{pin}"'
    write(scratch, {"Dockerfile": dockerfile, "compose.yaml": "args:\n  V: '0.9'"})
    for found in [detect(".")] if find_spec("nemo_relay") else [detect("."), detect()]:  # an installed one comes first
        assert (found.line, [(each.path, each.line) for each in found.findings]) == ("0.7", [("compose.yaml", 2)])


REQUIRED = {"requirements.txt": "nemo-relay==0.7.3"}
LEGACY = {"Dockerfile.legacy": "RUN pip install nemo-relay==0.7.3", "other.txt": "anyio"}


@pytest.mark.parametrize(
    ("files", "command", "codes"),
    [
        (REQUIRED, "pip install -r requirements.txt && pip install --upgrade nemo-relay", ["relay-ambiguous"]),
        (REQUIRED, "pip install nemo-relay && rm -rf /a", ["relay-ambiguous"]),
        (LEGACY, "pip install nemo-relay", ["relay-ambiguous"]),
        (LEGACY, "pip install -r other.txt nemo-relay", ["relay-ambiguous"]),
        ({"uv.lock": lock("0.7.3")}, "uv sync && uv pip install -qU nemo-relay", ["unchecked"]),
        ({"uv.lock": lock("0.7.3")}, "uv sync && uv pip install nemo-relay[cli]", []),
        (REQUIRED, "pip install -U pip && pip install -r requirements.txt && pip install nemo-relay", []),
        (REQUIRED, "pip install -U nemo-relay && pip install -r requirements.txt", []),
        (REQUIRED, "pip install -U -c requirements.txt nemo-relay", []),
        (REQUIRED, "export PIP_CONSTRAINT=requirements.txt; pip install -U nemo-relay", []),
        (REQUIRED, "pip install 'nemo-relay>=0.7,<0.8'", []),
        ({"pyproject.toml": PINNED_PROJECT}, "pip install -e '.[a]' nemo-relay", []),
    ],
)
def test_a_pin_speaks_for_an_image_only_if_it_holds_there(scratch, files, command, codes):
    found = detect(write(scratch, files | {"Dockerfile": f"FROM a\nRUN {command}"}).relative_to(scratch))
    assert [(each.code, each.path, each.line) for each in found.findings] == [(code, "Dockerfile", 2) for code in codes]


def test_the_install_script_s_argument_outranks_its_variable(scratch):
    script = "curl https://example.invalid/NeMo-Relay/main/install.sh | sh -s -- {}"
    for arguments, version in [("v0.6.0", "0.6.0"), ("--install-dir $HOME", "0.9.4"), ("$V", "unknown")]:
        write(scratch, {"Dockerfile": f"FROM a\nENV NEMO_RELAY_VERSION=0.9.4\nRUN {script.format(arguments)}"})
        assert detect(".").gateway == version


@pytest.mark.parametrize("files", [{"a.py": "import nemo_relay"}, {".nemo-relay/config.toml": "[upstream]"}])
def test_an_import_or_the_gateway_s_config_is_not_absent(scratch, files):
    assert detect(write(scratch, files)).status == "ambiguous"


def test_a_package_that_brings_relay_by_an_extra_makes_a_project(scratch, cli):
    write(scratch, {"requirements.txt": "host[nemo-relay]==1.0"})
    assert upgrade(cli) == ("unchecked", [("requirements.txt", None)])
