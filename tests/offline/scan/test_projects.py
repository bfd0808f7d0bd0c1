"""Which folders are projects, and what becomes of those that can't be read."""

import os
import pathlib

import pytest

from support.projects import entry, environment, lock, pinned, plugins, pyproject

OLD_CODE = "from nemo_relay import OpenInferenceSubscriber\n"


def codes(projects):
    return {path: project["codes"] for path, project in projects.items()}


def test_only_projects_that_use_relay_are_listed(scan):
    projects = scan(
        pinned("0.6.0", "team/a")
        | {"team/a/web/package.json": '{"dependencies": {"nemo-relay-node": "^0.8.1"}}'}
        | {"b/pyproject.toml": pyproject("anyio"), "b/notes.py": "# nemo_relay\n", "b/plugins.toml": "[vim]"}
        | {"c/.git/HEAD": "", "c/src/agent.py": "import nemo_relay"}
        | pinned("0.7.3", "build")
    )
    lines = {path: project["detection"]["line"] for path, project in projects.items()}
    assert lines == {"build": "0.7", "c": None, "team/a": "0.6", "team/a/web": "0.8"}
    assert projects["c"]["codes"] == ["relay-absent"]


@pytest.mark.parametrize("folder", ["node_modules", "vendor", "third_party", ".tox", "build", "src/_vendor", "env"])
def test_what_is_vendored_built_or_installed_is_not_scanned(scan, folder):
    files = {"pyproject.toml": pyproject("nemo-relay"), f"{folder}/x/old.py": OLD_CODE} | pinned("0.6.0", f"{folder}/x")
    projects = scan(files | environment("0.7.3", "env"))
    assert (codes(projects), projects["."]["detection"]["version"]) == ({".": []}, "0.7.3")


def test_a_folder_with_loose_requirements_belongs_to_the_project_around_it(scan):
    files = pinned("0.7.3") | {"tests/requirements.txt": "pytest", "tests/old.py": OLD_CODE}
    assert codes(scan(files | pinned("0.7.3", "docker"))) == {".": ["api-removed"]}


def test_workspace_members_share_the_lock_and_the_project_file(scan):
    projects = scan(
        {
            "pyproject.toml": '[tool.uv.workspace]\nmembers = ["*"]',
            "uv.lock": lock("0.7.3", more=entry("b")),
            "a/pyproject.toml": pyproject("nemo-relay", name="a"),
            "b/pyproject.toml": pyproject("anyio", name="b"),
            ".nemo-relay/plugins.toml": plugins(2),
        }
    )
    assert codes(projects) == {".": ["wrong-config-version"], "a": ["wrong-config-version"]}


def test_a_shared_project_file_is_judged_for_each_release_below_it(scan):
    projects = scan(pinned("0.6.0", "a") | pinned("0.7.3", "b") | {".nemo-relay/plugins.toml": plugins(2)})
    assert codes(projects) == {"a": [], "b": ["wrong-config-version"]}


def test_links_and_overlapping_roots_list_nothing_twice(scratch, scan, cli):
    scan(pinned("0.7.3", "fleet/a") | pinned("0.6.0", "elsewhere"))
    links = {"a/loop": "..", "a/self": "self", "up": "..", "0-alias": "a", "linked": "../elsewhere", "gone": "nothing"}
    for name, target in links.items():
        (scratch / "fleet" / name).symlink_to(target)
    projects = cli("scan", "fleet", "fleet/a", "--format", "json").json["projects"]
    assert [(each["root"], each["path"]) for each in projects] == [("fleet", "a"), ("fleet", "linked")]


def test_exclude_takes_names_and_paths(scan):
    files = pinned("0.7.3", "a") | pinned("0.7.3", "b/fixtures") | {"a/old.py": OLD_CODE}
    assert codes(scan(files, "--exclude", "fixtures/", "--exclude", "a/old.*")) == {"a": []}


def test_the_gateway_is_not_the_library(scan):
    [project] = scan({"Dockerfile": "FROM a\nRUN pip install nemo-relay-cli-bin==0.9.4"}).values()
    assert [project["detection"][key] for key in ("status", "line", "gateway")] == ["absent", None, "0.9.4"]


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("pyproject.toml", "[project]\nname = {{ name }}", "syntax-error"),
        ("uv.lock", lock("0.7.3") + "<<<<<<< HEAD\n", "syntax-error"),
        ("package.json", "[" * 100_000, "input-too-deep"),
        ("requirements-dev.txt", "nemo-relay # é".encode("latin-1"), "unreadable-file"),
        ("Dockerfile", "RUN pip install " + "relay" * 20_000, "input-too-large"),
        ("plugins.toml", plugins(3).encode("utf-16"), "unreadable-file"),
        ("relay.toml", plugins(3, "atof = @@ATOF@@"), "syntax-error"),
        ("agent.py", "import nemo_relay\nprint 'a'", "syntax-error"),
        ("agent.py", "import nemo_relay\n\0", "syntax-error"),
        ("agent.py", "import nemo_relay\n" + "#" * 2**20, "input-too-large"),
    ],
    ids=lambda value: value if len(value) < 25 and isinstance(value, str) else "",
)
def test_a_bad_file_is_a_finding_and_the_scan_goes_on(scan, name, content, code):
    projects = scan(pinned("0.7.3", "a") | {f"a/{name}": content} | pinned("0.6.0", "b"), "--to", "0.7")
    assert [(found["code"], found["path"]) for found in projects["a"]["findings"]] == [(code, f"a/{name}")]
    assert (projects["a"]["detection"]["version"], projects["a"]["upgrade"]["verdict"]) == ("0.7.3", "person")
    assert projects["b"]["detection"]["version"] == "0.6.0"


def test_a_bad_file_that_might_hide_relay_is_a_warning(scan):
    [finding] = scan({"a/pyproject.toml": "dependencies = {{ needs }}"})["a"]["findings"]
    assert (finding["code"], finding["severity"]) == ("syntax-error", "warning")


def test_a_pipe_is_not_opened(scratch, scan):
    os.mkfifo(scratch / "agent.py")
    assert codes(scan(pinned("0.7.3"))) == {".": ["unreadable-file"]}


def test_a_folder_without_permission_is_a_finding(scan, monkeypatch):
    def refuse(folder, scandir=os.scandir):  # chmod means nothing to root
        if pathlib.Path(folder).name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refuse)
    projects = scan(pinned("0.7.3", "a") | {"a/locked/x": "", "locked/x": ""})
    assert codes(projects) == {"a": ["unreadable-file"], "locked": ["unreadable-file"]}


def test_no_scanned_code_runs(scratch, scan):
    script = "import nemo_relay\nopen('ran', 'w')\nsetup(install_requires=['nemo-relay==0.7.3'])"
    assert scan({"setup.py": script, "sitecustomize.py": script})["."]["detection"]["version"] == "0.7.3"
    assert not (scratch / "ran").exists()
