"""Overrides, sources that aren't an index, and the files of conda, pnpm, Yarn, scripts and Docker builds."""

import json

import pytest

from relay_compat import detect
from support.projects import entry, lock, pyproject, write

NODE = "nemo-relay-node"
PIN = "nemo-relay==0.7.3\n"
OLD = pyproject("nemo-relay==0.6.0")
SCRIPT = '#!/usr/bin/env python\n# /// script\n# dependencies = [\n#   "nemo-relay==0.7.3",\n# ]\n# ///\nimport os\n'
PNPM_9 = f"""\
lockfileVersion: '9.0'

importers:

  .:
    dependencies:
      {NODE}:
        specifier: ^0.7.0
        version: 0.7.3(zod@3.0.0)

  p/a:
    devDependencies:
      relay:
        specifier: npm:{NODE}@0.6.0
        version: {NODE}@0.6.0

packages:

  {NODE}-linux-x64@0.9.2:
    os: [linux]

  {NODE}@0.6.0:
    engines: {{node: '>=20'}}

  {NODE}@0.7.3:
    engines: {{node: '>=20'}}
"""
YARN_1 = (
    f'# yarn lockfile v1\n\n{NODE}@0.6.0:\n  version "0.6.0"\n\n{NODE}@^0.7.0, "{NODE}@>=0.7":\n  version "0.7.3"\n'
)
YARN_4 = f'"{NODE}@npm:0.6.0":\n  version: 0.6.0\n\n"{NODE}@npm:0.7.x, {NODE}@npm:^0.7.0":\n  version: 0.7.3\n'


def node(wanted="0.6.0", **more):
    return {"package.json": json.dumps({"dependencies": {NODE: wanted}, **more})}


def conda(*lines):
    return {"environment.yml": "name: a\ndependencies:\n  - python=3.11\n" + "".join(f"  - {each}\n" for each in lines)}


def docker(*lines, name="Dockerfile"):
    return {name: "\n".join(["FROM a", *lines]), "deps/prod.txt": PIN, "prod.txt": "nemo-relay==0.6.0"}


