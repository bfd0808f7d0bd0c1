"""Reads what a program passes to its plugin host, together with the files that its own line would have read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from relay_compat._document import envelope, versions
from relay_compat._document.models import Config
from relay_compat._document.reading import Source, checked_document, to_plain_data
from relay_compat._errors import ConfigError, RelayCompatError
from relay_compat._plan.dialect import dialect_of
from relay_compat._plan.layers import USER_VARIABLE, locate
from relay_compat._plan.placeholders import load_source
from relay_compat._registry import adapter_of, installed
from relay_compat._releases import Line, resolve
from relay_compat._runtime import status
from relay_compat._runtime.owner import OWNER
from relay_compat._written_for.api import changes_to


class HostError(RelayCompatError, RuntimeError):
    """What a program expects of a start that fails."""


class RefusedDocumentError(ConfigError, HostError, ValueError):
    """For a bad document, some lines raise RuntimeError and some ValueError."""


@contextmanager
def in_relays_terms() -> Iterator[None]:
    """Also logs the error, since programs tend to swallow it and carry on with no telemetry."""
    try:
        yield
    except RelayCompatError as problem:
        status.log.warning("the program's start of Relay failed: %s", problem)
        if isinstance(problem, ConfigError):
            raise RefusedDocumentError(problem.findings) from None
        raise HostError(*problem.args) from None


def _read(source: Source) -> Config:
    return load_source(source, OWNER.chosen_options, os.environ)


def as_its_line_meant(config: Any, line: Line) -> envelope.Document:
    """Settings with no number are in the line's own config version, if their shape allows."""
    document = checked_document(_without_nulls(to_plain_data(config)), None)
    settings = envelope.settings(document)
    if settings and line.writes in versions.fitting(settings):
        return envelope.with_component(document, config=settings | {"version": line.writes})
    return document


def _without_nulls(value: Any) -> Any:
    """Relay's Python API takes a null for a key that is left out, except in a component's own settings."""
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {key: item if key == "config" else _without_nulls(item) for key, item in value.items() if item is not None}


def layers_of(config: Any, line: Line, *, with_files: bool = True) -> list[Config]:
    is_missed = "project" in dialect_of(resolve(line.name)).scopes and "project" not in dialect_of(installed()).scopes
    project_file = with_files and is_missed and locate("project", {}, Path.cwd())
    own = as_its_line_meant(config, line)
    layers = [_read(project_file), _read(own)] if project_file else [_read(own)]
    for changed_in, change, direction in changes_to(line):
        if step := adapter_of(changed_in).api_steps(changed_in).documents.get((change.key, direction)):
            for layer in layers:
                step(layer)
    return layers


@contextmanager
def as_user_file(path: str | os.PathLike[str] | None) -> Iterator[None]:
    """`additional_plugins_toml` takes the user file's place. As that file, it can load dynamic plugins too."""
    if path is None:
        yield
        return
    before = os.environ.get(USER_VARIABLE)
    with TemporaryDirectory(prefix="relay-compat-") as folder:
        link = Path(folder, "nemo-relay", "plugins.toml")
        link.parent.mkdir()
        link.symlink_to(Path(path).absolute())
        if not link.exists():
            status.log.warning("additional_plugins_toml names %r, which doesn't exist", os.fspath(path))
        os.environ[USER_VARIABLE] = folder
        try:
            yield
        finally:
            if before is None:
                del os.environ[USER_VARIABLE]
            else:
                os.environ[USER_VARIABLE] = before
