"""What the detector concludes when it has several sources, or a doubtful one."""

import json

import pytest

from relay_compat import DetectionError, detect
from relay_compat._detect import detected_release
from relay_compat._releases import resolve
from support.projects import entry, environment, lock, pyproject, write

EXTRAS = '[project.optional-dependencies]\nold = ["nemo-relay==0.6.*"]\nnew = ["nemo-relay==0.7.*"]'
BY_MARKER = 'nemo-relay==0.6.0; python_version < "3.12"\nnemo-relay==0.7.3; python_version >= "3.12"'
BY_PYTHON = (
    '[tool.poetry.dependencies]\nnemo-relay = [{version="^0.6", python="<3.12"}, {version="^0.7", python="3.12"}]'
)


def asking(specifier):
    return {"pyproject.toml": pyproject(f"nemo-relay{specifier}")}


def locked(*versions):
    return {"uv.lock": lock(*versions)}


def node(wanted):
    return {"package.json": json.dumps({"dependencies": {"nemo-relay-node": wanted}})}


@pytest.mark.parametrize(
    ("files", "status", "version", "line", "codes"),
    [
        (asking("==0.7"), "exact", "0.7.0", "0.7", []),
        (asking("==0.7.0rc1"), "exact", "0.7.0rc1", "0.7", []),
        (asking("~=0.10.1"), "range", None, "0.10", []),
        (asking(">=0.7.0rc1,<0.8"), "range", None, "0.7", []),
        (asking(">0.7.3,<0.8"), "range", None, "0.7", []),
        (asking(">=0.6,<0.8,!=0.6.*"), "range", None, "0.7", []),
        *(
            (asking(wide), "ambiguous", None, None, ["relay-ambiguous"])
            for wide in ("", "~=0.4", ">=0.6,<0.8", ">=0.11")
        ),
        (asking(">=0.8,<0.7"), "conflict", None, None, ["relay-conflict"]),
        (asking("==0.5.0"), "exact", "0.5.0", "0.5", ["relay-unsupported"]),
        (asking("==1.0.*"), "range", None, "1.0", ["relay-unsupported"]),
        (asking("~=0.4") | locked("0.8.9"), "exact", "0.8.9", "0.8", []),
        (asking(">=0.7") | locked("0.6.0"), "conflict", None, None, ["relay-conflict"]),
        (asking("==0.7.3") | locked("0.7.1"), "conflict", None, None, ["relay-conflict"]),
        (asking(" @ git+https://example.invalid/a") | locked("0.7.3"), "exact", "0.7.3", "0.7", []),
        (locked("0.6.0", "0.7.3"), "ambiguous", None, None, ["relay-ambiguous"]),
        (locked("0.7.1", "0.7.3"), "range", None, "0.7", []),
        (locked("0.6.0", "0.7.3") | environment("0.7.3"), "exact", "0.7.3", "0.7", []),
        (locked("0.6.0", "0.7.3") | {"pyproject.toml": EXTRAS}, "ambiguous", None, None, ["relay-ambiguous"]),
        (locked("0.7.3") | environment("0.6.0"), "conflict", None, None, ["relay-conflict"]),
        (locked("0.7.3") | environment("0.7.1"), "exact", "0.7.1", "0.7", ["relay-patch-drift"]),
        (locked("0.7.3") | {"poetry.lock": lock("0.7.1")}, "range", None, "0.7", ["relay-patch-drift"]),
        (locked("0.7.3") | {"poetry.lock": lock("0.6.0")}, "conflict", None, None, ["relay-conflict"]),
        (locked("0.7.3") | node("^0.6.0"), "conflict", None, None, ["relay-conflict"]),
        (asking(">=0.6,<0.8") | node("0.7.3"), "ambiguous", None, None, ["relay-ambiguous"]),
        ({"requirements.txt": BY_MARKER}, "ambiguous", None, None, ["relay-ambiguous"]),
        ({"pyproject.toml": BY_PYTHON}, "ambiguous", None, None, ["relay-ambiguous"]),
        ({"requirements.txt": "nemo-relay>=0.7\nnemo-relay<0.8"}, "range", None, "0.7", []),
        ({"requirements.txt": "-r gone.txt\nnemo-relay==0.7.3"}, "exact", "0.7.3", "0.7", ["include-not-read"]),
        (
            {"requirements.txt": "-r https://example.invalid/a"},
            "absent",
            None,
            None,
            ["include-not-read", "relay-absent"],
        ),
        (asking("==0.7.*") | {"uv.lock": "<<<<<<< HEAD\n"}, "range", None, "0.7", ["syntax-error"]),
        ({"requirements.txt": "nemo-relay\n" * 201}, "ambiguous", None, None, ["input-too-large", "relay-ambiguous"]),
    ],
)
def test_verdict(scratch, files, status, version, line, codes):
    found = detect(write(scratch, files))
    assert (found.status, found.version, found.line) == (status, version, line)
    assert [finding.code for finding in found.findings] == codes
    assert (found.adapter is not None) == (line is not None and "relay-unsupported" not in codes)