SAY_0_7_3 = [
    {"pyproject.toml": OLD, "uv.toml": 'override-dependencies = ["nemo-relay==0.7.3"]'},
    {"requirements.txt": "nemo-relay==0.6.0", "uv.toml": 'override-dependencies = ["nemo-relay==0.7.3"]'},
    {"pyproject.toml": pyproject("nemo-relay"), "uv.toml": 'constraint-dependencies = ["nemo-relay==0.7.3"]'},
    {"pyproject.toml": OLD + '[tool.pdm.resolution.overrides]\nNeMo_Relay = "0.7.3"'},
    {"pyproject.toml": OLD + '[tool.pdm.resolution]\noverrides.nemo-relay = ">=0.7"', "pdm.lock": lock("0.7.3")},
    node(overrides={NODE: "0.7.3"}),
    node(overrides={NODE: {".": "0.7.3", "zod": "3"}}),
    node(overrides={f"{NODE}@<0.7": "0.7.3"}),
    node("0.7.3", overrides={f"{NODE}@<0.7": "0.8.0"}),
    node("0.7.3", overrides={NODE: f"${NODE}", "other": {NODE: "0.6.0"}}, resolutions={f"other/{NODE}": "0.6.0"}),
    node(resolutions={f"**/{NODE}": "npm:0.7.3"}),
    node(pnpm={"overrides": {NODE: "0.7.3", f"other>{NODE}": "0.8.0"}}),
    node() | {"pnpm-workspace.yaml": f"overrides:\n  {NODE}: 0.7.3\n"},
    {"tool.py": SCRIPT},
    {"tool.py": SCRIPT.replace("==0.7.3", ""), "tool.py.lock": lock("0.7.3")},
    {"tool.py": SCRIPT.replace("0.7.3", "0.6.0"), "requirements.txt": PIN},
    conda("conda-forge::nemo-relay=0.7.3=py_0"),
    conda("nemo-relay 0.7.3 *_0"),
    conda("nemo-relay[version='==0.7.3']"),
    conda("pip:\n    - anyio\n    - nemo-relay[cli]==0.7.3  # why"),
    conda("pip: [-r deps.txt]") | {"deps.txt": PIN},
    {"pnpm-lock.yaml": PNPM_9},
    {"pnpm-lock.yaml": f"dependencies:\n  {NODE}: 0.7.3_zod@3.0.0\n\npackages:\n\n  /{NODE}/0.6.0:\n    dev: false\n"},
    {"pnpm-lock.yaml": f"lockfileVersion: '6.0'\n\npackages:\n\n  /{NODE}@0.7.3(zod@3.0.0):\n    dev: false\n"},
    node("^0.7.0") | {"yarn.lock": YARN_1},
    node("^0.7.0") | {"yarn.lock": YARN_4},
    node("^0.7.0") | {"yarn.lock": YARN_4.replace("\n", " \r")},
    {"yarn.lock": f'"relay@npm:{NODE}@^0.7.0":\n  version "0.7.3"\n  dependencies:\n    version "1.0.0"\n'},
    docker("RUN pip install -Ur deps/prod.txt"),
    docker("COPY --from=build prod.txt /made.txt", "RUN pip install -r /made.txt nemo-relay==0.7.3"),
    docker("COPY deps/prod.txt /tmp/r.txt", "RUN pip install --requirement=/tmp/r.txt"),
    docker("WORKDIR /app", "COPY --chown=a deps/*.txt ./", "RUN apt-get update && pip install -r prod.txt"),
    docker(
        'COPY ["deps", "/app"]', "WORKDIR /app", "RUN uv pip install nemo-relay -c prod.txt", name="docker/Dockerfile"
    ),
    docker("RUN --mount=type=bind,source=deps/prod.txt,target=/r.txt pip install -r /r.txt"),
    docker("RUN poetry export -o /tmp/made.txt && pip install -r /tmp/made.txt nemo-relay==0.7.3"),
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("files", SAY_0_7_3, ids=" ".join)
def test_a_pin_is_found(scratch, files, line_end):
    found = detect(write(scratch, {name: text.replace("\n", line_end) for name, text in files.items()}))
    assert (found.status, found.version, found.findings) == ("exact", "0.7.3", ())


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_requirements_as_powershell_saves_them(scratch, encoding):
    saved = {"requirements.txt": "-r frozen.txt\r\n", "frozen.txt": "anyio==4.0\r\nnemo-relay==0.7.3\r\n"}
    [item] = detect(write(scratch, {name: f"\ufeff{text}".encode(encoding) for name, text in saved.items()})).evidence
    assert (item.line, item.says) == (2, "0.7.3")


@pytest.mark.parametrize(
    ("spec", "lines"), [("=0.7", ["0.7"]), (" 0.7*", ["0.7"]), (">=0.8,<0.9|0.6.*", ["0.6", "0.8"])]
)
def test_condas_ranges(scratch, spec, lines):
    assert [release.line.name for release in detect(write(scratch, conda(f"nemo-relay{spec}"))).releases] == lines


def test_a_script_and_an_environment_give_their_lines(scratch):
    write(scratch, {"tool": SCRIPT} | conda("pip:\n    - nemo-relay==0.7.3"))
    assert [detect(name).evidence[0].place for name in ("tool", "environment.yml")] == ["tool:4", "environment.yml:5"]


CARGO = '[dependencies]\nnemo-relay = "=0.7.0"\n'
UV_PATH = '[tool.uv.sources]\nnemo-relay = {path = "../relay"}'


@pytest.mark.parametrize(
    ("files", "status", "says"),
    [
        ({"pyproject.toml": pyproject("nemo-relay==0.9.0", more=UV_PATH)}, "ambiguous", "==0.9.0 (path source)"),
        ({"Pipfile": '[packages]\nnemo-relay = {git = "a", version = "==0.9.0"}'}, "ambiguous", "==0.9.0 (git source)"),
        (
            {"Cargo.toml": '[dependencies]\nnemo-relay = {version = "0.7.0", path = "a"}'},
            "range",
            "0.7.0 (path source)",
        ),
        ({"Cargo.toml": CARGO + '[patch.crates-io]\nnemo-relay.git = "a"'}, "ambiguous", "=0.7.0 (git source)"),
        ({"Cargo.toml": CARGO + '[replace]\n"nemo-relay:0.7.0".path = "a"'}, "ambiguous", "=0.7.0 (path source)"),
        (node("git+https://a.invalid/a#semver:^0.7"), "range", "^0.7 (git source)"),
        (node(overrides={NODE: "file:../relay"}), "ambiguous", "0.6.0 (path source)"),
        (node(overrides={NODE: "^0.7"}), "range", "^0.7 (override)"),
        ({"uv.lock": entry("nemo-relay", "0.9.0", 'source = {git = "a"}')}, "exact", "0.9.0 (git source)"),
        ({"poetry.lock": entry("nemo-relay", "0.9.0", 'source = {type = "legacy", url = "a"}')}, "exact", "0.9.0"),
        ({"Cargo.lock": entry("nemo-relay", "0.9.0", 'source = "git+a"')}, "exact", "0.9.0 (git source)"),
        ({"Cargo.lock": entry("nemo-relay", "0.9.0", 'source = "registry+a"')}, "exact", "0.9.0"),
        ({"yarn.lock": f'"{NODE}@file:../relay":\n  version "0.9.0"\n'}, "exact", "0.9.0 (path source)"),
        ({"pnpm-lock.yaml": f"  {NODE}@git+a#1:\n    version: 0.9.0\n"}, "exact", "0.9.0 (git source)"),
    ],
)
def test_a_source_keeps_its_version_and_its_mark(scratch, files, status, says):
    found = detect(write(scratch, files))
    assert (found.status, [item.says for item in found.evidence]) == (status, [says])


UV_ROOT = '[tool.uv]\nworkspace.members = ["p/*"]\n'
NPM_ROOT = {"workspaces": ["p/*"]}


@pytest.mark.parametrize(
    ("root", "member", "says"),
    [
        (
            {"pyproject.toml": UV_ROOT + 'override-dependencies = ["nemo-relay==0.7.3"]'},
            {"pyproject.toml": OLD},
            ["0.7.3 (override)"],
        ),
        (
            {"pyproject.toml": UV_ROOT + 'constraint-dependencies = ["nemo-relay==0.7.3"]'},
            {"pyproject.toml": pyproject("nemo-relay")},
            ["*", "0.7.3"],
        ),
        ({"pyproject.toml": UV_ROOT + UV_PATH}, {"pyproject.toml": OLD}, ["==0.6.0 (path source)"]),
        (
            {"Cargo.toml": '[workspace]\n[patch.a]\nnemo-relay.git = "a"'},
            {"Cargo.toml": CARGO},
            ["=0.7.0 (git source)"],
        ),
        ({"Cargo.toml": '[workspace]\n[patch.a]\nnemo-relay.git = "a"'}, {"Cargo.toml": ""}, []),
        (node("0.8.0", overrides={NODE: "0.7.3"}, **NPM_ROOT), node(), ["0.7.3 (override)"]),
        (node("^0.7.0", **NPM_ROOT) | {"yarn.lock": YARN_4}, node(), ["0.6.0", "0.6.0"]),
        (node() | {"pnpm-workspace.yaml": "packages: [p/*]", "pnpm-lock.yaml": PNPM_9}, node(), ["0.6.0", "0.6.0"]),
    ],
)
def test_a_member_follows_its_workspace(scratch, root, member, says):
    assert [item.says for item in detect(write(write(scratch, root) / "p/a", member)).evidence] == says


@pytest.mark.parametrize(
    ("files", "code", "line"),
    [
        (docker("RUN pip install -r gone.txt"), "include-not-read", 2),
        ({"yarn.lock": f"{YARN_1}<<<<<<< HEAD\n"}, "syntax-error", 8),
        (conda("nemo-relay", "[a"), "syntax-error", 6),
        ({"tool.py": SCRIPT.replace("# ]", "# }")}, "syntax-error", 5),
    ],
)
def test_what_cant_be_read_is_named(scratch, files, code, line):
    fault, verdict = detect(write(scratch, files)).findings
    assert (fault.code, fault.line, verdict.code) == (code, line, "relay-ambiguous")


def test_an_override_does_not_reach_a_dockerfile(scratch):
    files = {
        "uv.toml": 'override-dependencies = ["nemo-relay==0.7.3"]',
        "Dockerfile": "RUN pip install nemo-relay==0.6.0",
    }
    assert detect(write(scratch, files)).status == "conflict"


def test_an_ambiguous_range_lists_its_config_versions(scratch, cli):
    write(scratch, {"requirements.txt": "nemo-relay>=0.6,<0.8"})
    assert "config version 2 or 3" in cli("detect", ".").err
    assert cli("detect", ".", "--format", "json").json["config_versions"] == [2, 3]
