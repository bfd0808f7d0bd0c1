"""Every kind of file that pins Relay, as people and tools write it."""

import json

import pytest

from relay_compat import detect
from support.projects import entry, environment, lock, pyproject, write

WHEEL = "nemo_relay-0.7.3-cp311-abi3-manylinux_2_17_x86_64.whl"
NODE = "nemo-relay-node"
SAY_0_7_3 = [
    environment("0.7.3"),
    environment("0.7.3", "."),
    environment("0.7.3", "py", site="Lib/site-packages"),
    environment("0.7.3") | environment("0.6.0", "old-env"),
    {"uv.lock": lock("0.7.3")},
    {"pdm.lock": lock("0.7.3")},
    {"poetry.lock": entry("NeMo_Relay", "0.7.3", 'markers = {main = "x"}\n') + '[metadata]\nlock-version = "2.1"\n'},
    {"pylock.toml": lock("0.7.3", array="packages")},
    {"pylock.prod.toml": lock("0.7.3", array="packages")},
    {"Pipfile.lock": json.dumps({"_meta": {}, "default": {"nemo-relay": {"version": "==0.7.3"}}})},
    {"Pipfile.lock": json.dumps({"develop": {"nemo_relay": {"version": "==0.7.3"}}})},
    {"pyproject.toml": pyproject("NeMo_Relay[langchain, cli] (== 0.7.3) ; os_name == 'posix'")},
    {"pyproject.toml": '[project.optional-dependencies]\notel = ["nemo.relay==0.7.3"]'},
    {"pyproject.toml": '[dependency-groups]\ndev = [{include-group = "a"}, "nemo-relay===0.7.3"]'},
    {"pyproject.toml": '[tool.pdm.dev-dependencies]\ntest = ["nemo-relay==0.7.3"]'},
    {"pyproject.toml": '[tool.hatch.envs.default]\ndependencies = ["nemo-relay==0.7.3"]'},
    {"pyproject.toml": pyproject("nemo-relay<0.7", more='[tool.uv]\noverride-dependencies = ["nemo-relay==0.7.3"]')},
    {"pyproject.toml": '[tool.hatch.envs.test]\nextra-dependencies = ["nemo-relay==0.7.3"]'},
    {"pyproject.toml": '[tool.poetry.dependencies]\nnemo-relay = "0.7.3"'},
    {"pyproject.toml": '[tool.poetry.group.a.dependencies.nemo_relay]\nversion = "==0.7.3"\nextras = ["cli"]'},
    {"pyproject.toml": '[tool.setuptools.dynamic]\ndependencies.file = "deps.txt"', "deps.txt": "nemo-relay==0.7.3"},
    {"Pipfile": '[[source]]\nname = "a"\n[packages]\nnemo-relay = {version = "==0.7.3", extras = ["cli"]}'},
    {"Pipfile": '[dev-packages]\n"nemo_relay" = "==0.7.3"'},
    {"setup.cfg": "[options]\ninstall_requires =\n    anyio\n    nemo-relay==0.7.3  # why\nzip_safe = no\n"},
    {"setup.cfg": "[options]\ninstall_requires = file: a.txt, b.txt\n", "a.txt": "anyio", "b.txt": "nemo-relay==0.7.3"},
    {"setup.py": "NEEDS = ['nemo-relay==0.7.3']\nsetup(keywords=['nemo-relay'], install_requires=NEEDS + ['a'])"},
    {"requirements.txt": "a==1\nnemo-relay==0.7.3 \\\n    --hash=sha256:ab \\\n    --hash=sha256:cd\n    # via app\n"},
    {"requirements.txt": "# nemo-relay==0.6.0 \\\n\tnemo-relay == 0.7.3\t# was 0.6\n"},
    {"requirements.txt": "-r sub/a.txt\n", "sub/a.txt": "--requirement=b.txt", "sub/b.txt": "nemo-relay==0.7.3"},
    {"requirements.txt": "-rloop.txt\nnemo-relay==0.7.3", "loop.txt": "-r requirements.txt"},
    {"requirements.txt": "-c pins.txt\nnemo-relay", "pins.txt": "nemo-relay==0.7.3"},
    {"requirements.txt": f"./wheels/{WHEEL}"},
    {"requirements.txt": WHEEL},
    {"requirements.txt": f"nemo-relay @ https://example.invalid/{WHEEL}#sha256=ab"},
    {"requirements.in": "nemo-relay>=0.6", "requirements.txt": "nemo-relay==0.7.3"},
    {"dev-requirements.txt": "nemo-relay==0.7.3"},
    {"requirements/base.txt": "nemo-relay==0.7.3", "requirements/README.md": "nemo-relay==0.6.0"},
    {"Dockerfile": "FROM a\nRUN apt-get update && pip3 install -U \\\n  # why\n\n  'nemo-relay[cli]==0.7.3' a; ls"},
    {"Dockerfile": 'ARG V=0.7.3\nFROM a\nARG V\nrun --mount=type=cache python -m pip install "nemo-relay==${V}"'},
    {"Dockerfile.gpu": 'FROM a\nENV V 0.7.3\nRUN ["/opt/bin/pip", "install", "nemo-relay==$V"]'},
    {"docker/api.Dockerfile": "FROM a\nRUN <<EOF\n# don't\nuv pip install --system nemo_relay==${V:-0.7.3}\nEOF"},
    {"Dockerfile": "FROM a\nRUN ${PIP} install --only-binary nemo-relay nemo-relay==0.7.3 > /var/log/nemo-relay"},
    {"Containerfile": "FROM a\nRUN bash -c 'pip install --target /opt/nemo-relay nemo-relay==0.7.3'"},
    {"package.json": json.dumps({"dependencies": {NODE: "0.7.3"}})},
    {"package.json": json.dumps({"devDependencies": {"relay": f"npm:{NODE}@=0.7.3"}})},
    {"package-lock.json": json.dumps({"dependencies": {NODE: {"version": "0.7.3"}}})},
    {"package-lock.json": json.dumps({"packages": {f"node_modules/a/node_modules/{NODE}": {"version": "0.7.3"}}})},
    {"Cargo.toml": "[target.'cfg(unix)'.dependencies]\nrelay = { package = 'nemo-relay', version = '=0.7.3' }"},
    {"Cargo.toml": '[dependencies]\nnemo-relay = "0.7.1"', "Cargo.lock": lock("0.7.3")},
]
SAY_NOTHING = [
    {},
    environment("0.7.3", name="nemo_relay_plugin"),
    {"uv.lock": lock()},
    {"pyproject.toml": '[tool.setuptools.dynamic]\ndependencies.file = "\\u0000"'},
    {"pyproject.toml": pyproject("nemo-relay-plugin==0.7.3", "other[nemo-relay]>=1", "relay-compat")},
    {"pyproject.toml": '[project.optional-dependencies]\nnemo-relay = ["anyio"]'},
    {"pyproject.toml": "project = 3\ndependency-groups = [1]\ntool.poetry.group = 'nemo-relay'"},
    {"requirements.txt": "# nemo-relay==0.7.3\nnemo-relay-cli-bin==0.7.3\n--find-links ./nemo-relay\n"},
    {"requirements.txt": "git+https://example.invalid/NeMo-Relay.git#egg=nemo-relay-plugin"},
    {"requirements.txt": "git+https://example.invalid/NeMo-Relay.git#subdirectory=python/plugin"},
    {"Dockerfile": "FROM a\n# RUN pip install nemo-relay\nRUN pip install a"},
    {"README.md": "pip install nemo-relay==0.7.3", "LICENSE": "nemo-relay is NVIDIA's"},
    {"a.rst": "nemo-relay run", ".gitignore": "nemo-relay", "a.log": "nemo-relay run", "a.dat": "\0 nemo-relay run"},
    {"compose.yaml": "container_name: nemo-relay\nvolumes: [./a:/etc/nemo-relay/a]\nurl: http://nemo-relay.example"},
    {"node_modules/a/run.sh": "nemo-relay run", "other/pyproject.toml": pyproject("nemo-relay==0.7.3")},
    {"package.json": json.dumps({"name": NODE, "dependencies": {f"{NODE}-linux-x64": "0.7.3"}})},
    {"Cargo.toml": '[dependencies]\nnemo-relay-plugin = "0.7.3"'},
]
HAVE_NO_VERSION = [
    {"Dockerfile": "FROM a\nRUN pip install a && nemo-relay doctor"},
    {"Dockerfile": "FROM a\nRUN apt install nemo-relay"},
    {"Dockerfile": "FROM a\nRUN uv add --package nemo-relay --cache-dir /cache/nemo-relay anyio"},
    {"Dockerfile": 'FROM a\nRUN echo "pip install nemo-relay==0.7.3" && pip uninstall nemo-relay'},
    {"requirements.txt": "-e git+https://user:s3cret@example.invalid/a.git@v0.7.3#egg=nemo-relay"},
    {"requirements.txt": "git+https://s3cret@example.invalid/NeMo-Relay.git@release/0.7"},
    {"requirements.txt": "https://s3cret@example.invalid/NVIDIA/NeMo-Relay/archive/refs/tags/0.7.3.zip"},
    {"requirements.txt": "-e ../NeMo-Relay[cli]"},
    {"requirements.txt": "nemo-relay==${RELAY}"},
    {"pyproject.toml": pyproject("nemo-relay @ git+https://s3cret@example.invalid/a.git")},
    {"pyproject.toml": pyproject("nemo-relay==0.7.*", more='[tool.uv.sources]\nnemo-relay = {path = "../r"}')},
    {"pyproject.toml": '[tool.poetry.dependencies]\nnemo-relay = {git = "https://s3cret@example.invalid/a"}'},
    {"uv.lock": entry("nemo-relay", None, 'source = { editable = "../r" }\n')},
    {"Pipfile.lock": json.dumps({"default": {"nemo-relay": {"git": "https://s3cret@example.invalid/a"}}})},
    {"package.json": json.dumps({"dependencies": {NODE: "latest"}})},
    {"Cargo.toml": '[dependencies]\nnemo-relay = {git = "https://s3cret@example.invalid/a"}'},
]
SAVED_AS = {"clean": lambda text: text, "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n")}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("files", SAY_0_7_3, ids=" ".join)
def test_a_pin_is_found(scratch, files, saved):
    write(scratch, {name: text if "METADATA" in name else SAVED_AS[saved](text) for name, text in files.items()})
    found = detect(scratch)
    assert (found.status, found.version, found.line, found.adapter) == ("exact", "0.7.3", "0.7", "adapters_v07")
    assert found.findings == ()