def test_an_extra_does_not_narrow_a_plain_dependency(scratch):
    text = pyproject("nemo-relay>=0.6,<0.8", more='[project.optional-dependencies]\nnew = ["nemo-relay==0.7.3"]')
    assert detect(write(scratch, {"pyproject.toml": text})).status == "ambiguous"


@pytest.mark.parametrize(
    ("member", "version"), [("direct", "0.7.3"), ("indirect", "0.7.3"), ("other", None), ("out", None)]
)
def test_a_uv_member_uses_the_workspace_lock_if_that_leads_it_to_relay(scratch, member, version):
    needs = {"direct": "nemo-relay", "indirect": "direct", "other": "anyio", "out": "direct"}
    entries = "".join(entry(name, more=f'dependencies = [{{name = "{needed}"}}]\n') for name, needed in needs.items())
    write(scratch, {f"apps/{name}/pyproject.toml": pyproject(needed, name=name) for name, needed in needs.items()})
    workspace = '[tool.uv.workspace]\nmembers = ["apps/*"]\nexclude = ["./apps/out/"]'
    write(scratch, {"pyproject.toml": workspace, "uv.lock": lock("0.7.3", more=entries)})
    assert detect(f"apps/{member}").version == version


def test_a_cargo_member_inherits_the_range_and_the_lock(scratch):
    root = '[workspace]\nmembers = ["a"]\n[workspace.dependencies]\nnemo-relay = "0.8"'
    member = "[dependencies]\nnemo-relay.workspace = true"
    write(scratch, {"Cargo.toml": root, "Cargo.lock": lock("0.8.2"), "a/Cargo.toml": member})
    assert [(item.place, item.says) for item in detect("a").evidence] == [
        ("Cargo.toml:4", "0.8"),
        ("Cargo.lock", "0.8.2"),
    ]


def test_an_npm_member_gets_its_own_copy(scratch):
    copies = {
        "node_modules/nemo-relay-node": {"version": "0.7.3"},
        "p/a/node_modules/nemo-relay-node": {"version": "0.6.0"},
    }
    write(scratch, {"package.json": '{"workspaces": ["p/*"]}', "package-lock.json": json.dumps({"packages": copies})})
    assert detect(write(scratch / "p/a", node("^0.6.0"))).version == "0.6.0"
    assert detect(write(scratch / "p/b", node("0.7.x"))).version == "0.7.3"


def test_a_flag_wins_and_a_range_means_its_newest_patch(scratch):
    write(scratch, asking(">=0.8,<0.8.3"))
    assert detected_release(resolve("0.6"), scratch).version == "0.6.0"
    assert detected_release(None, scratch).version == "0.8.2"


@pytest.mark.parametrize(
    ("specifier", "cause"), [(">=0.6", "several lines.*pin one line"), ("==1.0.1", "1.0.1 is not supported")]
)
def test_a_release_is_never_assumed(scratch, specifier, cause):
    with pytest.raises(DetectionError, match=cause):
        detected_release(None, write(scratch, asking(specifier)))
