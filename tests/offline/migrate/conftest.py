from pathlib import Path
from textwrap import dedent

import pytest


@pytest.fixture
def file():
    """Saves a text, less its indent, and returns its path."""

    def save(text, name="plugins.toml"):
        path = Path(name).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return path

    return save
