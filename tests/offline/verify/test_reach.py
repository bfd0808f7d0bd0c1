"""Which commands would take a program out of verify's reach."""

from pathlib import Path

import pytest

from relay_compat._verify.children import escape


@pytest.mark.parametrize(
    "command",
    [
        "python -I agent.py",
        "/venv/bin/python3.12 -u -X dev -sE agent.py",
        "python -S -m agent",
        "env -i python agent.py",
        "env -u PYTHONPATH agent",
        "env PYTHONPATH=src agent",
    ],
)
def test_commands_that_escape(command):
    assert escape(command.split())


@pytest.mark.parametrize(
    "command",
    [
        "python agent.py -I",
        "python -m pytest -E",
        "python -Wignore::ImportWarning agent.py",
        "env A=1 agent",
        "sh -c PYTHONPATH=src:$PYTHONPATH agent",
        "grep -I python",
    ],
)
def test_commands_that_stay(command):
    assert escape(command.split()) is None


@pytest.mark.parametrize(
    ("text", "escapes"),
    [
        ("#!/venv/bin/python -E\nmain()", True),
        ("#!/usr/bin/env bash\nunset PYTHONHOME PYTHONPATH\nexec agent", True),
        ("#!/bin/sh\nexport PYTHONPATH=src\nagent", True),
        ('#!/bin/sh\n# PYTHONPATH=src\nexport PYTHONPATH="src:${PYTHONPATH}"\nagent', False),
        ("#!/venv/bin/python\nprint('python -I')", False),
    ],
)
def test_a_launcher_is_read(text, escapes):
    Path("launcher").write_text(text)
    assert bool(escape(["./launcher"])) == bool(escape(["sh", "-c", "cd . && ./launcher"])) == escapes