@pytest.mark.parametrize("files", SAY_NOTHING, ids=" ".join)
def test_a_look_alike_is_not_relay(scratch, files):
    found = detect(write(scratch, files))
    assert (found.status, [finding.code for finding in found.findings]) == ("absent", ["relay-absent"])


@pytest.mark.parametrize("files", HAVE_NO_VERSION, ids=" ".join)
def test_a_source_without_a_version_is_ambiguous_and_its_address_is_not_shown(scratch, files):
    found = detect(write(scratch, files))
    assert (found.status, found.line, found.adapter) == ("ambiguous", None, None)
    assert "has no version" in found.findings[0].message
    assert "s3cret" not in repr(found)


def test_evidence_names_the_line_of_the_pin(scratch):
    text = '[project]\nkeywords = ["nemo-relay"]\ndependencies = [\n# "nemo-relay"\n"nemo-relay-x",\n"nemo-relay",\n]'
    write(scratch, {"pyproject.toml": text, "requirements.txt": "a \\\n --hash=x\n\nnemo-relay \\\n ==0.7.3"})
    assert [item.place for item in detect(".").evidence] == ["pyproject.toml:6", "requirements.txt:4"]


def test_an_unquoted_range_in_a_dockerfile_is_a_redirection(scratch):
    [item] = detect(write(scratch, {"Dockerfile": "FROM a\nRUN pip install nemo-relay>=0.7"})).evidence
    assert item.says == "*"


def test_the_gateway_is_shown_beside_the_library(scratch):
    found = detect(write(scratch, {"requirements.txt": "nemo-relay==0.7.3\nnemo-relay-cli-bin==0.9.4"}))
    assert (found.status, found.version, found.gateway) == ("exact", "0.7.3", "0.9.4")


@pytest.mark.parametrize(("extra", "lines"), [("v07", ["0.7"]), ("grpc, v09", ["0.9", "0.10", "0.11"])])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("requirements.txt", "relay-compat[{extra}]>=0.1"),
        ("requirements.txt", "relay_compat[{extra}] @ git+https://example.invalid/relay-compat.git"),
        ("pyproject.toml", "[tool.poetry.dependencies.relay-compat]\nversion = '^0.1'\nextras = {listed}"),
        ("Pipfile", "[packages.relay-compat]\ngit = 'https://example.invalid/a.git'\nextras = {listed}"),
    ],
)
def test_our_own_extra_is_a_pin(scratch, name, text, extra, lines):
    found = detect(write(scratch, {name: text.format(extra=extra, listed=extra.split(", "))}))
    assert [release.line.name for release in found.releases] == lines
