"""Installed packages are found however their metadata is laid out."""

import subprocess
import sys

import pytest

from relay_compat import detect
from support.projects import write

SITE = ".venv/lib/python3.11/site-packages"
HEADERS = "Metadata-Version: 2.1\nName: nemo-relay\nVersion: 0.7.3\n"
LAYOUTS = [
    "nemo_relay-0.7.3.dist-info/METADATA",
    "NeMo_Relay-0.7.3.dist-info/METADATA",
    "nemo.relay-0.7.3.dist-info/METADATA",
    "nemo_relay.egg-info/PKG-INFO",
    "nemo_relay-0.7.3-py3.11.egg-info/PKG-INFO",
    "nemo_relay-0.7.3-py3.11.egg-info",
]
ASK_THE_INTERPRETER = """
import sys
sys.path.insert(0, sys.argv[1])
from relay_compat._registry import installed
print(installed(), "importlib_metadata" in sys.modules)
"""


def asked(site):
    return subprocess.run([sys.executable, "-c", ASK_THE_INTERPRETER, site], capture_output=True, text=True).stdout


@pytest.mark.parametrize("metadata", LAYOUTS)
def test_an_environment_gives_its_release(scratch, metadata):
    found = detect(write(scratch, {f"{SITE}/{metadata}": HEADERS}))
    assert (found.status, found.version) == ("exact", "0.7.3")


@pytest.mark.parametrize("leftover", [{"RECORD": ""}, {"METADATA": b"\xff"}], ids=["emptied", "not text"])
def test_a_leftover_without_readable_metadata_is_passed_over(scratch, leftover):
    write(scratch / SITE / "nemo_relay-0.6.0.dist-info", leftover)
    assert detect(write(scratch, {f"{SITE}/{LAYOUTS[0]}": HEADERS})).version == "0.7.3"


def test_an_egg_info_beside_the_package_tells_the_interpreters_release(scratch):
    write(scratch / SITE, {"nemo_relay/__init__.py": "", "nemo_relay.egg-info/PKG-INFO": HEADERS})
    assert asked(SITE).split()[0] == "0.7.3"


def test_a_wheel_is_told_without_loading_importlib_metadata(scratch):
    write(scratch / SITE, {"nemo_relay/__init__.py": "", LAYOUTS[0]: HEADERS})
    assert asked(SITE) == "0.7.3 False\n"


@pytest.mark.parametrize(
    "files",
    [
        {"Host-1.0.dist-info/METADATA": "Name: Host\nVersion: 1.0\nrequires-dist: nemo-relay<0.8\n"},
        {"host.egg-info/PKG-INFO": "Name: host\nVersion: 1.0\n", "host.egg-info/requires.txt": "nemo-relay<0.8\n"},
    ],
    ids=["dist-info", "egg-info"],
)
def test_scan_finds_a_dependency_that_requires_relay(scratch, cli, files):
    write(scratch / SITE, {LAYOUTS[0]: HEADERS} | files)
    assert "host 1.0 requires nemo-relay <0.8, which excludes" in cli("scan", ".", "--to", "0.11").out


def test_a_requirement_in_a_description_is_not_one(scratch, cli):
    described = "Name: host\nVersion: 1.0\n\nRequires-Dist: nemo-relay<0.8\n"
    write(scratch / SITE, {LAYOUTS[0]: HEADERS, "host-1.0.dist-info/METADATA": described})
    assert cli("scan", ".", "--to", "0.11").code == 0
