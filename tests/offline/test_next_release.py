"""A new line with a new config version takes one row and one folder, and changes nothing for the others."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import relay_compat
from support.documents import atof, document, endpoint, traces

LAST_ROW = '        Line("0.11", "adapters_v09", 4, (4,), (0, 2)),\n'
NEW_ROW = '        Line("0.12", "adapters_v12", 5, (4, 5), (0,)),\n'
DOCUMENTS = [
    document(4, opentelemetry=traces(endpoint("https://a.invalid"))),
    document(4, opentelemetry=traces(endpoint("https://a.invalid", "gen_ai"), logs={"enabled": True})),
    document(4, opentelemetry=traces(endpoint("http://a.invalid"))),
    document(None, opentelemetry=traces(endpoint("http://a.invalid"))),
    document(None, atof=atof()),
    document(3, opentelemetry=traces(endpoint("http://a.invalid"))),
]
RESULTS = """
import json, os, sys
import relay_compat
from relay_compat._plan.options import Options, Surroundings
from relay_compat._plan.preparing import prepare
from relay_compat._releases import resolve

documents, lines = json.loads(sys.argv[1])
results = []
for line in lines:
    for whole in documents:
        config = relay_compat.load(whole)
        surroundings = Surroundings({"OTEL_SERVICE_NAME": "from-environment"})
        prepared = prepare([config], resolve(line), surroundings, Options(reliable=False, spans_as="installed"))
        try:
            converted = relay_compat.convert(whole, line).document
        except relay_compat.ConfigError as problem:
            converted = str(problem)
        results.append([config.origin.version, prepared.document, [*map(str, prepared.findings)], converted])
print(json.dumps(results))
"""


@pytest.fixture
def future():
    """A copy of the package that knows the imaginary line."""
    installed = Path(relay_compat.__file__).parent
    shutil.copytree(installed, "future/relay_compat")
    table = Path("future/relay_compat/_releases.py")
    assert LAST_ROW in table.read_text()
    table.write_text(table.read_text().replace(LAST_ROW, LAST_ROW + NEW_ROW))
    shutil.copytree(installed.parent / "adapters_v09", "future/adapters_v12")
    return {"PYTHONPATH": str(Path("future").absolute())}


def results(documents, lines, env):
    command = [sys.executable, "-c", RESULTS, json.dumps([documents, lines])]
    return json.loads(subprocess.run(command, env=os.environ | env, stdout=subprocess.PIPE, check=True).stdout)


def test_every_result_of_today_is_unchanged(future):
    lines = ["0.6", "0.7", "0.9", "0.11"]
    today = results(DOCUMENTS, lines, {})
    assert "from-environment" in str(today) and "plain-http" in str(today)
    assert results(DOCUMENTS, lines, future) == today


def test_the_new_line_reads_version_4_as_it_was_meant_and_writes_its_own(future):
    newer = document(5, opentelemetry=traces(endpoint("https://a.invalid")))
    named, _, plain_http, numbered = results([*DOCUMENTS[:3], newer], ["0.12"], future)
    for _, passed, findings, _ in (named, numbered):
        settings = passed["components"][0]["config"]
        assert (settings["version"], findings) == (5, [])
        assert settings["opentelemetry"]["endpoints"][0]["service_name"] == "from-environment"
    assert "error [plain-http]" in plain_http[3]
    assert (named[0], numbered[0]) == (4, 5)
