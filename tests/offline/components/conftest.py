import pytest

from relay_compat import _registry


@pytest.fixture(autouse=True)
def no_release_at_hand(scratch, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(scratch.parent / "cache"))
    monkeypatch.setattr(_registry, "is_installed", lambda _: False)
