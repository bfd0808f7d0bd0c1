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
        "timeout 5 uv run python -I agent.py",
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
        "grep -c PYTHONPATH= file",
        "echo python -I",
        "env -i ls",
    ],
)
def test_commands_that_stay(command):
    assert escape(command.split()) is None


@pytest.mark.parametrize(
    ("line", "escapes"),
    [
        ("grep -c PYTHONPATH= file | cat", False),
        ("echo 'unset PYTHONPATH; python -I'", False),
        ("PYTHONPATH=src ls", False),
        ("PYTHONPATH=src echo hi; PYTHONPATH=src cd .", False),
        ("cat <<EOF\nPYTHONPATH=src\nEOF\nagent", False),
        ("cat > .env <<-'EOF'\n\tPYTHONPATH=$(pwd)\n\tEOF\necho written", False),
        ("python - <<EOF\nPYTHONPATH='src'\nEOF", False),
        ("cat <<EOF\ntext\nEOF\nPYTHONPATH=src agent", True),
        ("cat <<EOF\n$(python -I agent.py)\nEOF", True),
        ("bash <<EOF\nPYTHONPATH=src agent\nEOF", True),
        ("cat <<EOF | sh\nPYTHONPATH=src agent\nEOF", True),
        ("cat <<EOF |\nPYTHONPATH=src agent\nEOF\nsh", True),
        ("cat > .env <<EOF\nPYTHONPATH=src\nEOF\n. ./.env; python agent.py", True),
        ('eval "$(cat <<EOF\nPYTHONPATH=src\nEOF\n)"', True),
        ("cd src && PYTHONPATH=. python agent.py", True),
        ("if true; then exec env -i python agent.py; fi", True),
        ("echo $(python -I agent.py)", True),
    ],
)
def test_a_shell_line_is_read_command_by_command(line, escapes):
    assert bool(escape(["sh", "-c", line])) == escapes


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
