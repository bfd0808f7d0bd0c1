import re
import subprocess
import sys
from pathlib import Path

import pytest

import relay_compat

ROOT = Path(__file__).parents[2]
SOURCES = [path for package in ("relay_compat", "adapters_v0*") for path in ROOT.glob(f"{package}/**/*.py")]


def python(source, *flags):
    return subprocess.run([sys.executable, *flags, "-c", source], capture_output=True, text=True)


def test_importing_loads_nothing_heavy():
    loaded = python("import sys; known = {*sys.modules}; import relay_compat; print(*{*sys.modules} - known)").stdout
    assert "relay_compat" in loaded.split()
    assert not re.search("pydantic|nemo_relay|asyncio|opentelemetry|packaging|tomli", loaded)


def test_the_public_names_stay_what_they_are_after_use():
    first = {name: getattr(relay_compat, name) for name in relay_compat.__all__}
    relay_compat.detect()
    assert all(callable(value) and getattr(relay_compat, name) is value for name, value in first.items())


def test_an_application_package_that_hides_an_adapter_is_named():
    Path("adapters_v06").mkdir()
    Path("adapters_v06/__init__.py").touch()
    said = python("import relay_compat; relay_compat.convert({}, '0.6')").stderr
    assert "adapters_v06 hides relay-compat's own package" in said


@pytest.mark.parametrize(
    ("hide", "cause"),
    [
        ("sys.modules['nemo_relay'] = None", "is not installed"),
        ("sys.path.insert(0, 'future')", "Relay 1.0.0 is not supported"),
    ],
)
def test_without_a_supported_relay_activate_raises_or_does_nothing(hide, cause):
    # Only the metadata of a later release is laid out here; nothing of it is imported.
    for file, text in (("nemo_relay/__init__.py", "1/0"), ("nemo_relay-1.0.0.dist-info/METADATA", "Version: 1.0.0")):
        Path("future", file).parent.mkdir(parents=True)
        Path("future", file).write_text(text)
    done = python(f"""
import sys, relay_compat
{hide}
with relay_compat.activate({{}}, required=False) as activation:
    print(activation.release, activation.close().findings[0].code)
relay_compat.activate({{}})
""")
    assert done.stdout == "None relay-unavailable\n"
    logged, *_, raised = done.stderr.splitlines()
    assert cause in logged
    assert cause in raised and "DetectionError" in raised
