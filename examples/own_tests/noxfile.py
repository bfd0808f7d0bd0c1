"""Runs your own tests on each Relay line. Copy this beside them, and run `nox`, or `nox -t 0.11` for one line."""

import os

import nox

LINES = ["0.6", "0.7", "0.8", "0.9", "0.10", "0.11"]
RELAY_COMPAT = os.environ.get("RELAY_COMPAT_PACKAGE", "relay-compat")  # a name, a path or a git URL

nox.options.default_venv_backend = "uv|virtualenv"


@nox.session
@nox.parametrize("line", [nox.param(line, id=line, tags=[line]) for line in LINES])
def tests(session: nox.Session, line: str) -> None:
    # Install your own project first, so that the line wins over its pin: session.install(".")
    session.install("pytest", RELAY_COMPAT, f"nemo-relay=={line}.*")
    # For code that calls Relay as one line had it: session.run("relay-compat", "run", "--written-for=0.6", "pytest")
    session.run("pytest", *session.posargs)
