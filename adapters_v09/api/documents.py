"""What a program's own document meant on its line, where 0.9 and 0.10 changed that with no new config version."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from relay_compat._document.hub import Config

OLD_PRIORITIES = {"adaptive.ResponseCacheConfig": 50, "adaptive.ToolCacheConfig": 100}
NEW_PRIORITIES = dict.fromkeys(OLD_PRIORITIES, 150)


def allow_plain_http(config: "Config") -> None:
    from relay_compat._document.destinations import destinations

    urls = (str(each.url) for each in destinations(config) if each.table.origin.meaning.must_allow_plain_http)
    if hosts := [host for url in urls if (host := _host_of_plain(url))]:
        config.insecure_http_hosts = [*dict.fromkeys([*(config.insecure_http_hosts or ()), *hosts])]


def _host_of_plain(url: str) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return None  # `activate` will say what is wrong with it
    return parts.hostname if parts.scheme in ("http", "ws") else None


def spell_out_priorities(priorities: dict[str, int], config: "Config") -> None:
    """For caches that are given as plain dicts; the config classes always write theirs."""
    for component in config._document.get("components", ()):
        cache = component.get("config", {}).get("response_cache") if component["kind"] == "adaptive" else None
        if isinstance(cache, dict):
            cache.setdefault("priority", priorities["adaptive.ResponseCacheConfig"])
            if isinstance(cache.get("tools"), dict):
                cache["tools"].setdefault("priority", priorities["adaptive.ToolCacheConfig"])
