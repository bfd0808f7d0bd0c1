"""A file that names Relay in a way that no parser reads is reported, by `detect` and by `scan`."""

import pytest

from relay_compat import detect
from support.projects import pinned, plugins, write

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
]


def upgrade(cli):
    [project] = cli("scan", ".", "--to", "0.11", "--format", "json").json["projects"]
    unchecked = [(each["path"], each["line"]) for each in project["findings"] if each["code"] == "unchecked"]
    return project["upgrade"]["verdict"], unchecked


@pytest.mark.parametrize(("name", "text"), [*WITH_A_VERSION, *WITHOUT_A_VERSION], ids=lambda value: str(value)[:16])
def test_alone_it_makes_the_answer_ambiguous(scratch, cli, name, text):
    write(scratch, {name: text})
    found = detect(".")
    assert (found.status, found.findings[-1].path, found.findings[-1].line) == ("ambiguous", name, 2)
    assert upgrade(cli)[1] == [(name, 2)]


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
PINNED_PROJECT = '[project]\ndependencies = ["nemo-relay==0.7.3"]\n'


@pytest.mark.parametrize(
    ("files", "places"),
    [
        (BY_ARGUMENT | {"compose.yaml": "build:\n  args:\n    V: 0.9.4\n"}, [("compose.yaml", 3)]),
        (BY_ARGUMENT | {"Makefile": "a:\n\tdocker build --build-arg V=$(RELAY) .\n"}, [("Makefile", 2)]),
        (BY_ARGUMENT | {"compose.yaml": "build:\n  args: [V=0.7.3, W=0.9.4]\n"}, []),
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
