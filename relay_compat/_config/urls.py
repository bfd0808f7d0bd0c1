"""What Relay makes of a destination's URL."""

import re
from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit

TRACES_PATH = "/v1/traces"
PLACEHOLDER = re.compile(r"\$\{[^}]*\}")
_BARE_ORIGIN = re.compile(r"(\w+://(?:\$\{[^}]*\}|[^/?#])+)((?:[?#].*)?)", re.S)
_DEFAULT_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}


def with_path(url: str, path: str) -> str:
    """Gives a bare origin `path`; any other URL stays as it is."""
    bare = _BARE_ORIGIN.fullmatch(url)
    return f"{bare[1]}{path}{bare[2]}" if bare else url


def split(url: str) -> SplitResult | None:
    """None unless it is a URL with a host and a valid port."""
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        return None
    valid = parts.hostname and url.isprintable() and " " not in url and not re.search(r"[<>\\^|{}%]", parts.hostname)
    return parts if valid else None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def plaintext_host(url: str) -> str | None:
    """The host, if it is another machine and the URL has no TLS."""
    parts = split(url)
    host = parts and parts.scheme in ("http", "ws") and parts.hostname
    return host if host and not is_loopback(host) else None


def identity(url: str) -> str:
    """Equal for the spellings that Relay takes for one destination."""
    parts = split(url)
    if parts is None:
        return url
    host = str(parts.hostname).rstrip(".")
    host = "localhost" if is_loopback(host) or host.endswith(".localhost") else host
    path = "/".join(filter(None, parts.path.split("/")))
    return f"{parts.scheme}://{host}:{parts.port or _DEFAULT_PORTS.get(parts.scheme)}/{path}?{parts.query}"


def beside_traces(url: str, signal: str) -> str | None:
    """Where logs or metrics go when they follow an HTTP trace endpoint; None if its path is a custom one."""
    parts = split(url)
    if parts is None:
        return url
    path = parts.path.rstrip("/")
    if path and not path.endswith(TRACES_PATH):
        return None
    return parts._replace(path=f"{path.removesuffix(TRACES_PATH)}/v1/{signal}").geturl()
